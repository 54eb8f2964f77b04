int n_slabs() {
  return 0;
}

/**
 * Horseshoe (Carvalho, Polson and Scott 2010): adds lambda ~ half-Cauchy(1) to the target.
 * @return Each coefficient's prior precision, 1 / (tau lambda)^2
 */
vector prior_precision_lp(vector log_lambda, real log_tau, array[] real log_slab, data vector hyper) {
  vector[rows(log_lambda)] inv_lambda2 = exp(-2 * log_lambda);
  target += half_cauchy_local_lpdf(log_lambda | inv_lambda2);
  return inv_lambda2 * exp(-2 * log_tau);
}
