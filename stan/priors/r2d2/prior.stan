int n_locals() {
  return 2;
}
int n_globals() {
  return 1;
}
int n_slabs() {
  return 0;
}

/**
 * R2D2 (Zhang, Naughton, Bondell and Reich 2022), in its form with no simplex: lambda is Rayleigh,
 * spread^2 ~ gamma(a, 2), and (unit / tau)^2 ~ gamma(b, 1).
 * @param hyper (a, b)
 * @return Each coefficient's prior precision, 1 / (tau lambda spread)^2
 */
vector prior_precision_lp(int p, vector log_lambda, vector log_spread, array[] real log_tau,
                          array[] real log_slab, real log_unit, data vector hyper) {
  vector[p] log_root = stretched_lp(log_spread);
  target += log_rayleigh_lpdf(log_lambda);
  target += log_gamma_lpdf(2 * log_root | hyper[1], 2);
  target += log_gamma_lpdf(rep_vector(2 * (log_unit - log_tau[1]), 1) | hyper[2], 1);
  return bounded_precision(log_lambda + log_root + log_tau[1]);
}
