int n_slabs() {
  return 0;
}

/**
 * Horseshoe+ (Bhadra, Datta, Polson and Willard 2017): lambda is a product of two
 * half-Cauchy(1) variables. Then u = log lambda has the density 2 u / (pi^2 sinh u), so one
 * parameter per coefficient is enough. Adds that density to the target. Its 0 / 0 at
 * u = 0 is removable, and chains start at random points, never there.
 * @return Each coefficient's prior precision, 1 / (tau lambda)^2
 */
vector prior_precision_lp(vector log_lambda, real log_tau, array[] real log_slab, data vector hyper) {
  vector[rows(log_lambda)] inv_lambda2 = exp(-2 * log_lambda);
  target += sum(log(log_lambda ./ (1 - inv_lambda2))) - sum(log_lambda);
  return inv_lambda2 * exp(-2 * log_tau);
}
