int n_noise_scales() {
  return 0;
}

/**
 * @param extra The standardised steps of a random walk, which is the log of the spline's slopes
 */
real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  return -0.5 * dot_self(extra);
}

/**
 * Proportional hazards. The log cumulative hazard is eta plus a spline in log time (Royston and Parmar 2002),
 * whose slope is a sum of B-splines with positive coefficients.
 * @param Y (1 for an event and 0 if censored, the B-splines, their integrals)
 * @param constants Takes the steps to the log coefficients
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  int m = rows(extra);
  vector[m] slopes = exp(constants * extra);
  vector[rows(Y)] log_cumulative = eta + Y[ : , m + 2 : 2 * m + 1] * slopes;
  return dot_product(weight .* Y[ : , 1], log_cumulative + log(Y[ : , 2 : m + 1] * slopes))
         - dot_product(weight, exp(log_cumulative));
}
