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
  vector[p] inv_lambda2 = exp(-2 * log_lambda);
  target += -2 * hyper[2] * sum(log_lambda) - (hyper[1] + hyper[2]) * sum(log(1 + inv_lambda2));
  return inv_lambda2 * exp(-2 * log_unit);
}
