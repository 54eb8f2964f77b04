# %% [markdown]
# # Probit regression on very many rows
#
# Six of 200 columns decide a binary response, and decide it almost exactly. That is the hard case for the usual probit
# sampler, whose latent responses then let the coefficients move only in tiny steps. `device=` runs a sampler that is
# built for such data, in JAX. Use `"gpu"` if you have one; `"cpu"` is the same code.

# %%
import numpy as np

import hsstan

rng = np.random.default_rng(0)
X = rng.standard_normal((42_000, 200), np.float32)  # single precision is used as it is, with no copy
effects = np.array([1.3, 4, -1, 1.6, 5, -2])
y = X[:, :6] @ effects + rng.standard_normal(len(X)) > 0
fitted, new = slice(40_000), slice(40_000, None)

fit = hsstan.fit_matrix(X[fitted], y[fitted], family=hsstan.Bernoulli(link="probit"), device="cpu", seed=1)
print(fit)

# %% [markdown]
# ## The effects, and the zeros

# %%
summary = fit.summary().drop("(Intercept)")
print(summary[["mean", "lower", "upper", "ess_bulk"]].head(6).assign(truth=effects).round(2))
print(f"The largest of the other 194 means is {summary['mean'].iloc[6:].abs().max():.3f}")
fit.plot()

# %% [markdown]
# ## New rows
#
# The result is an ordinary fit. It classifies about as well as the true coefficients do.

# %%
ours, best = fit.predict(X[new])["mean"] > 0.5, X[new, :6] @ effects > 0
print(f"Right: {np.mean(ours == y[new]):.1%}; with the true coefficients: {np.mean(best == y[new]):.1%}")
