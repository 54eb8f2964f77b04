# %% [markdown]
# # Is this effect linear?
#
# We simulate a blood marker in 300 people. It rises in a line with age, levels off with the dose of a drug, and has
# nothing to do with hours of sleep. A regression would assume three lines. `s()` lets each bend if the data insist.

# %%
import numpy as np
import pandas as pd

import hsstan

rng = np.random.default_rng(1)
data = pd.DataFrame({"age": rng.uniform(20, 80, 300), "dose": rng.uniform(0, 100, 300), "sleep": rng.normal(7, 1, 300)})
data["marker"] = 0.05 * data.age + 4 * data.dose / (15 + data.dose) + rng.normal(0, 0.7, 300)

formula = "marker ~ s(age) + s(dose) + s(sleep, toward='zero')"
fit = hsstan.fit(formula, data, seed=1)
print(fit.smooths().round(2))
fit.plot(kind="smooths")

# %% [markdown]
# `nonlinear` is the weight on leaving the null shape, which is a line for age and dose, and nothing for sleep. Only
# dose is above 0.5. The other two lie close to their dashed null shapes.
#
# The line inside `s(age)` is not shrunk, so its slope reads as in any regression. The true one is 0.05.

# %%
print(fit.summary().loc[["age"], "mean":"upper"].round(3))

# %% [markdown]
# ## Does the curve matter?
#
# Leave-one-out validation says whether it predicts better. Three lines lose clearly, and a curve in dose alone does as
# well as curves in everything.

# %%
lines = hsstan.fit("marker ~ free(age + dose + sleep)", data, seed=1)
one_curve = hsstan.fit("marker ~ free(age) + s(dose)", data, seed=1)
print(hsstan.compare({"three smooths": fit, "three lines": lines, "one curve": one_curve}).round(1))

# %% [markdown]
# ## A yes or a no
#
# The published prior is nearly a test: a term has exactly its null shape, or is hardly shrunk. It needs strong
# evidence, so it misses gentle curves that the default finds. Here the two agree.

# %%
published = hsstan.fit(formula, data, prior=hsstan.FunctionalHorseshoe(), seed=1)
print(published.smooths().round(2))
