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
 * Horseshoe+ (Bhadra, Datta, Polson and Willard 2017): lambda is a product of two
 * half-Cauchy(1) variables, and tau ~ half-Cauchy(unit). Then u = log lambda has the density
 * 2 u / (pi^2 sinh u), so one parameter per coefficient is enough. Its 0 / 0 at
 * u = 0 is removable, and chains start at random points, never there.
 * @return Each coefficient's prior precision, 1 / (tau lambda)^2
 */
vector prior_precision_lp(int p, vector log_lambda, vector log_spread, array[] real log_tau,
                          array[] real log_slab, real log_unit, data vector hyper) {
  vector[p] inv_lambda2 = exp(-2 * log_lambda);
  target += sum(log(log_lambda ./ (1 - inv_lambda2))) - sum(log_lambda);
  target += log_half_cauchy_lpdf(log_tau[1] | log_unit);
  return inv_lambda2 * exp(-2 * log_tau[1]);
}
