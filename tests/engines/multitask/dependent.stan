// The horseshoe with a known correlation between relevances, with the coefficients integrated out.
data {
  int n;
  int p;
  matrix[n, p] X;
  vector[n] y;
  corr_matrix[p] C;
  real sigma;
  real tau;
}
parameters {
  vector[p] u;
  vector[p] v;
}
model {
  u ~ multi_normal(rep_vector(0, p), C);
  v ~ multi_normal(rep_vector(0, p), C);
  y ~ multi_normal(rep_vector(0, n), add_diag(tcrossprod(diag_post_multiply(X, tau * u ./ v)), square(sigma)));
}
generated quantities {
  matrix[p, p] covariance = inverse_spd(add_diag(crossprod(X) / square(sigma), square(v ./ (tau * u))));
  vector[p] w = multi_normal_rng(covariance * X' * y / square(sigma), covariance);
}
