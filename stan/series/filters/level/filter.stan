/**
 * The Kalman filter of a random walk, or of independent values where keep is 0.
 */
real states_lpdf(data vector y, data array[] vector X, data array[] int starts, data vector gaps, data matrix loadings,
                 data real keep, vector first, array[] vector steps, vector noise) {
  vector[rows(y)] error, total;
  real level = 0, spread = first[1];
  for (t in 1:rows(gaps)) {
    if (keep == 0) {
      level = 0;
      spread = 0;
    }
    spread += steps[1, t];
    for (i in (starts[t] + 1):starts[t + 1]) {
      total[i] = spread + noise[t];
      error[i] = y[i] - level;
      real gain = spread / total[i];
      level = fma(gain, error[i], level);
      spread = gain * noise[t];
    }
  }
  return -0.5 * (sum(log(total)) + dot_product(error, error ./ total));
}
