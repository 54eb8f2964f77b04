/**
 * With no weights and no group effects. Inside a thread every vector has the slow memory layout,
 * and Stan's fused GLM functions need no vector for the rows.
 */
real shard_lpdf(data matrix Y, vector coefficients, vector effects, array[] real log_sigma, vector extra,
                data matrix X, data matrix Z, data array[,] int effect_of, data vector eta_offset, data vector weight,
                data matrix constants, data int K) {
  return fused_lupdf(Y | X, eta_offset, coefficients);
}
