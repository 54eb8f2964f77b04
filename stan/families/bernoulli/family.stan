int n_noise_scales() {
  return 0;
}

real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  return 0;
}

/**
 * y ~ bernoulli_logit(eta). Eigen vectorises this form, while bernoulli_logit_glm calls log1p row by row.
 * exp overflows only for a row whose probability is below 1e-308.
 * @param Y (y), 0 or 1
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  return -dot_product(weight, log(exp((1 - 2 * Y[ : , 1]) .* eta) + 1));
}

real fused_lpdf(data matrix Y, data matrix X, data vector eta_offset, vector coefficients) {
  return bernoulli_logit_glm_lupmf(to_int(to_array_1d(Y)) | X, eta_offset, coefficients);
}
