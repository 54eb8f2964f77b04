int n_noise_scales() {
  return 1;
}

real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  return -observations * log_sigma[1];
}

/**
 * The asymmetric Laplace density exp(-check(y - eta) / sigma) / sigma, whose q-th quantile is eta
 * (Yu and Moyeed 2001). The check loss of r is |r| / 2 + (q - 1/2) r.
 * Unlike abs, sqrt and square are vectorised.
 * @param Y (y)
 * @param constants (q)
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  vector[rows(Y)] residual = Y[ : , 1] - eta;
  return -exp(-log_sigma[1])
         * (0.5 * dot_product(weight, sqrt(square(residual))) + (constants[1, 1] - 0.5) * dot_product(weight, residual));
}
