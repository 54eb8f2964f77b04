// A trend or time-varying coefficients, whose steps have variances that shrink (Kowal, Matteson and Ruppert 2019).
// A Kalman filter integrates the states out, so NUTS sees only the log variances and a gradient costs O(T).
// All variances are logged. An AR coefficient phi is sampled as the logit of (phi + 1) / 2.
functions {
  #include functions/processes.stan
  #include prior.stan
  #include filter.stan
}
data {
  int<lower=1> n, T, m;  // rows, times, and entries of the state
  int<lower=0> n_level, n_initial, n_shared, n_shape, n_inner, n_persistence, n_volatility, n_eta, n_epsilon;
  vector[n] y;  // standardised, in order of time
  array[n] vector[m] X;
  array[T + 1] int starts;  // how many rows come before each time
  vector[T] gaps;  // from the time before, in typical steps
  matrix[n_level, m] loadings;  // the direction of each process's steps
  real keep;  // 0 where the state is its step alone
  vector[m] variances;  // of the first state
  array[n_initial] int shrunk;  // where those are unknown
  vector[2] constants, log_units;
  real<lower=0> sigma_scale;
}
parameters {
  vector[n_level] level;  // of each process of step variances
  vector[1] noise;
  vector[n_initial] initial;
  vector[n_shared] shared;  // from which level and then initial hang
  vector[n_shape] shape;
  vector[n_inner] inner;
  vector[n_persistence] persistence;
  vector[n_volatility] volatility;  // the noise's persistence, and the log sd of its innovations
  vector[n_eta] eta;  // the innovations of each process in turn
  vector[n_epsilon] epsilon;  // those of the noise
}
model {
  array[n_level] vector[T] steps;
  for (j in 1:n_level) {
    steps[j] = gaps .* exp(level[j] + log_variances(eta, persistence, j, T));
  }
  vector[m] first = variances;
  first[shrunk] = exp(initial);
  y ~ states(X, starts, gaps, loadings, keep, first, steps, exp(noise[1] + log_volatility(epsilon, volatility, T)));

  target += noise_prior(noise[1], sigma_scale, volatility) + std_normal_lupdf(epsilon);
  target += fisher_z(eta) + logit_beta(persistence, constants[1], constants[2]);
  target += hyperprior(level, initial, shared, shape, inner, noise[1] + log_units, constants);
}
