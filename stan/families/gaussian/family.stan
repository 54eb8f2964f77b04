int n_noise_scales() {
  return 1;
}

/**
 * y ~ normal(eta, sigma), up to a constant. An orthogonal rotation keeps distances, so tall
 * data arrive as one row per column and a last row that holds the residual.
 * @param observations The number of rows before that rotation
 */
real family_lpdf(data vector y, vector eta, array[] real log_sigma, data int observations) {
  return -observations * log_sigma[1] - 0.5 * dot_self(y - eta) * exp(-2 * log_sigma[1]);
}
