# %% [markdown]
# # A study with far more columns than rows
#
# We simulate an expression study: 90 patients and 2,000 genes, which move together in modules of 20. Three genes
# drive the outcome, and age matters too. A further 500 patients are held out to check the answer.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import sparse

import hsstan

rng = np.random.default_rng(1)
names = [f"m{module}_g{gene}" for module in range(100) for gene in range(20)]
genes = pd.DataFrame(np.repeat(rng.normal(size=(590, 100)), 20, axis=1) + rng.normal(size=(590, 2000)), columns=names)
genes["m2_g1"] = genes.m2_g0 + 0.2 * rng.normal(size=590)  # a second probe for the same gene
age = pd.Series(rng.normal(60, 10, 590), name="age")
outcome = 0.9 * genes.m0_g0 - 0.7 * genes.m1_g0 + 0.8 * genes.m2_g0 + 0.04 * age + rng.normal(size=590)
data = pd.concat([outcome.rename("outcome"), age, genes], axis=1)
train, test = data[:90], data[90:]

# %% [markdown]
# ## Fit
#
# The call is the same as for any table. With this many columns hsstan picks its Gibbs sampler, which needs no
# compiler, and runs it until every one of the 2,001 coefficients has converged.

# %%
fit = hsstan.fit("outcome ~ free(age) + .", train, seed=1)
print(fit)
fit.plot(top=10)

# %% [markdown]
# ## Correlated genes compete
#
# The data cannot tell the two probes of the third gene apart, so each interval reaches zero. That does not mean that
# neither matters. The joint posterior says "one or the other", and their sum is well determined.

# %%
pair = fit.idata.posterior["beta"].sel(term=["m2_g0", "m2_g1"]).values.reshape(-1, 2)
print("90% interval of the sum, which is truly 0.8:", np.quantile(pair.sum(axis=1), [0.05, 0.95]).round(2))
figure, ax = plt.subplots(figsize=(4, 4), layout="constrained")
ax.scatter(*pair.T, s=4, alpha=0.2)
ax.set(xlabel="Effect of m2_g0", ylabel="Effect of m2_g1")

# %% [markdown]
# ## Predict
#
# Ridge regression spreads the effects over all 2,000 genes, and with 90 rows it learns little.

# %%
ridge = hsstan.fit("outcome ~ free(age) + .", train, prior=hsstan.Ridge(), seed=1)
for name, model in (("horseshoe", fit), ("ridge", ridge)):
    predicted = model.predict(test, kind="response")
    error = np.sqrt(np.mean((test.outcome - predicted["mean"]) ** 2))
    inside = test.outcome.between(predicted.lower, predicted.upper).mean()
    print(f"{name}: root mean squared error {error:.2f} (the noise alone is 1); {inside:.0%} inside the 90% intervals")

# %% [markdown]
# ## Sparse data
#
# Rare variants, word counts and the like come as SciPy sparse matrices. `fit_matrix` takes them as they are.

# %%
variants = sparse.random_array((2000, 1000), density=0.01, format="csr", rng=rng).astype(bool)
trait = variants[:, :3] @ np.array([2, -2, 1.5]) + rng.normal(size=2000)
print(hsstan.fit_matrix(variants, trait, seed=1).summary().nsmallest(5, "shrinkage").iloc[:, :5].round(2))
