// Regression with a global-local prior on standardised data.
// prior.stan and family.stan come from the folders that are on the include path.
functions {
  #include functions/scales.stan
  #include functions/coordinates.stan
  #include prior.stan
  #include family.stan
}
data {
  int<lower=1> n, observations;  // rows here, and in the data
  int<lower=1> k;                // the intercept, then the free terms
  int<lower=0> p;                // shrunk terms
  matrix[n, k] U;
  matrix[n, p] X;
  vector[n] y, eta_offset;

  real intercept_location;
  real<lower=0> intercept_scale, free_scale, sigma_scale, global_scale;
  int<lower=0> n_hyper;
  vector[n_hyper] hyper;         // the prior's own constants

  // Coordinates from a pilot fit. They change the speed, never the posterior.
  vector<lower=0>[p] h;
  vector[p] score;
  int<lower=0> n_stiff;
  array[n_stiff] vector[p] stiff;
  vector[n_stiff] stiff_fit;
  vector[k] theta_centre;
  matrix[k, k] theta_root;
  matrix[k, p] theta_slope;
}
transformed data {
  vector[k] free_precision = append_row(0, rep_vector(inv_square(free_scale), k - 1));
}
parameters {
  vector[k] u;
  vector[p] z;
  // A local scale has up to two factors. An array of vectors would lose the fast memory layout.
  vector[n_locals() > 0 ? p : 0] log_lambda;
  vector[n_locals() > 1 ? p : 0] log_spread;
  array[n_globals()] real log_tau;
  array[n_slabs()] real log_slab;
  array[n_noise_scales()] real log_sigma;
}
model {
  real log_unit = log(global_scale) + sum(log_sigma);  // what tau is measured in
  vector[p] precision = prior_precision_lp(p, log_lambda, log_spread, log_tau, log_slab, log_unit, hyper);
  vector[p] beta = coefficients_lp(z, precision, h, score, stiff, stiff_fit);
  // The intercept and free terms, whitened given beta. The Jacobian is constant.
  vector[k] theta = theta_centre + theta_root * u + theta_slope * beta;

  for (log_scale in log_sigma) {
    log_scale ~ log_half_t3(sigma_scale);
  }
  theta[1] ~ student_t(3, intercept_location, intercept_scale);
  target += -0.5 * dot_product(free_precision, square(theta));
  target += family_lpdf(y | eta_offset + U * theta + X * beta, log_sigma, observations);
}
