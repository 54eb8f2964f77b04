int n_noise_scales() {
  return 0;
}

real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  return 0;
}

/**
 * successes ~ binomial_logit(total, eta), in terms of each row's rarer outcome so that exp cannot overflow.
 * @param Y (the count of that outcome, total, 1 if it is success and else -1)
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  vector[rows(Y)] log_odds = Y[ : , 3] .* eta;
  return dot_product(weight .* Y[ : , 1], log_odds) - dot_product(weight .* Y[ : , 2], log(exp(log_odds) + 1));
}
