int n_noise_scales() {
  return 0;
}

real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  return 0;
}

/**
 * y ~ poisson_log(eta).
 * @param Y (y)
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  return dot_product(weight .* Y[ : , 1], eta) - dot_product(weight, exp(eta));
}

real fused_lpdf(data matrix Y, data matrix X, data vector eta_offset, vector coefficients) {
  return poisson_log_glm_lupmf(to_int(to_array_1d(Y)) | X, eta_offset, coefficients);
}
