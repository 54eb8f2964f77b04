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
 * Here and in the families the 1 comes last, since stanc rewrites log(1 + x) as log1p(x).
 * @param inv_lambda2 exp(-2 log_lambda), which every caller has already
 */
real half_cauchy_local_lpdf(vector log_lambda, vector inv_lambda2) {
  return -sum(log_lambda) - sum(log(inv_lambda2 + 1));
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

/**
 * A log scale from a coordinate x that equals it above -3, and adds the log Jacobian to the target. Under a
 * gamma shape a near 0 the log scale ranges down to about -1 / a, and x only to log(a).
 */
vector stretched_lp(vector x) {
  vector[rows(x)] stretch = exp(-5 - x);
  target += sum(log(stretch + 1));
  return x - stretch;
}

/**
 * 1 / scale^2 for a scale that may underflow. One below 1e-30 acts as 1e-30.
 */
vector bounded_precision(vector log_scale) {
  return inv(exp(2 * log_scale) + 1e-60);
}

/**
 * Density of log x for a family's shape x ~ inv_gamma(0.4, 0.3), up to a constant.
 */
real log_shape_lpdf(real log_x) {
  return -0.4 * log_x - 0.3 * exp(-log_x);
}

/**
 * The one element of x, n times. Adding this to a vector is vectorised, where adding a scalar parameter is not.
 */
vector repeated(vector x, data int n) {
  return rep_matrix(1, n, 1) * x;
}
