int n_noise_scales() {
  return 0;
}

vector distances(vector extra, data matrix constants) {
  return constants[ : , 2 : cols(constants)] * exp(extra);
}

/**
 * Each threshold ~ student_t(3, 0, intercept_scale), in order. The middle one is -intercept, which has that prior
 * already. Also the factor 1 - exp(-gap) in the probability of each inner class.
 * @param extra The logs of the gaps between neighbouring thresholds
 * @param constants A row for each threshold: (the weight of the class above it, then the sign with which each
 *   gap adds to its distance from the middle threshold)
 */
real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  int m = rows(extra);
  real spread = 3 * square(intercept_scale);
  vector[m + 1] thresholds = distances(extra, constants) - intercept;
  return sum(extra) - 2 * sum(log(square(thresholds) + spread)) + 2 * log(square(intercept) + spread)
         + dot_product(head(constants[ : , 1], m), log1m_exp(-exp(extra)));
}

/**
 * P(y <= c) = logistic(threshold_c - eta). The difference of two of these is a product,
 * logistic(upper - eta) logistic(eta - lower) (1 - exp(-gap)), so a row needs one exp and one log.
 * ordered_logistic_glm takes no offset, weights or group effects.
 * @param Y (y), from 0
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  int m = rows(constants);
  array[rows(Y)] int y = to_int(to_array_1d(Y[ : , 1] + 1));
  vector[m] odds = exp(distances(extra, constants));
  matrix[m + 1, m + 1] identity = identity_matrix(m + 1);
  vector[m + 1] by_upper = identity[ : , 1 : m] * inv(odds);  // 0 where a class has no such threshold
  vector[m + 1] by_lower = identity[ : , 2 : m + 1] * odds;
  vector[m + 1] by_both = 1 + by_upper .* by_lower;
  vector[rows(Y)] rate = exp(eta);
  return -dot_product(weight, log(by_both[y] + by_upper[y] .* rate + by_lower[y] ./ rate));
}
