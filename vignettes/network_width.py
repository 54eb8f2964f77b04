# %% [markdown]
# # How wide should a network be?
#
# With a horseshoe on each hidden unit, too wide does little harm: the units that are not needed shut off (Ghosh, Yao
# and Doshi-Velez 2019). This needs the `deep` extra. We fit 100 noisy points of a cubic.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from hsstan.deep import HorseshoeNetwork

rng = np.random.default_rng(1)
X = rng.uniform(-4, 4, (500, 1))
y = rng.normal(X[:, 0] ** 3, 3)
networks = {
    (prior, width): HorseshoeNetwork((width,), prior=prior, members=1, temperature=1, seed=1).fit(X[:100], y[:100])
    for prior in ("regularized", "gaussian")
    for width in (10, 100, 1000)
}
scores = pd.Series({key: network.log_predictive(X[100:], y[100:]).mean() for key, network in networks.items()})
print("Test log likelihood, by prior and width:", scores.unstack().round(2), sep="\n")

# %% [markdown]
# Under standard normal weights, the spare units of a wide network add noise that the data cannot remove.

# %%
grid = np.linspace(-4.5, 4.5, 120)
figure, axes = plt.subplots(1, 2, figsize=(9, 3.5), sharey=True, layout="constrained")
for ax, prior in zip(axes, ("regularized", "gaussian"), strict=True):
    found = networks[prior, 1000].predict(grid[:, None], "response")
    ax.fill_between(grid, found["lower"], found["upper"], alpha=0.3)
    ax.plot(grid, found["mean"], X[:100], y[:100], "k.")
    ax.set_title(f"1,000 units, {prior} prior")

# %% [markdown]
# ## Pruning
#
# These labels come from a network with two hidden units. We give the student 100.

# %%
X = rng.uniform(-1, 1, (2500, 2))
labels = np.maximum(X @ [[1, -0.3], [0.2, 1]], 0).sum(axis=1) > 0.45
student = HorseshoeNetwork((100,), seed=1).fit(X[:500], labels[:500])
student.plot()

# %% [markdown]
# A few units do all the work in each of the five members. `prune()` cuts out the rest, and merges those that do the
# same thing.

# %%
pruned = student.prune()
print(pruned)
for network in (student, pruned):
    accuracy = np.mean((network.predict(X[500:])["mean"] > 0.5) == labels[500:])
    print(f"{network.n_weights:,} weights: accuracy {accuracy:.3f}")
