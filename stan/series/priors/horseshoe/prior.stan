/**
 * Half-Cauchy scales: each process's under a shared one, and each first state's under another.
 * A lone trend has no shared scale.
 * @param units Log variances on which the two shared ones are centred
 */
real hyperprior(vector level, vector initial, vector shared, vector shape, vector inner, vector units,
                data vector constants) {
  if (rows(shared) == 0) {
    return fisher_z(level - units[1]);
  }
  return fisher_z(shared - head(units, rows(shared))) + fisher_z(level - shared[1])
         + fisher_z(initial - shared[rows(shared)]);
}
