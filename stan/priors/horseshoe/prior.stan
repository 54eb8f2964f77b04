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
 * Horseshoe (Carvalho, Polson and Scott 2010): lambda ~ half-Cauchy(1), tau ~ half-Cauchy(unit).
 * @return Each coefficient's prior precision, 1 / (tau lambda)^2
 */
vector prior_precision_lp(int p, vector log_lambda, vector log_spread, array[] real log_tau,
                          array[] real log_slab, real log_unit, data vector hyper) {
  vector[p] inv_lambda2 = exp(-2 * log_lambda);
  target += half_cauchy_local_lpdf(log_lambda | inv_lambda2);
  target += log_half_cauchy_lpdf(log_tau[1] | log_unit);
  return inv_lambda2 * exp(-2 * log_tau[1]);
}
