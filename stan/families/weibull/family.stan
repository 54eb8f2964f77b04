int n_noise_scales() {
  return 0;
}

/**
 * @param extra (log shape)
 */
real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  return log_shape_lpdf(extra[1]);
}

/**
 * Proportional hazards, with the cumulative hazard time^shape exp(eta).
 * @param Y (log time, 1 for an event and 0 if censored)
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  vector[rows(Y)] events = weight .* Y[ : , 2];
  vector[rows(Y)] log_cumulative = eta + Y[ : , 1 : 1] * exp(extra);
  return dot_product(events, log_cumulative) + sum(events) * extra[1] - dot_product(weight, exp(log_cumulative));
}
