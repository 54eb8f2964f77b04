# %% [markdown]
# # Counts with exposure
#
# We simulate infections on 300 wards in 20 hospitals. Wards were watched for different numbers of patient days, and an
# audit scored each on 30 practices, of which two matter. Wards also differ in ways that nobody measured.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hsstan

rng = np.random.default_rng(1)
data = pd.DataFrame(rng.normal(size=(300, 30))).add_prefix("practice")
data = data.assign(hospital=rng.integers(20, size=300), days=rng.integers(500, 8000, 300), icu=rng.random(300) < 0.2)
log_rate = -6 + 0.8 * data.icu - 0.4 * data.practice0 + 0.3 * data.practice1 + rng.normal(0, 0.4, 20)[data.hospital]
data["infections"] = rng.poisson(data.days * np.exp(log_rate) * rng.gamma(3, 1 / 3, 300))
formula = "infections ~ free(icu) + . + offset(log(days)) + (1 | hospital)"

# %% [markdown]
# The offset makes every effect one on the rate per patient day. `(1 | hospital)` gives each hospital a rate of its own.
#
# ## Check the prior
#
# `prior_predictive` takes the arguments of `fit` and simulates from the prior, with nothing to compile. The default
# allows a typical ward anything from no infections to tens of thousands. We know better, so we narrow it.

# %%
narrow = hsstan.BasePriors(intercept_scale=1, free_scale=1, group_scale=0.5)
for name, base in (("default", None), ("narrow", narrow)):
    prior = hsstan.prior_predictive(formula, data, family="negative_binomial", base_priors=base, seed=1)
    typical = np.median(prior.predict_draws(kind="response"), axis=1)
    print(name, "prior, infections on the median ward (2%, 50%, 98%):", np.quantile(typical, [0.02, 0.5, 0.98]).round())

# %% [markdown]
# ## Fit
#
# Exponentiated effects are rate ratios. The true ones are 2.23, 0.67 and 1.35.

# %%
fit = hsstan.fit(formula, data, family="negative_binomial", base_priors=narrow, seed=1)
print(fit.summary(exponentiate=True).loc[["icu", "practice0", "practice1", "practice2"], "mean":"upper"].round(2))
print(fit.parameters().round(2))
fit.plot(top=8)

# %% [markdown]
# A `shape` near 3 says that wards vary far more than Poisson counts would. A Poisson fit would take that variation for
# effects of the other 28 practices.
#
# ## Predict
#
# New rows bring their own exposure. For a hospital that the fit has not seen, ask for its effect to be drawn afresh.

# %%
wards = data.iloc[[0, 0]].assign(days=1000, hospital=[data.hospital[0], "new"]).set_axis(["known", "new"])
print(fit.predict(wards, new_groups="sample").round(1))

hospitals = np.exp(fit.group_effects("hospital").sort_values("mean"))
figure, ax = plt.subplots(figsize=(6.4, 3), layout="constrained")
ax.vlines(hospitals.index, hospitals["lower"], hospitals["upper"])
ax.plot(hospitals.index, hospitals["mean"], "o")
ax.set(xlabel="Hospital", ylabel="Rate ratio (90% interval)")
