# %% [markdown]
# # Quick start
#
# Which of 64 candidate predictors matter for the progression of diabetes? The table has ten baseline
# measurements with their squares and products. We hold out a quarter of the patients to check the answer.

# %%
import numpy as np

import hsstan

data = hsstan.datasets.load("diabetes64")
train = data.sample(frac=0.75, random_state=1)
test = data.drop(train.index)

# %% [markdown]
# ## Fit
#
# Age and sex belong in the model whatever the data say, so they are `free`. The dot is every other column, and
# those are shrunk. The prior takes one guess: about how many effects are real. Sampling continues until the chains
# have converged. The very first fit also sets up Stan, which takes a minute or two.

# %%
prior = hsstan.RegularizedHorseshoe(expected_nonzero=5)
fit = hsstan.fit("y ~ free(age + sex) + .", train, prior=prior, seed=1)
print(fit)

# %% [markdown]
# ## Read the effects
#
# `shrinkage` is near 0 for an effect that the prior left alone, and near 1 for one that it pulled to zero.
# A horseshoe gives no exact zeros, so look at the intervals.

# %%
summary = fit.summary(per_sd=True).drop("(Intercept)")
print(summary.nsmallest(8, "shrinkage").round(2).to_string())
fit.plot(top=15)

# %% [markdown]
# ## Predict
#
# `kind="response"` includes the noise, so about 90% of new patients should fall inside their intervals.
# Least squares on the same 64 columns is the comparison.

# %%
predicted = fit.predict(test, kind="response")
print(f"Inside the 90% interval: {test.y.between(predicted.lower, predicted.upper).mean():.0%}")

coefficients = np.linalg.lstsq(train.assign(y=1), train.y)[0]  # the column of ones is the intercept
for name, guess in (("horseshoe", predicted["mean"]), ("least squares", test.assign(y=1) @ coefficients)):
    print(f"Root mean squared error, {name}: {np.sqrt(np.mean((test.y - guess) ** 2)):.1f}")

# %% [markdown]
# ## A yes-or-no outcome
#
# A response with two values gets logistic regression, and `exponentiate=True` gives odds ratios.

# %%
patients = hsstan.datasets.load("diabetes")
patients["course"] = np.where(patients.y > 200, "rapid", "slow")
logistic = hsstan.fit("course ~ . - y", patients, family=hsstan.Bernoulli(event="rapid"), seed=1)
print(logistic.summary(per_sd=True, exponentiate=True).iloc[1:, :5].round(2))
print(logistic.diagnostics())

# %% [markdown]
# ## Keep the fit
#
# A saved fit is one netCDF file. It predicts on a machine that has no Stan.

# %%
fit.save("diabetes.nc")
print(hsstan.load("diabetes.nc").predict(test.head(3)).round(1))
