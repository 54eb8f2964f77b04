int n_noise_scales() {
  return 0;
}

real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  return 0;
}

/**
 * y ~ bernoulli(Phi(eta)). erfc keeps its relative accuracy far into the tail,
 * and underflows only for a row whose probability is below 1e-308.
 * @param Y (y), 0 or 1
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  return dot_product(weight, log(erfc(((1 - 2 * Y[ : , 1]) / sqrt2()) .* eta)));
}
