// No group effects. Leaving their code out nearly halves the time to compile.
vector group_effects_lp(vector z, array[] real log_sd, array[] real atanh_cor, data real sd_scale,
                        data array[] int first, data array[] int before, data array[] int after, vector pull,
                        data vector h, data vector common, data vector coupling, data array[] int coupling_column,
                        data array[] int coupling_start, data matrix left, data matrix right) {
  return z;
}

vector with_effects(vector eta, vector effects, data matrix Z, data array[,] int effect_of) {
  return eta;
}
