/**
 * The Kalman filter of a level whose slope is a random walk. The covariance of the two is [a, b; b, c].
 */
real states_lpdf(data vector y, data array[] vector X, data array[] int starts, data vector gaps, data matrix loadings,
                 data real keep, vector first, array[] vector steps, vector noise) {
  vector[rows(y)] error, total;
  real level = 0, slope = 0, a = first[1], b = 0, c = first[2];
  for (t in 1:rows(gaps)) {
    c += steps[1, t];
    real moved = fma(gaps[t], c, b);
    a = fma(gaps[t], b + moved, a);
    b = moved;
    level = fma(gaps[t], slope, level);
    for (i in (starts[t] + 1):starts[t + 1]) {
      total[i] = a + noise[t];
      error[i] = y[i] - level;
      real level_gain = a / total[i], slope_gain = b / total[i];
      level = fma(level_gain, error[i], level);
      slope = fma(slope_gain, error[i], slope);
      c -= slope_gain * b;
      a = level_gain * noise[t];
      b = slope_gain * noise[t];
    }
  }
  return -0.5 * (sum(log(total)) + dot_product(error, error ./ total));
}
