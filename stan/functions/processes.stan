/**
 * The log density of Fisher's Z(1/2, 1/2), less a constant. That is the law of the log of a squared half-Cauchy.
 */
real fisher_z(vector x) {
  return 0.5 * sum(x) - sum(log1p_exp(x));
}

/**
 * The log density of the logit of a beta(a, b) variable, less a constant.
 */
real logit_beta(vector x, real a, real b) {
  return a * sum(x) - (a + b) * sum(log1p_exp(x));
}

/**
 * An AR(1) that starts at its first innovation.
 */
vector autoregress(vector innovations, real phi) {
  vector[rows(innovations)] h;
  h[1] = innovations[1];
  for (t in 2:rows(innovations)) {
    h[t] = fma(phi, h[t - 1], innovations[t]);
  }
  return h;
}

/**
 * The j-th process, less its level. With no persistence it is the static horseshoe, and with no innovations constant.
 */
vector log_variances(vector eta, vector persistence, int j, int T) {
  if (rows(eta) == 0) {
    return zeros_vector(T);
  }
  vector[T] own = segment(eta, (j - 1) * T + 1, T);
  return rows(persistence) ? autoregress(own, tanh(persistence[j] / 2)) : own;
}

/**
 * The noise's log variance, less its level: a stationary normal AR(1), or else constant.
 */
vector log_volatility(vector epsilon, vector volatility, int T) {
  if (rows(epsilon) == 0) {
    return zeros_vector(T);
  }
  vector[T] innovations = exp(volatility[2]) * epsilon;
  innovations[1] *= cosh(volatility[1] / 2);  // 1 / sqrt(1 - phi^2)
  return autoregress(innovations, tanh(volatility[1] / 2));
}

/**
 * sigma is half-Student-t(3), with a soft floor at 0.001 so that a series with no noise has a posterior.
 * The volatility's persistence is beta(20, 1.5), and its sd is half-normal.
 */
real noise_prior(real noise, real scale, vector volatility) {
  real total = 0.5 * noise - 2 * log1p(exp(noise) / (3 * square(scale))) - 1e-6 * exp(-noise);
  if (rows(volatility)) {
    total += logit_beta(volatility[1:1], 20, 1.5) + volatility[2] - 0.5 * exp(2 * volatility[2]);
  }
  return total;
}
