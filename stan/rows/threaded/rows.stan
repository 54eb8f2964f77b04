#include shard.stan

int n_shards(int n, int grain) {
  return (n - 1) %/% grain + 1;
}

/**
 * A shard is still in the CPU's cache when its gradient is taken, so X is read from memory once
 * where the serial program reads it twice.
 * @param s The number of one shard, since the sum's grain size is 1
 */
real one_shard_lpmf(array[] int counted, int s, int last, data matrix Y, vector coefficients, vector effects,
                    array[] real log_sigma, vector extra, data array[] matrix shards, data matrix Z,
                    data array[,] int effect_of, data vector eta_offset, data vector weight, data matrix constants,
                    data int K) {
  int grain = rows(shards[1]);
  int a = (s - 1) * grain + 1, b = s < size(shards) ? s * grain : rows(Y);
  return shard_lupdf(Y[a : b] | coefficients, effects, log_sigma, extra, shards[s, 1 : b - a + 1], Z[a : b],
                     effect_of[ : , a : b], eta_offset[a : b], weight[a : b], constants, K);
}

/**
 * The log likelihood of all rows. The static sum adds in one order, whatever the number of threads.
 */
real rows_lpdf(data matrix Y, vector coefficients, vector effects, array[] real log_sigma, vector extra, data matrix X,
               data array[] matrix shards, data matrix Z, data array[,] int effect_of, data vector eta_offset,
               data vector weight, data matrix constants, data int K) {
  return reduce_sum_static(one_shard_lupmf, zeros_int_array(size(shards)), 1, Y, coefficients, effects, log_sigma,
                           extra, shards, Z, effect_of, eta_offset, weight, constants, K);
}
