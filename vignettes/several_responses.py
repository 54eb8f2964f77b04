# %% [markdown]
# # Several responses at once
#
# We simulate four markers of 120 patients, and 20 candidate predictors. Each marker has one real effect. Their noise is
# strongly correlated, as it is when one sample gives all four.

# %%
import numpy as np
import pandas as pd

import hsstan

rng = np.random.default_rng(1)
markers = ["crp", "il6", "tnf", "ferritin"]
X = pd.DataFrame(rng.normal(size=(120, 20))).add_prefix("x")
truth = pd.DataFrame(0.3 * np.eye(20, 4), X.columns, markers)
noise = rng.multivariate_normal(np.zeros(4), 0.85 ** np.abs(np.subtract.outer(range(4), range(4))), 120)
data = pd.concat([X @ truth + noise, X], axis=1)

# %% [markdown]
# ## Fit them together
#
# Join the responses with `+`. The effects have a horseshoe prior, and so does the precision of the residuals.

# %%
fit = hsstan.fit("crp + il6 + tnf + ferritin ~ .", data, seed=1)
print(fit)
fit.plot(top=8)

# %% [markdown]
# ## What that gains
#
# Each marker's noise is partly known from the others', so its effects are measured more sharply than they are alone.

# %%
apart = hsstan.fit_many("~ .", data, responses=markers, seed=1)
separate = apart.summary()["mean"].unstack("response").loc[X.columns, markers]
for name, effects in (("together", fit.coef), ("apart", separate)):
    print(f"Squared error of the effects, {name}: {((effects - truth) ** 2).sum(axis=None):.3f}")

# %% [markdown]
# ## Predict them jointly
#
# The chance that all four markers are high in one patient is far more than the product of their separate chances.

# %%
high = fit.predict_draws(data[:1], kind="response")[:, 0] > 1
print(f"All four above 1: {high.all(axis=1).mean():.3f}, against {high.mean(axis=0).prod():.4f} if independent")
fit.graph.plot(level=0.9)
