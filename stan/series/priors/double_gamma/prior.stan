/**
 * The log density of the logs of gamma(a, b) variables.
 */
real log_gammas(vector x, real a, real b) {
  return a * sum(x) - b * sum(exp(x)) + rows(x) * (a * log(b) - lgamma(a));
}

/**
 * The double gamma (Bitto and Fruehwirth-Schnatter 2019). A step's signed sd is normal with the variance exp(inner),
 * and a first state with exp(initial). Those are gamma with the mean exp(shared) = 2 / kappa and the shape exp(shape).
 */
real hyperprior(vector level, vector initial, vector shared, vector shape, vector inner, vector units,
                data vector constants) {
  vector[rows(shape)] a = exp(shape);
  int last = rows(shared);
  return log_gammas(log(2) - shared, 0.001, 0.001) + log_gammas(shape, constants[1], constants[2])
         + log_gammas(inner - shared[1], a[1], a[1]) + log_gammas(level - inner, 0.5, 0.5)
         + log_gammas(initial - shared[last], a[last], a[last]);
}
