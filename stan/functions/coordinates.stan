/**
 * Coefficients from coordinates z that are about standard normal whatever the scales are.
 * Adds the prior beta ~ normal(0, 1 / sqrt(precision)) and the log Jacobian to the target;
 * the two share one logarithm.
 *
 * A pilot fit approximates the log likelihood by
 *   score' beta - sum_j h_j beta_j^2 / 2 - sum_k (stiff_k' beta - stiff_fit_k)^2 / 2.
 * z is beta standardised under that likelihood and the prior precision. A shrunk
 * coefficient (precision >> h) is thus non-centred and an escaped one centred, so there
 * is no funnel. The map is a bijection for any h > 0: a poor pilot costs time, not accuracy.
 *
 * The stiff directions are those that correlated columns pin down together. Each is whitened
 * by (I + d d')^(-1/2) = I - d d' / (s (1 + s)), with s^2 = 1 + d' d, at a cost of O(p).
 * predictor.stan frees any direction that the likelihood cannot see.
 */
vector coefficients_lp(vector z, vector precision, data vector h, data vector score, data vector common,
                       data int K, data array[] vector stiff, data vector stiff_fit) {
  vector[rows(z)] scale = inv_sqrt(precision + h);
  vector[rows(z)] centre = freed_centre(scale, score, common, K);
  vector[rows(z)] spread = freed_spread_lp(z, scale, common, K);
  target += sum(log(scale .* sqrt(precision)));
  for (k in 1 : size(stiff)) {
    vector[rows(z)] d = scale .* stiff[k];
    real s2 = 1 + dot_self(d);
    spread += d * ((stiff_fit[k] - dot_product(d, centre)) / s2 - dot_product(d, spread) / (sqrt(s2) + s2));
    target += -0.5 * log(s2);
  }
  vector[rows(z)] beta = scale .* (centre + spread);
  target += -0.5 * dot_product(precision, square(beta));
  return beta;
}
