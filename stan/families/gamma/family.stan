int n_noise_scales() {
  return 0;
}

/**
 * @param extra (log shape)
 */
real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  real shape = exp(extra[1]);
  return log_shape_lpdf(extra[1]) + observations * (shape * extra[1] - lgamma(shape));
}

/**
 * y ~ gamma(shape, shape / exp(eta)), whose mean is exp(eta).
 * @param Y (log y)
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  vector[rows(Y)] log_ratio = Y[ : , 1] - eta;
  return exp(extra[1]) * dot_product(weight, log_ratio - exp(log_ratio));
}
