int n_noise_scales() {
  return 0;
}

/**
 * y ~ bernoulli_logit(eta) for y in {0, 1}. Eigen vectorises this form, while
 * bernoulli_logit_glm calls log1p row by row. exp overflows only for a row whose
 * probability is below 1e-308.
 */
real family_lpdf(data vector y, vector eta, array[] real log_sigma, data int observations) {
  return -sum(log(1 + exp((1 - 2 * y) .* eta)));
}
