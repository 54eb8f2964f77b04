real shard_lpdf(data matrix Y, vector coefficients, vector effects, array[] real log_sigma, vector extra,
                data matrix X, data matrix Z, data array[,] int effect_of, data vector eta_offset, data vector weight,
                data matrix constants, data int K) {
  return family_lpdf(Y | predictor(coefficients, effects, X, Z, effect_of, eta_offset, K), weight, log_sigma, extra,
                     constants);
}
