"""Model search: models scored a second, and how near each average's inclusion probabilities are to the exact ones."""

import itertools
import time
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import hsstan
from benchmarks.report import markdown

N, P, INSTANCES = 64, 256, 5


def instance(seed: int, rate: float, correlation: float, p: int = P) -> tuple[pd.DataFrame, dict[str, Any]]:
    """At 15 dB, with the options of the model that made it."""
    rng, noise = np.random.default_rng(seed), p * rate / (N * 10**1.5)
    X = rng.normal(size=(N, p)) @ np.linalg.cholesky(correlation ** np.abs(np.subtract.outer(*[range(p)] * 2))).T
    X /= np.linalg.norm(X, axis=0)
    y = X @ (rng.normal(size=p) * (rng.random(p) < rate)) + noise**0.5 * rng.normal(size=N)
    given = {"inclusion": rate, "slab_variance": 1, "noise_variance": noise, "intercept": False, "standardize": False}
    return pd.DataFrame(X).add_prefix("x").assign(y=y), given


def speed() -> pd.DataFrame:
    """The search's own evaluations, over the CPU time of the whole call."""
    rows = []
    for rate, algorithm in itertools.product((0.04, 0.12), ("fbmp", "sss", "fmoss")):
        found = []
        for seed in range(INSTANCES + 1):  # the first loads the kernels
            data, given = instance(seed, rate, 0.9)
            start = time.process_time()
            result = hsstan.model_search("y ~ .", data, algorithm, average="visited", seed=seed, **given)
            found.append((result.evaluations, time.process_time() - start))
        evaluations, seconds = np.array(found[1:]).T
        rates = evaluations / seconds / 1e6
        rows.append([rate, algorithm, np.median(evaluations), np.median(seconds), np.median(rates), rates.min()])
    return pd.DataFrame(rows, columns=["inclusion", "algorithm", "evaluations", "CPU s", "million a second", "slowest"])


def default_call() -> pd.DataFrame:
    """With the slab learned and the average sampled."""
    rows = []
    for seed in range(1, INSTANCES + 1):
        data, start = instance(seed, 0.04, 0.9)[0], time.process_time()
        result = hsstan.model_search("y ~ .", data, seed=seed)
        seconds = time.process_time() - start
        rows.append([result.steps, seconds, (result.evaluations + P * result.steps) / seconds / 1e6, result.converged])
    return pd.DataFrame(rows, columns=["steps", "CPU s", "million a second", "converged"])


def exact_inclusion(data: pd.DataFrame, given: dict[str, Any]) -> np.ndarray:
    X, y, rate, noise = (
        data.drop(columns="y").to_numpy(),
        data["y"].to_numpy(),
        given["inclusion"],
        given["noise_variance"],
    )
    p, gram, scores, subsets = X.shape[1], X.T @ X / noise, [], []
    for size in range(p + 1):
        own = np.array(list(itertools.combinations(range(p), size)), int)
        precision, pull = gram[own[..., None], own[:, None]] + np.eye(size), (y @ X / noise)[own]
        fit = np.vecdot(pull, np.linalg.solve(precision, pull[..., None])[..., 0])
        scores.append((fit - np.linalg.slogdet(precision)[1]) / 2 + size * special.logit(rate))
        subsets.append((own[..., None] == np.arange(p)).any(axis=1))
    return special.softmax(np.concatenate(scores)) @ np.vstack(subsets)


def accuracy() -> pd.DataFrame:
    """The largest error in any term's inclusion, over ten data sets of 18 columns."""
    errors: dict[str, list[float]] = {"auto": [], "visited": []}
    for seed in range(10):
        data, given = instance(seed, 0.3, 0.9, p=18)
        exact = exact_inclusion(data, given)
        for average, own in errors.items():
            found = hsstan.model_search("y ~ .", data, average=average, evaluations=100_000, seed=seed, **given)
            own.append(np.abs(found.inclusion - exact).max())
    return pd.DataFrame(errors).agg(["median", "max"]).T.rename_axis("average").reset_index()


if __name__ == "__main__":
    for measure in (speed, accuracy, default_call):
        print(markdown(measure().round(4)), end="\n\n")
