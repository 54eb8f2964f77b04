// The Gaussian posterior of regression.stan with the coefficients integrated out.
// A gradient costs a Cholesky factor, but collinear columns no longer shape the geometry.
functions {
  #include functions/scales.stan
  #include functions/evidence.stan
  #include prior.stan
}
data {
  int<lower=1> n;                // rows here
  real<lower=0> observations;    // the total weight of the rows in the data
  int<lower=0> k, p;             // free and shrunk terms
  matrix[n, k] F;                // centred, then rotated to fewer rows where the data are tall
  matrix[n, p] X;
  vector[n] y;                   // likewise, less any offset
  real y_mean;

  real intercept_location;
  real<lower=0> intercept_scale, free_scale, sigma_scale, global_scale;
  int<lower=0> n_hyper;
  vector[n_hyper] hyper;         // the prior's own constants
  int<lower=0> n_scales;         // local scales, which grouped terms share
  array[p] int scale_of;
}
transformed data {
  int tall = k + p < n;
  int m = tall ? k + p + 1 : 0;  // only one of the two forms is set up
  int w = tall ? 0 : n + 1;
  matrix[m, m] gram, identity;
  vector[m] free_precision;
  matrix[m, tall * p] below_free;  // places the shrunk precisions, where append_row would be slow
  matrix[w, p] padded;
  matrix[w, w] known, border;
  if (tall) {
    gram = crossprod(append_col(append_col(F, X), y));
    identity = identity_matrix(m);
    free_precision = append_row(rep_vector(inv_square(free_scale), k), zeros_vector(p + 1));
    below_free = identity[ : , k + 1 : k + p];
  } else {
    padded = append_row(X, zeros_row_vector(p));
    known = tcrossprod(append_row(free_scale * F, zeros_row_vector(k)));
    border = append_row(append_col(identity_matrix(n), y), append_col(y', 2 * dot_self(y)));
  }
}
parameters {
  real intercept;
  // A local scale has up to two factors. An array of vectors would lose the fast memory layout.
  vector[n_locals() > 0 ? n_scales : 0] log_lambda;
  vector[n_locals() > 1 ? n_scales : 0] log_spread;
  array[n_globals()] real log_tau;
  array[n_slabs()] real log_slab;
  array[1] real log_sigma;
}
model {
  real log_unit = log(global_scale) + log_sigma[1];  // what tau is measured in
  vector[n_scales] shared = prior_precision_lp(n_scales, log_lambda, log_spread, log_tau, log_slab, log_unit, hyper);
  vector[p] precision = shared[scale_of];

  log_sigma[1] ~ log_half_t3(sigma_scale);
  intercept ~ student_t(3, intercept_location, intercept_scale);
  // Centred columns leave the mean of y to the intercept, and the rest to the coefficients.
  y_mean ~ normal(intercept, exp(log_sigma[1]) / sqrt(observations));
  if (tall) {
    target += tall_evidence(free_precision + below_free * precision, log_sigma[1], gram, identity, observations - 1);
  } else {
    target += wide_evidence(precision, log_sigma[1], padded, known, border, observations - 1);
  }
}
