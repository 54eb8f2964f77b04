int n_locals() {
  return 0;
}
int n_globals() {
  return 1;
}
int n_slabs() {
  return 0;
}

/**
 * Ridge: one scale for all, tau ~ half-Cauchy(unit).
 * @return Each coefficient's prior precision, 1 / tau^2
 */
vector prior_precision_lp(int p, vector log_lambda, vector log_spread, array[] real log_tau,
                          array[] real log_slab, real log_unit, data vector hyper) {
  target += log_half_cauchy_lpdf(log_tau[1] | log_unit);
  return rep_vector(exp(-2 * log_tau[1]), p);
}
