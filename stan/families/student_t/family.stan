int n_noise_scales() {
  return 1;
}

/**
 * nu ~ gamma(2, 0.1) above 1, and the normalising constant.
 * @param extra (log(nu - 1))
 */
real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  real nu = 1 + exp(extra[1]);
  return extra[1] + log(nu) - 0.1 * nu
         + observations * (lgamma(0.5 * (nu + 1)) - lgamma(0.5 * nu) + nu * (0.5 * log(nu) + log_sigma[1]));
}

/**
 * y ~ student_t(nu, eta, sigma).
 * @param Y (y)
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  vector[1] nu = exp(extra) + 1;
  vector[rows(Y)] spread = square(Y[ : , 1] - eta) + repeated(nu * exp(2 * log_sigma[1]), rows(Y));
  return -0.5 * (nu[1] + 1) * dot_product(weight, log(spread));
}
