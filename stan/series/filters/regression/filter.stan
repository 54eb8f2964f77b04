/**
 * The Kalman filter of regression coefficients that take a step along each row of the loadings.
 */
real states_lpdf(data vector y, data array[] vector X, data array[] int starts, data vector gaps, data matrix loadings,
                 data real keep, vector first, array[] vector steps, vector noise) {
  int m = rows(first);
  vector[rows(y)] error, total;
  vector[m] state = zeros_vector(m);
  matrix[m, m] spread = diag_matrix(first);
  for (t in 1:rows(gaps)) {
    spread += loadings' * diag_pre_multiply(to_vector(steps[:, t]), loadings);
    for (i in (starts[t] + 1):starts[t + 1]) {
      vector[m] covariance = spread * X[i];
      total[i] = dot_product(covariance, X[i]) + noise[t];
      error[i] = y[i] - dot_product(state, X[i]);
      vector[m] gain = covariance / total[i];
      state += gain * error[i];
      spread -= gain * covariance';
    }
  }
  return -0.5 * (sum(log(total)) + dot_product(error, error ./ total));
}
