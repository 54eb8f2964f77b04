# %% [markdown]
# # Rare counts
#
# We simulate the mutations seen at 2,000 sites of a genome, which were read to different depths. Most sites mutate at
# a tiny background rate, and 60 are hot spots. A site's raw rate is noisy where its depth is low.

# %%
import numpy as np
import pandas as pd

import hsstan

rng = np.random.default_rng(1)
hot = np.arange(2000) < 60
rate = np.where(hot, rng.gamma(3, 2, 2000), 0.05)  # in a thousand reads
depth = rng.lognormal(0, 0.8, 2000)  # thousands of reads
count = pd.Series(rng.poisson(rate * depth), [f"site {number}" for number in range(2000)])

fit = hsstan.sparse_counts(count, exposure=depth)
print(fit)
fit.plot()

# %% [markdown]
# A stray count is shrunk most of the way to zero, and a large one is left alone. `gamma` sets how large is large: at 1
# this prior is the horseshoe, and above that it shrinks small counts harder. By default the data choose it.

# %%
horseshoe = hsstan.sparse_counts(count, exposure=depth, gamma=1)
estimates = {
    "sparse_counts": (fit.mean, fit.signals),
    "with gamma=1": (horseshoe.mean, horseshoe.signals),
    "raw rate, any count": (count / depth, count > 0),
}
rows = {
    name: {
        "squared error": round(np.sum((mean - rate) ** 2)),
        "false alarms": calls[~hot].sum(),
        "missed": (~calls[hot]).sum(),
    }
    for name, (mean, calls) in estimates.items()
}
print(pd.DataFrame(rows).T)
