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
 * The model of families/cox for coarse times: an event fell between the time before its own, and its own
 * (Prentice and Gloeckler 1978).
 * @param Y (1 for an event and 0 if censored, 0 if no time is earlier and else 1,
 *   the B-splines' integrals at that earlier time, those at the row's own)
 * @param constants Takes the steps to the log coefficients
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  int m = rows(extra);
  vector[m] slopes = exp(constants * extra);
  vector[rows(Y)] earlier = Y[ : , 2] .* exp(eta + Y[ : , 3 : m + 2] * slopes);
  vector[rows(Y)] own = exp(eta + Y[ : , m + 3 : 2 * m + 2] * slopes);
  return dot_product(weight .* Y[ : , 1], log1m_exp(earlier - own) - earlier)
         - dot_product(weight .* (1 - Y[ : , 1]), own);
}
