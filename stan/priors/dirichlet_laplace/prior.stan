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
 * Dirichlet-Laplace (Bhattacharya, Pati, Pillai and Dunson 2015). Dirichlet(a) weights times
 * their gamma total are independent gamma(a, 1/2) variables, so no simplex is needed.
 * spread is one of those, and lambda is Rayleigh.
 * @param hyper (a)
 * @return Each coefficient's prior precision, 1 / (unit lambda spread)^2
 */
vector prior_precision_lp(int p, vector log_lambda, vector log_spread, array[] real log_tau,
                          array[] real log_slab, real log_unit, data vector hyper) {
  vector[p] log_gamma = stretched_lp(log_spread);
  target += log_rayleigh_lpdf(log_lambda);
  target += log_gamma_lpdf(log_gamma | hyper[1], 0.5);
  return bounded_precision(log_lambda + log_gamma + log_unit);
}
