int n_locals() {
  return 2;
}
int n_globals() {
  return 0;
}
int n_slabs() {
  return 0;
}

/**
 * Generalized double Pareto (Armagan, Dunson and Lee 2013): beta / unit is Laplace with a
 * gamma(alpha, eta) rate. lambda is Rayleigh, and spread is the inverse of that rate.
 * @param hyper (alpha, eta)
 * @return Each coefficient's prior precision, 1 / (unit lambda spread)^2
 */
vector prior_precision_lp(int p, vector log_lambda, vector log_spread, array[] real log_tau,
                          array[] real log_slab, real log_unit, data vector hyper) {
  target += log_rayleigh_lpdf(log_lambda);
  target += log_gamma_lpdf(-log_spread | hyper[1], hyper[2]);
  return exp(-2 * (log_lambda + log_spread + log_unit));
}
