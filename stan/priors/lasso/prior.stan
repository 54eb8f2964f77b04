int n_locals() {
  return 1;
}
int n_globals() {
  return 1;
}
int n_slabs() {
  return 0;
}

/**
 * Bayesian lasso (Park and Casella 2008): lambda is Rayleigh, so that beta ~ Laplace(0, tau),
 * and (unit / tau)^2 ~ gamma(shape, rate).
 * @param hyper (shape, rate)
 * @return Each coefficient's prior precision, 1 / (tau lambda)^2
 */
vector prior_precision_lp(int p, vector log_lambda, vector log_spread, array[] real log_tau,
                          array[] real log_slab, real log_unit, data vector hyper) {
  target += log_rayleigh_lpdf(log_lambda);
  target += log_gamma_lpdf(rep_vector(2 * (log_unit - log_tau[1]), 1) | hyper[1], hyper[2]);
  return exp(-2 * (log_lambda + log_tau[1]));
}
