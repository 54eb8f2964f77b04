int n_noise_scales() {
  return 0;
}

/**
 * The shape's prior, and the gamma functions: once for each distinct count, not for each row.
 * lbeta stays accurate for the huge shapes that Poisson data allow.
 * @param extra (log shape)
 * @param constants A row for each count above 0: (count, its total weight)
 */
real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  return log_shape_lpdf(extra[1]) - dot_product(constants[ : , 2], lbeta(constants[ : , 1], exp(extra[1])));
}

/**
 * y ~ neg_binomial_2_log(eta, shape).
 * @param Y (y)
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  vector[rows(Y)] log_ratio = eta - repeated(extra, rows(Y));
  vector[rows(Y)] log_total = log(exp(log_ratio) + 1);
  return dot_product(weight .* Y[ : , 1], log_ratio - log_total) - exp(extra[1]) * dot_product(weight, log_total);
}
