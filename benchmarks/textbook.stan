// The non-centred regularized horseshoe as Piironen and Vehtari (2017) state it.
data {
  int<lower=1> n, p;
  matrix[n, p] X;
  int<lower=0, upper=1> binary;
  vector[binary ? 0 : n] y;
  array[binary ? n : 0] int event;
  real intercept_location;
  real<lower=0> global_scale;
}
parameters {
  real intercept;
  vector[p] z;
  vector<lower=0>[p] lambda;
  real<lower=0> tau, slab_variance;
  array[binary ? 0 : 1] real<lower=0> sigma;
}
transformed parameters {
  vector[p] beta = z .* inv_sqrt(inv_square(tau * lambda) + inv(slab_variance));
}
model {
  intercept ~ student_t(3, intercept_location, 2.5);
  z ~ std_normal();
  lambda ~ cauchy(0, 1);
  slab_variance ~ inv_gamma(2, 8);
  if (binary) {
    tau ~ cauchy(0, global_scale);
    event ~ bernoulli_logit_glm(X, intercept, beta);
  } else {
    sigma[1] ~ student_t(3, 0, 2.5);
    tau ~ cauchy(0, global_scale * sigma[1]);
    y ~ normal_id_glm(X, intercept, beta, sigma[1]);
  }
}
