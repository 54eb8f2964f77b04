int n_noise_scales() {
  return 0;
}

real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  return 0;
}

/**
 * y ~ categorical_logit(eta), relative to each row's own class so that exp cannot overflow.
 * categorical_logit_glm takes no weights or group effects.
 * @param Y A column for each class, with a 1 in each row
 */
real family_lpdf(data matrix Y, matrix eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  vector[cols(Y)] ones = ones_vector(cols(Y));
  vector[rows(Y)] own = (Y .* eta) * ones;
  return -dot_product(weight, log(exp(eta - own * ones') * ones));
}
