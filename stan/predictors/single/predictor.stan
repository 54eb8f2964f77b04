vector predictor(vector coefficients, vector effects, data matrix X, data matrix Z, data array[,] int effect_of,
                 data vector eta_offset, data int K) {
  vector[rows(X)] eta = eta_offset + X * coefficients;
  return with_effects(eta, effects, Z, effect_of);
}

// With one linear predictor, no direction is hidden from the likelihood.
vector freed_centre(vector scale, data vector score, data vector common, data int K) {
  return scale .* score;
}

vector freed_spread_lp(vector z, vector scale, data vector common, data int K) {
  return z;
}
