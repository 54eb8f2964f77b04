/**
 * Group effects from coordinates z that are about standard normal whatever their sds and correlations are.
 * Adds their priors and the log Jacobian to the target: sd ~ half-Student-t(3, 0, sd_scale), and LKJ(1)
 * correlations, given as partial ones (Lewandowski, Kurowicka and Joe 2009).
 *
 * A set is one effect, such as an intercept or a slope, for every level of a group. Each set b is standardised
 * given the sets before it, under its prior and a pilot fit's approximation of the log likelihood,
 *   (pull + (coupling + left right) earlier)' b - sum_l h_l b_l^2 / 2 + (common' b)^2 / 2.
 * The last term frees the set's mean, for which the intercept makes up.
 * The map is a bijection: a poor pilot costs time, not accuracy.
 */
vector group_effects_lp(vector z, array[] real log_sd, array[] real atanh_cor, data real sd_scale,
                        data array[] int first, data array[] int before, data array[] int after, vector pull,
                        data vector h, data vector common, data vector coupling, data array[] int coupling_column,
                        data array[] int coupling_start, data matrix left, data matrix right) {
  int total = rows(z), pair = 0;
  vector[total] effects = 0 * z, innovations = 0 * z;
  for (c in 1 : size(log_sd)) {
    int a = first[c], b = first[c + 1] - 1;
    real prior_sd = exp(log_sd[c]);
    vector[b - a + 1] prior_mean = innovations[a : b];  // still zero
    vector[b - a + 1] centre = pull[a : b];
    for (j in c - before[c] : c - 1) {
      pair += 1;
      real cor = tanh(atanh_cor[pair]);
      real rest = inv(cosh(atanh_cor[pair]));
      prior_mean += prior_sd * cor * innovations[first[j] : first[j + 1] - 1];
      prior_sd *= rest;
      target += (1 + after[j]) * log(rest);
    }
    if (c > 1) {
      centre += csr_matrix_times_vector(total, total, coupling, coupling_column, coupling_start, effects)[a : b]
                + left[a : b] * (right * effects);
    }
    vector[b - a + 1] scale = inv_sqrt(rep_vector(inv_square(prior_sd), b - a + 1) + h[a : b]);
    vector[b - a + 1] d = scale .* common[a : b];
    real s2 = 1 - dot_self(d);
    centre = scale .* (centre + inv_square(prior_sd) * prior_mean);
    vector[b - a + 1] own = scale .* (centre + z[a : b]
                                      + d * (dot_product(d, centre) / s2 + dot_product(d, z[a : b]) / (sqrt(s2) + s2)));
    vector[b - a + 1] innovation = (own - prior_mean) / prior_sd;
    effects[a : b] = own;
    innovations[a : b] = innovation;
    target += sum(log(scale / prior_sd)) - 0.5 * (log(s2) + dot_self(innovation));
    target += log_half_t3_lpdf(log_sd[c] | sd_scale);
  }
  return effects;
}

/**
 * @param effect_of For each column of Z, the effect that multiplies each row
 */
vector with_effects(vector eta, vector effects, data matrix Z, data array[,] int effect_of) {
  vector[rows(eta)] total = eta;
  for (j in 1 : cols(Z)) {
    total += Z[ : , j] .* effects[effect_of[j]];
  }
  return total;
}
