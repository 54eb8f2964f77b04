/**
 * The part of x that belongs to class c. to_matrix(x) would lose the fast memory layout.
 */
vector of_class(vector x, int c, data int K) {
  int size = rows(x) %/% K;
  return tail(head(x, c * size), size);
}

matrix predictor(vector coefficients, vector effects, data matrix X, data matrix Z, data array[,] int effect_of,
                 data vector eta_offset, data int K) {
  matrix[rows(X), K] eta;
  for (c in 1 : K) {
    vector[rows(X)] own = X * of_class(coefficients, c, K);
    eta[ : , c] = with_effects(own, of_class(effects, c, K), Z, effect_of);
  }
  return eta;
}

/**
 * Each column's sum of a b over the classes, repeated for each class.
 */
vector column_sums(vector a, vector b, data int K) {
  int p = rows(a) %/% K;
  array[K * p] int column;
  vector[K * p] product = a .* b;
  vector[p] total = head(product, p);
  for (c in 2 : K) {
    total += of_class(product, c, K);
  }
  for (j in 1 : K * p) {
    column[j] = (j - 1) % p + 1;
  }
  return total[column];
}

/**
 * Adding one number to a column's K coefficients leaves the likelihood as it is. The pilot's approximation says so
 * with a term (sum_c common_cj beta_cj)^2 / 2 for each column j, which makes the scaled precision I - d d'.
 * These two apply its inverse and the root of its inverse.
 */
vector freed_centre(vector scale, data vector score, data vector common, data int K) {
  vector[rows(scale)] d = scale .* common, centre = scale .* score;
  return centre + d .* column_sums(d, centre, K) ./ (1 - column_sums(d, d, K));
}

vector freed_spread_lp(vector z, vector scale, data vector common, data int K) {
  vector[rows(scale)] d = scale .* common;
  vector[rows(scale)] s2 = 1 - column_sums(d, d, K);
  target += -0.5 * sum(log(s2)) / K;
  return z + d .* column_sums(d, z, K) ./ (sqrt(s2) + s2);
}
