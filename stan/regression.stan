// Regression with a global-local prior on standardised data.
// The files that are not in functions/ come from the folders that are on the include path.
functions {
  #include functions/scales.stan
  #include prior.stan
  #include family.stan
  #include groups.stan
  #include predictor.stan
  #include functions/coordinates.stan
  #include rows.stan
}
data {
  int<lower=1> n;                // rows here
  real<lower=0> observations;    // the total weight of the rows in the data
  int<lower=1> K;                // linear predictors. Coefficients and effects are listed for each in turn.
  int<lower=1> k;                // the intercept, then the free terms
  int<lower=0> p;                // shrunk terms
  matrix[n, k + p] X;
  vector[n] eta_offset, weight;
  int<lower=1> grain;            // rows that a thread sums at a time

  // family.stan says what these hold.
  int<lower=0> n_extra, n_columns;
  matrix[n, n_columns] Y;
  array[2] int<lower=0> constants_size;
  matrix[constants_size[1], constants_size[2]] constants;

  // Group effects. A column of Z is a constant or a slope's variable, with one effect for each level.
  int<lower=0> n_varying;
  matrix[n, n_varying] Z;
  array[n_varying, n] int effect_of;        // each row's position among the effects of one linear predictor
  array[K * n_varying + 1] int first;       // where each set of effects starts
  array[K * n_varying] int before, after;   // how many neighbouring sets it is correlated with

  vector[K] intercept_location;
  real<lower=0> intercept_scale, free_scale, sigma_scale, group_scale, global_scale;
  int<lower=0> n_hyper;
  vector[n_hyper] hyper;         // the prior's own constants
  int<lower=0> n_scales;         // local scales, which grouped terms share
  array[K * p] int scale_of;

  // Coordinates from a pilot fit. They change the speed, never the posterior.
  vector<lower=0>[K * p] h;
  vector[K * p] score, common;
  int<lower=0> n_stiff;
  array[n_stiff] vector[K * p] stiff;
  vector[n_stiff] stiff_fit;
  vector[K * k + n_extra] theta_centre;
  matrix[K * k + n_extra, K * k + n_extra] theta_root;
  matrix[K * k + n_extra, K * p] theta_slope;

  // Those of the group effects: see groups.stan.
  int<lower=0> n_effects, n_couplings, rank;
  vector[n_effects] effect_h, effect_common, effect_score;
  matrix[n_effects, K * k + n_extra] effect_by_theta;
  matrix[n_effects, K * p] effect_by_beta;
  matrix[K * k + n_extra, n_effects] theta_by_effect;
  vector[n_couplings] coupling;
  array[n_couplings] int coupling_column;
  array[n_effects + 1] int coupling_start;
  matrix[n_effects, rank] coupling_left;
  matrix[rank, n_effects] coupling_right;
}
transformed data {
  int m = K * k + n_extra;
  array[K] int intercepts = linspaced_int_array(K, 1, 1 + (K - 1) * k);
  vector[m] free_precision = append_row(rep_vector(inv_square(free_scale), K * k), zeros_vector(n_extra));
  array[n_shards(n, grain)] matrix[grain, k + p] shards;
  free_precision[intercepts] = zeros_vector(K);
  for (s in 1 : size(shards)) {
    int count = s < size(shards) ? grain : n - (s - 1) * grain;
    shards[s, 1 : count] = block(X, (s - 1) * grain + 1, 1, count, k + p);
  }
}
parameters {
  vector[m] u;
  vector[K * p] z;
  // A local scale has up to two factors. An array of vectors would lose the fast memory layout.
  vector[n_locals() > 0 ? n_scales : 0] log_lambda;
  vector[n_locals() > 1 ? n_scales : 0] log_spread;
  array[n_globals()] real log_tau;
  array[n_slabs()] real log_slab;
  array[n_noise_scales()] real log_sigma;
  vector[n_effects] effect_z;
  array[K * n_varying] real log_sd;
  array[sum(before)] real atanh_cor;
}
model {
  real log_unit = log(global_scale) + sum(log_sigma);  // what tau is measured in
  // stanc evaluates an argument each time that the function uses it, so every vector gets a name first.
  vector[n_scales] shared = prior_precision_lp(n_scales, log_lambda, log_spread, log_tau, log_slab, log_unit, hyper);
  vector[K * p] precision = shared[scale_of];
  vector[K * p] beta = coefficients_lp(z, precision, h, score, common, K, stiff, stiff_fit);
  // The intercept, the free terms and the family's extra parameters, whitened given beta. The Jacobian is constant.
  vector[m] theta = theta_centre + theta_root * u + theta_slope * beta;
  vector[n_extra] extra = tail(theta, n_extra);
  vector[n_effects] effects = effect_z;

  if (n_effects > 0) {
    vector[n_effects] pull = effect_score + effect_by_theta * theta + effect_by_beta * beta;
    effects = group_effects_lp(effect_z, log_sd, atanh_cor, group_scale, first, before, after, pull, effect_h,
                               effect_common, coupling, coupling_column, coupling_start, coupling_left, coupling_right);
    theta += theta_by_effect * effects;  // the intercept makes up for their mean
  }
  vector[K * (k + p)] coefficients;  // of the columns of X
  for (c in 0 : K - 1) {
    coefficients[c * (k + p) + 1 : c * (k + p) + k] = segment(theta, c * k + 1, k);
    if (p > 0) {
      coefficients[c * (k + p) + k + 1 : (c + 1) * (k + p)] = segment(beta, c * p + 1, p);
    }
  }
  for (log_scale in log_sigma) {
    log_scale ~ log_half_t3(sigma_scale);
  }
  target += -2 * sum(log(square(theta[intercepts] - intercept_location) + 3 * square(intercept_scale)));  // t(3)
  target += -0.5 * dot_product(free_precision, square(theta));
  target += shared_lpdf(extra | theta[1], intercept_scale, log_sigma, observations, constants);
  target += rows_lupdf(Y | coefficients, effects, log_sigma, extra, X, shards, Z, effect_of, eta_offset, weight,
                       constants, K);
}
