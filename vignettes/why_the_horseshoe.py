# %% [markdown]
# # The horseshoe against the lasso and ridge
#
# A shrinkage prior multiplies each raw estimate by `1 - kappa`, where the weight `kappa` runs from 0 (left alone)
# to 1 (set to zero). Priors differ in which weights they think likely.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hsstan

kappa = np.linspace(0.002, 0.998, 400)
shapes = {
    "Horseshoe": hsstan.Horseshoe(),
    "Horseshoe+": hsstan.HorseshoePlus(),
    "Dirichlet-Laplace": hsstan.DirichletLaplace(a=0.5),
    "Lasso": hsstan.Lasso(),
}
figure, axes = plt.subplots(1, 5, figsize=(11, 2.6), sharex=True, sharey=True, layout="constrained")
for ax, (name, prior) in zip(axes, shapes.items(), strict=False):
    ax.fill_between(kappa, prior.shrinkage_density(kappa))
    ax.set(title=name, xlabel="kappa")
axes[-1].axvline(0.5, linewidth=3)
axes[-1].set(title="Ridge", xlabel="kappa", xlim=(0, 1), ylim=(0, 4))
axes[0].set_ylabel("Prior density")

# %% [markdown]
# The first shape gives the horseshoe its name: it expects an effect to be either left alone or removed. The lasso's
# density is zero at `kappa = 0`, so it never leaves an effect alone. Ridge gives every effect the same weight.
#
# Seen as priors on the effect itself, the horseshoe has both the tallest peak and the heaviest tails.

# %%
priors = {"horseshoe": hsstan.Horseshoe(), "lasso": hsstan.Lasso(), "ridge": hsstan.Ridge()}
effect = np.linspace(-7, 7, 700)
figure, ax = plt.subplots(figsize=(6, 3), layout="constrained")
for name, prior in priors.items():
    ax.semilogy(effect, prior.density(effect), label=name)
ax.set(xlabel="Effect", ylabel="Prior density", ylim=(1e-4, 3))
ax.legend(frameon=False)

# %% [markdown]
# ## What that does to a fit
#
# We simulate 120 rows and 100 predictors, of which six matter, and fit each prior with its defaults.

# %%
rng = np.random.default_rng(1)
truth = pd.Series(0.0, [f"x{j}" for j in range(100)])
truth.iloc[:6] = [4, -3, 2, -1.5, 1, 0.7]
X = pd.DataFrame(rng.normal(size=(120, 100)), columns=truth.index)
data = X.assign(y=X @ truth + rng.normal(size=120))

fits = {name: hsstan.fit("y ~ .", data, prior=prior, method="gibbs", seed=1) for name, prior in priors.items()}
summaries = {name: fit.summary().drop("(Intercept)") for name, fit in fits.items()}
errors = pd.DataFrame({name: (summary["mean"] - truth) ** 2 for name, summary in summaries.items()})
print("Sum of squared errors:")
print(errors.groupby(np.where(truth == 0, "94 null effects", "6 real effects")).sum().round(3))

# %% [markdown]
# The lasso and ridge have one dial. Turned far enough to quiet the noise, it would flatten the real effects too,
# so they settle in between. The horseshoe gives each effect its own weight.

# %%
figure, axes = plt.subplots(2, 3, figsize=(10, 4.8), sharex=True, sharey="row", layout="constrained")
colours = np.where(truth == 0, "0.5", "C3")
for (top, bottom), (name, summary) in zip(axes.T, summaries.items(), strict=True):
    top.scatter(range(100), summary["mean"] - truth, 10, colours)
    top.set_title(name)
    bottom.scatter(range(100), summary["shrinkage"], 10, colours)
    bottom.set(xlabel="Predictor (the real effects are red)", ylim=(-0.05, 1))
axes[0, 0].set_ylabel("Estimate less truth")
axes[1, 0].set_ylabel("Posterior mean of kappa")

# %% [markdown]
# ## What a prior expects
#
# Before any data, the sum of `1 - kappa` says how many effects a prior thinks are real. Here are its quantiles for
# a table of this size.

# %%
candidates = {
    "RegularizedHorseshoe(expected_nonzero=5)": hsstan.RegularizedHorseshoe(expected_nonzero=5),
    "DirichletLaplace()": hsstan.DirichletLaplace(),
    "R2D2()": hsstan.R2D2(),
    "Lasso()": hsstan.Lasso(),
    "Ridge()": hsstan.Ridge(),
}
counts = pd.DataFrame({name: prior.draw_nonzero(n=120, p=100, seed=1) for name, prior in candidates.items()})
print(counts.quantile([0.05, 0.5, 0.95]).T.round(1))
