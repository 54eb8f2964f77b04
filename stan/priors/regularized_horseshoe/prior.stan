int n_slabs() {
  return 1;
}

/**
 * Regularized horseshoe (Piironen and Vehtari 2017): lambda ~ half-Cauchy(1), and a slab
 * c^2 ~ inv_gamma(slab_df / 2, slab_df slab_scale^2 / 2). Adds both to the target.
 * @param hyper (slab_scale, slab_df)
 * @return Each coefficient's prior precision, 1 / (tau lambda)^2 + 1 / c^2
 */
vector prior_precision_lp(vector log_lambda, real log_tau, array[] real log_slab, data vector hyper) {
  vector[rows(log_lambda)] inv_lambda2 = exp(-2 * log_lambda);
  real inv_slab2 = exp(-2 * log_slab[1]);
  target += half_cauchy_local_lpdf(log_lambda | inv_lambda2);
  target += -hyper[2] * (log_slab[1] + 0.5 * square(hyper[1]) * inv_slab2);
  return inv_lambda2 * exp(-2 * log_tau) + inv_slab2;
}
