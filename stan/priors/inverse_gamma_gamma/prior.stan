int n_locals() {
  return 1;
}
int n_globals() {
  return 0;
}
int n_slabs() {
  return 0;
}

/**
 * Inverse gamma-gamma (Bai and Ghosh 2017): lambda^2 is gamma(a, 1) times inv_gamma(b, 1).
 * That product is beta prime, so one parameter per coefficient is enough.
 * @param hyper (a, b)
 * @return Each coefficient's prior precision, 1 / (unit lambda)^2
 */
vector prior_precision_lp(int p, vector log_lambda, vector log_spread, array[] real log_tau,
                          array[] real log_slab, real log_unit, data vector hyper) {
  vector[p] log_root = stretched_lp(log_lambda);
  target += 2 * hyper[1] * sum(log_root) - (hyper[1] + hyper[2]) * sum(log(exp(2 * log_root) + 1));
  return bounded_precision(log_root + log_unit);
}
