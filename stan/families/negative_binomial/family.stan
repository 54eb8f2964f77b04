int n_noise_scales() {
  return 0;
}

/**
 * Past e^12 times the largest count, the likelihood is Poisson's and is held there.
 * Further out, log(mean / shape + 1) would round to 0 and make a false mode.
 */
real bounded_log_shape(real log_shape, data matrix constants) {
  return fmin(log_shape, 12 + log(max(constants[ : , 1]) + 1e4));
}

/**
 * The shape's prior, and the gamma functions: once for each distinct count, not for each row.
 * lbeta stays accurate for the huge shapes that Poisson data allow.
 * @param extra (log shape)
 * @param constants A row for each count above 0: (count, its total weight)
 */
real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  real shape = exp(bounded_log_shape(extra[1], constants));
  return log_shape_lpdf(extra[1]) - dot_product(constants[ : , 2], lbeta(constants[ : , 1], shape));
}

/**
 * y ~ neg_binomial_2_log(eta, shape).
 * @param Y (y)
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  real log_shape = bounded_log_shape(extra[1], constants);
  vector[rows(Y)] log_ratio = eta - repeated(rep_vector(log_shape, 1), rows(Y));
  vector[rows(Y)] log_total = log(exp(log_ratio) + 1);
  return dot_product(weight .* Y[ : , 1], log_ratio - log_total) - exp(log_shape) * dot_product(weight, log_total);
}
