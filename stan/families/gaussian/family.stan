int n_noise_scales() {
  return 1;
}

real shared_lpdf(vector extra, real intercept, data real intercept_scale, array[] real log_sigma,
                 data real observations, data matrix constants) {
  return -observations * log_sigma[1];
}

/**
 * y ~ normal(eta, sigma). Each row arrives multiplied by the root of its weight. An orthogonal rotation keeps
 * distances, so tall data arrive as one row per column and a last row that holds the residual.
 * @param Y (y)
 */
real family_lpdf(data matrix Y, vector eta, data vector weight, array[] real log_sigma, vector extra,
                 data matrix constants) {
  return -0.5 * dot_self(Y[ : , 1] - eta) * exp(-2 * log_sigma[1]);
}
