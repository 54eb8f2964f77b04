int n_noise_scales() {
  return 0;
}

/**
 * y ~ bernoulli(Phi(eta)) for y in {0, 1}. erfc keeps its relative accuracy far into the tail,
 * and underflows only for a row whose probability is below 1e-308.
 */
real family_lpdf(data vector y, vector eta, array[] real log_sigma, data int observations) {
  return sum(log(erfc(((1 - 2 * y) / sqrt2()) .* eta)));
}
