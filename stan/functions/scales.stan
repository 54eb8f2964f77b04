/**
 * Density of log x for x ~ half-Cauchy(scale), up to a constant.
 */
real log_half_cauchy_lpdf(real log_x, real log_scale) {
  return log_x - log_scale - log1p_exp(2 * (log_x - log_scale));
}

/**
 * Density of log x for x ~ half-Student-t(3, 0, scale), up to a constant.
 */
real log_half_t3_lpdf(real log_x, data real scale) {
  return log_x - 2 * log1p_exp(2 * log_x - log(3 * square(scale)));
}

/**
 * Density of log lambda for independent lambda ~ half-Cauchy(1), up to a constant.
 * Eigen vectorises log but not log1p, and only the absolute error matters here.
 * @param inv_lambda2 exp(-2 log_lambda), which every caller has already
 */
real half_cauchy_local_lpdf(vector log_lambda, vector inv_lambda2) {
  return -sum(log_lambda) - sum(log(1 + inv_lambda2));
}

/**
 * Density of log x for independent x ~ gamma(shape, rate), up to a constant.
 */
real log_gamma_lpdf(vector log_x, data real shape, data real rate) {
  return shape * sum(log_x) - rate * sum(exp(log_x));
}

/**
 * Density of log x for independent x^2 ~ exponential(1/2), up to a constant.
 * A normal whose scale is x is Laplace(0, 1).
 */
real log_rayleigh_lpdf(vector log_x) {
  return log_gamma_lpdf(2 * log_x | 1, 0.5);
}
