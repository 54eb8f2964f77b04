int n_shards(int n, int grain) {
  return 0;
}

/**
 * The log likelihood of all rows at once.
 */
real rows_lpdf(data matrix Y, vector coefficients, vector effects, array[] real log_sigma, vector extra, data matrix X,
               data array[] matrix shards, data matrix Z, data array[,] int effect_of, data vector eta_offset,
               data vector weight, data matrix constants, data int K) {
  return family_lpdf(Y | predictor(coefficients, effects, X, Z, effect_of, eta_offset, K), weight, log_sigma, extra,
                     constants);
}
