int n_locals() {
  return 1;
}
int n_globals() {
  return 1;
}
int n_slabs() {
  return 1;
}

/**
 * Regularized horseshoe (Piironen and Vehtari 2017): lambda ~ half-Cauchy(1), tau ~ half-Cauchy(unit),
 * and a slab c^2 ~ inv_gamma(slab_df / 2, slab_df slab_scale^2 / 2).
 * @param hyper (slab_scale, slab_df)
 * @return Each coefficient's prior precision, 1 / (tau lambda)^2 + 1 / c^2
 */
vector prior_precision_lp(int p, vector log_lambda, vector log_spread, array[] real log_tau,
                          array[] real log_slab, real log_unit, data vector hyper) {
  vector[p] inv_lambda2 = exp(-2 * log_lambda);
  real inv_slab2 = exp(-2 * log_slab[1]);
  target += half_cauchy_local_lpdf(log_lambda | inv_lambda2);
  target += log_half_cauchy_lpdf(log_tau[1] | log_unit);
  target += -hyper[2] * (log_slab[1] + 0.5 * square(hyper[1]) * inv_slab2);
  return inv_lambda2 * exp(-2 * log_tau[1]) + inv_slab2;
}
