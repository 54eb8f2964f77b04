/**
 * Log density of y ~ normal(X beta, sigma) with beta ~ normal(0, 1 / sqrt(precision))
 * integrated out, up to a constant. With A = X'X + sigma^2 diag(precision), the Cholesky
 * factor of [A, X'y; y'X, y'y] has both log det A and y'y - y'X A^-1 X'y on its diagonal.
 * A triangular solve, like add_diag, would lose the fast memory layout.
 * @param precision One per column of X, then a zero for y
 * @param gram crossprod([X, y])
 * @param dof The number of dimensions that y spans
 */
real tall_evidence(vector precision, real log_sigma, data matrix gram, data matrix identity, data real dof) {
  int m = rows(gram) - 1;
  vector[m + 1] ridge = precision * exp(2 * log_sigma);
  vector[m + 1] pivots = diagonal(cholesky_decompose(gram + diag_post_multiply(identity, ridge)));
  return 0.5 * sum(log(ridge[1 : m])) - sum(log(pivots[1 : m])) - dof * log_sigma
         - 0.5 * square(pivots[m + 1]) * exp(-2 * log_sigma);
}

/**
 * The same density for more columns than rows. With K = cov(y) / sigma^2, the last pivot
 * of [K, y; y', c] is sqrt(c - y' K^-1 y), which is real for any c > y'y.
 * @param X The shrunk columns, above a row of zeros
 * @param known The covariance from columns of fixed prior variance, padded likewise
 * @param border [I, y; y', c]
 */
real wide_evidence(vector precision, real log_sigma, data matrix X, data matrix known, data matrix border,
                   data real dof) {
  int m = rows(X) - 1;
  matrix[m + 1, m + 1] signal = tcrossprod(diag_post_multiply(X, inv_sqrt(precision))) + known;
  // Rounding leaves the product slightly asymmetric, which Stan rejects once its entries are large.
  vector[m + 1] pivots = diagonal(cholesky_decompose((signal + signal') * (0.5 * exp(-2 * log_sigma)) + border));
  return -sum(log(pivots[1 : m])) - dof * log_sigma
         - 0.5 * (border[m + 1, m + 1] - square(pivots[m + 1])) * exp(-2 * log_sigma);
}
