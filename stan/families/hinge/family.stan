int n_noise_scales() {
  return 0;
}

real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  return 0;
}

/**
 * The pseudo-likelihood of a support vector machine (Polson and Scott 2011): exp(-2 max(shortfall, 0)).
 * @param Y (y), 0 or 1
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  vector[rows(eta)] shortfall = 1 - (2 * Y[ : , 1] - 1) .* eta;
  return -dot_product(weight, shortfall + abs(shortfall));
}
