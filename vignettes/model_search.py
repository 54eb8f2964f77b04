# %% [markdown]
# # Searching for the best subset
#
# The horseshoe shrinks every effect and removes none. A spike-and-slab prior says that each term is either in or out,
# which leaves `2^p` models to compare. `model_search` looks for the best of them, and then averages over all.

# %%
import itertools
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import hsstan

search = hsstan.model_search("y ~ free(age + sex) + .", hsstan.datasets.load("diabetes64"), seed=1)
print(search)
search.plot(top=12)

# %% [markdown]
# Four terms are all but certain, and two interactions are in doubt. The best model has a probability of only 0.11,
# which is why the effects and predictions are averages.
#
# ## Lacerda and Nell's comparison
#
# They compared three searches: FBMP, which adds terms greedily; SSS, which also deletes and swaps them at random; and
# their own FMOSS, which adds to and deletes from a list of good models. Their four classes of problem have 4% or 12% of
# the terms in the true model, and columns that are independent (diagonal) or correlated (Toeplitz). Each class has 20
# instances, and each instance one run of FBMP, 5 of SSS and 20 of FMOSS (here 10), with the true hyperparameters.
#
# They do not state the sizes, so we choose 64 rows, 256 columns, a correlation of `0.9^|i-j|` and 15 dB of signal to
# noise. Their SSS had a prior of its own. Here all three have the same score, so only the searches differ.

# %%
N, P, BUDGET = 64, 256, 300_000
CLASSES = {f"{name} {rate}": (rate, rho) for name, rho in [("diagonal", 0), ("Toeplitz", 0.9)] for rate in (0.04, 0.12)}


def simulate(rate: float, rho: float, seed: int) -> dict:
    rng, noise = np.random.default_rng(seed), P * rate / (N * 10**1.5)
    X = rng.normal(size=(N + 500, P)) @ np.linalg.cholesky(rho ** np.abs(np.subtract.outer(range(P), range(P)))).T
    X = pd.DataFrame(X / np.linalg.norm(X[:N], axis=0)).add_prefix("x")
    truth = rng.normal(size=P) * (rng.random(P) < rate)
    data = X[:N].assign(y=X[:N] @ truth + noise**0.5 * rng.normal(size=N))
    given = {"inclusion": rate, "slab_variance": 1, "noise_variance": noise, "intercept": False, "standardize": False}
    return {"data": data, "new": X[N:], "truth": truth, "given": given}


def cosine_distance(estimates: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return 1 - estimates @ truth / (np.linalg.norm(estimates, axis=-1).clip(1e-300) * np.linalg.norm(truth))


instances = {(name, seed): simulate(*own, seed) for name, own in CLASSES.items() for seed in range(1, 21)}
budgets = np.array([300, 1000, 2000, 3000, 5000, 10_000, 20_000, 30_000, 50_000, 100_000, 200_000, BUDGET])
# As published, FBMP makes five descents and the others never start again.
runs = [("fbmp", 0, 4)] + [("sss", run, 0) for run in range(5)] + [("fmoss", run, 0) for run in range(10)]
rows = []
for ((name, seed), own), (algorithm, run, restarts) in itertools.product(instances.items(), runs):
    options = {"evaluations": BUDGET, "restarts": restarts, "average": "visited", "seed": run} | own["given"]
    found = hsstan.model_search("y ~ .", own["data"], algorithm, **options)
    path = found.trace_coef
    at = path.index.searchsorted(budgets, side="right") - 1
    distances, scores = cosine_distance(path.to_numpy()[at], own["truth"]), found.trace["score"].to_numpy()[at]
    rows += [(name, seed, algorithm, run, *values) for values in zip(budgets, distances, scores, strict=True)]
study = pd.DataFrame(rows, columns=["class", "instance", "algorithm", "run", "budget", "distance", "score"])

# %% [markdown]
# The upper row shows the cosine distance between the true effects and those of the best model so far: its median and
# quartiles over instances, each instance being the median of its runs. The lower row has the run-time distributions:
# the share of runs that have reached the best score that any run found on that instance.

# %%
study["solved"] = study["score"] > study.groupby(["class", "instance"])["score"].transform("max") - 1e-6
typical = study.groupby(["class", "algorithm", "budget", "instance"])["distance"].median().unstack()
solved = study.groupby(["class", "algorithm", "budget"])["solved"].mean()
figure, axes = plt.subplots(2, 4, figsize=(11, 5.2), sharex=True, sharey="row", layout="constrained")
for (top, bottom), name in zip(axes.T, CLASSES, strict=True):
    for algorithm in ("fbmp", "sss", "fmoss"):
        lower, median, upper = typical.loc[name, algorithm].quantile([0.25, 0.5, 0.75], axis=1).to_numpy()
        top.loglog(budgets, median, label=algorithm.upper())
        top.fill_between(budgets, lower, upper, alpha=0.15)
        bottom.plot(budgets, solved[name, algorithm])
    top.set_title(name)
    bottom.set_xlabel("Models evaluated")
axes[0, 0].set_ylabel("Cosine distance")
axes[1, 0].set_ylabel("Share of runs at the best score")
axes[0, 0].legend(frameon=False)
print("Median distance:", typical.median(axis=1).unstack()[[10_000, 100_000, BUDGET]].round(3), sep="\n")
print("Share of runs at the best score in the end:", solved.xs(BUDGET, level="budget").unstack().round(2), sep="\n")

# %% [markdown]
# Their rankings mostly hold. With few effects and independent columns, FBMP gets there first and the others only
# catch up. With correlated columns FBMP stalls, since it cannot undo an early choice: it reaches the best score on a
# quarter of the instances. FMOSS is ahead of it by 10,000 evaluations, and SSS by 100,000.
#
# With 12% of the terms, there are about 31 effects to find from 64 rows, and every search ends far from the truth.
# FMOSS reaches the best score most often, yet is no nearer for it. Their finding that FBMP beats SSS at every budget
# on diagonal problems holds here only early on: with few effects, the two end level.
#
# ## Are the differences real?
#
# They left that open. Here are Wilcoxon tests, paired by instance, with Holm's correction for making 24 of them.

# %%
tests = []
for name, budget, (first, second) in itertools.product(
    CLASSES, (10_000, BUDGET), itertools.combinations(("fbmp", "sss", "fmoss"), 2)
):
    gap = (typical.loc[name, first, budget] - typical.loc[name, second, budget]).round(9)
    p_value = stats.wilcoxon(gap[gap != 0]).pvalue if gap.any() else 1.0
    tests.append((name, budget, first, second, (gap < 0).sum(), (gap > 0).sum(), p_value))
tests = pd.DataFrame(tests, columns=["class", "budget", "first", "second", "wins", "losses", "p"]).sort_values("p")
tests["Holm"] = (tests["p"] * np.arange(len(tests), 0, -1)).cummax().clip(upper=1)
print(tests.head(12).round(4).to_string(index=False))

# %% [markdown]
# Three differences survive the correction, and all say that SSS is slow to start on correlated columns: it spends
# most of its evaluations on swaps. After 300,000 evaluations none survives. Twenty instances cannot settle even the
# fourfold gap between the medians of FBMP and FMOSS on Toeplitz 0.04.
#
# ## Prediction, and the horseshoe
#
# One model is a poor summary where many fit almost as well. On half the instances, we predict 500 new rows from the
# best model, from the average of the visited ones, and from the average of all. The last two methods are not told the
# hyperparameters. Chains are cut short to save time, so we count the fits that warn.

# %%
SHORT_SEARCH = {"evaluations": BUDGET, "max_steps": 16_000, "seed": 1}
SHORT_FIT = {"method": "gibbs", "chains": 1, "draws": 400, "min_ess": 50, "seed": 1, "progress": False}
warnings.simplefilter("ignore", hsstan.ConvergenceWarning)
errors, converged = {}, {}
for key in itertools.product(CLASSES, range(1, 11)):
    own = instances[key]
    data, X = own["data"], own["new"]
    visited = hsstan.model_search("y ~ .", data, average="visited", **SHORT_SEARCH, **own["given"])
    fits = {
        "all": hsstan.model_search("y ~ .", data, **SHORT_SEARCH, **own["given"]),
        "all, learned": hsstan.model_search("y ~ .", data, **SHORT_SEARCH),
        "horseshoe": hsstan.fit_matrix(data.drop(columns="y"), data["y"], **SHORT_FIT),
    }
    predictions = {"best": X @ visited.trace_coef.iloc[-1], "visited": X @ visited.coef}
    predictions |= {method: fit.predict(X)["mean"] for method, fit in fits.items()}
    signal = X @ own["truth"]
    errors[key] = {method: ((mean - signal) ** 2).mean() / signal.var() for method, mean in predictions.items()}
    converged[key] = {method: fit.converged for method, fit in fits.items()}
errors = pd.DataFrame(errors).T
print("Median squared error, over the signal's variance:", errors.groupby(level=0).median().round(3), sep="\n")
print("Fits that warned, of 10:", (~pd.DataFrame(converged).T).groupby(level=0).sum(), sep="\n")
for first, second in [("all", "best"), ("all", "visited"), ("all", "horseshoe"), ("all, learned", "horseshoe")]:
    ratio = np.log(errors[first] / errors[second])
    wins = (ratio < 0).groupby(level=0).sum().to_dict()
    print(f"'{first}' beats '{second}' on {wins}; pooled p = {stats.wilcoxon(ratio).pvalue:.1g}")

# %% [markdown]
# Averaging matters more than the choice of search. With many effects, the average of all models has about half the
# error of the best one, while the average of the visited ones gains almost nothing, since they are all alike.
#
# Told the true hyperparameters, the spike and slab beats the horseshoe, as the model that made the data should. Left
# to learn them, it is level with the horseshoe when effects are few, and loses on 18 of 20 instances when they are
# many: its default prior expects a small model. Most of these short chains warn, so the figures are rough.
#
# ## Real data
#
# Real effects are seldom exactly zero. These are root mean squared errors under three-fold cross-validation, with the
# default priors, and the share of held-out rows inside their 90% intervals.

# %%
warnings.simplefilter("ignore", hsstan.DataWarning)  # a few communities are far from any Gaussian fit
scores = {}
for name in ("diabetes64", "tecator", "communities_crime"):
    data = hsstan.datasets.load(name)
    formula, y = f"{data.columns[0]} ~ .", data.iloc[:, 0]
    folds, held_out = np.random.default_rng(1).permutation(len(data)) % 3, {}
    for fold in range(3):
        train, test = data[folds != fold], data[folds == fold]
        fits = {
            "visited": hsstan.model_search(formula, train, average="visited", **SHORT_SEARCH),
            "all": hsstan.model_search(formula, train, **SHORT_SEARCH),
            "horseshoe": hsstan.fit(formula, train, **SHORT_FIT),
        }
        for method, fit in fits.items():
            held_out.setdefault(method, []).append(fit.predict(test, kind="response"))
    for method, parts in held_out.items():
        own = pd.concat(parts).sort_index()
        scores[name, method] = ((own["mean"] - y) ** 2).mean() ** 0.5, y.between(own["lower"], own["upper"]).mean()
print(pd.DataFrame(scores, ["RMSE", "covered"]).T.round(4))

# %% [markdown]
# The three are close, and their intervals cover as they should. Averaging over all models is a little better than
# over the visited ones on each data set. The horseshoe's error is 5% lower on tecator, whose 100 wavelengths are nearly
# copies of each other. So search when you want to know which terms matter, and use `hsstan.fit` when many do.
