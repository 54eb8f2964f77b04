# %% [markdown]
# # Multiple testing, and default Bayes for nonlinear functions
#
# ## Which of 5,000 genes respond?
#
# Each gene has a z-score. In this simulation 100 of them have a real effect. `normal_means` learns from all the genes
# how rare effects are, and calls a gene a signal when less than half of its z-score is shrunk away.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import hsstan

rng = np.random.default_rng(1)
effects = np.append(rng.normal(0, 4, 100), np.zeros(4900))
z = pd.Series(rng.normal(effects), [f"gene {number}" for number in range(5000)])
genes = hsstan.normal_means(z)
print(genes)
genes.plot()

# %% [markdown]
# The rule aims at the fewest mistakes of either kind, and has no level to choose. Here it is beside the usual tests.

# %%
p = 2 * stats.norm.sf(z.abs())
rules = {
    "horseshoe": genes.signals,
    "p < 0.05": p < 0.05,
    "Bonferroni, 5%": p < 0.05 / len(p),
    "false discovery rate, 10%": stats.false_discovery_control(p) < 0.1,
}
calls = pd.DataFrame(rules)
print(pd.DataFrame({"false alarms": calls[effects == 0].sum(), "missed": (~calls[effects != 0]).sum()}))

# %% [markdown]
# ## The sum of squares and the maximum
#
# A flat prior is harmless for one mean, but not for a function of many. Of these 100 means, one is 10 and the rest are
# 0, so their sum of squares is 100. Under a flat prior, every mean adds its noise twice over.

# %%
y = rng.normal(np.append(10, np.zeros(99)))
fit, flat = hsstan.normal_means(y, seed=1), rng.normal(y, size=(1000, 100))
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
panels = [
    (left, "Sum of squares", 100, fit.sum_of_squares(), (flat**2).sum(axis=1)),
    (right, "Largest of the other 99", 0, fit.draws(lambda means: means[1:].max()), flat[:, 1:].max(axis=1)),
]
for ax, name, truth, *draws in panels:
    ax.hist(draws, 50, histtype="stepfilled", alpha=0.6, label=["Horseshoe", "Flat prior"])
    ax.axvline(truth, color="black", linestyle="--", label="Truth")
    ax.set(xlabel=name, yticks=[])
left.legend(frameon=False)

# %% [markdown]
# `draws` takes any function of the means. The maximum, a product and a ratio are ready-made too. A ratio has no
# posterior mean, so report its quantiles.

# %%
print("maximum", np.quantile(fit.maximum(), [0.05, 0.5, 0.95]).round(2))
print("product", np.quantile(fit.product(0, 1), [0.05, 0.5, 0.95]).round(2))
print("ratio  ", np.quantile(fit.ratio(1, 0), [0.05, 0.5, 0.95]).round(3))
