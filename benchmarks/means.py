"""``normal_means`` and ``sparse_counts``: the published comparisons, the ways to set hyperparameters, and speed."""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scipy import special, stats
from threadpoolctl import threadpool_limits

import hsstan
from benchmarks.report import markdown
from hsstan.arrays import Floats
from hsstan.models.counts import METHODS
from hsstan.priors import PRIORS

Row = dict[str, object]
_PUBLISHED_MEANS = {1: (209, 77, 93), 3: (850, 416, 440)}  # Carvalho, Polson and Scott (2009), by the noise sd
_PUBLISHED_COUNTS = {"plug-in": "16.3 (7.5)", "Kiefer-Wolfowitz": "24.9 (6.5)", "Robbins": "40.4 (26.2)"}


def _spike_and_slab(y: Floats, sd: float) -> Floats:
    """A point mass and a normal, with a uniform weight and a half-Cauchy scale."""
    z, share, scale = y / sd, np.linspace(0.01, 0.99, 50)[:, None, None], np.exp(np.linspace(-2, 5, 50))[:, None]
    slab = share * stats.norm.pdf(z, 0, np.sqrt(1 + scale**2))
    marginal = slab + (1 - share) * stats.norm.pdf(z)
    weights = special.softmax(np.log(marginal + 1e-300).sum(2, keepdims=True) + np.log(scale / (1 + scale**2)))
    return y * (weights * slab / (marginal + 1e-300) * scale**2 / (1 + scale**2)).sum((0, 1))


def sparse_means(repeats: int) -> Iterator[Row]:
    """Median total squared error of 250 means, each 3 t_3 with probability 0.2."""
    for sd, published in _PUBLISHED_MEANS.items():
        rng, errors = np.random.default_rng(1), []
        for _ in range(repeats):
            truth = 3 * rng.standard_t(3, 250) * (rng.random(250) < 0.2)
            y = rng.normal(truth, sd)
            found = [hsstan.normal_means(y, sd, prior).mean for prior in (hsstan.Lasso(), hsstan.Horseshoe())]
            errors.append(np.square([*found, _spike_and_slab(y, sd)] - truth).sum(1))
        for source, (laplace, horseshoe, mixture) in (("published", published), ("here", np.median(errors, 0))):
            losses = {"Laplace": laplace, "horseshoe": horseshoe, "mixture": mixture}
            ratio = {"Laplace / horseshoe": f"{laplace / horseshoe:.2f}"}
            yield {"variance": sd**2, "source": source} | {name: round(own) for name, own in losses.items()} | ratio


def _kiefer_wolfowitz(y: Floats) -> Floats:
    """The most likely prior on a grid, by EM."""
    values, row, repeats = np.unique(y, return_inverse=True, return_counts=True)
    rates = np.linspace(0, y.max(), 100)
    likelihood, prior = stats.poisson.pmf(values[:, None], rates), np.full(100, 0.01)
    for _ in range(2000):
        prior *= (repeats / (likelihood @ prior)) @ likelihood / len(y)
    return (likelihood @ (prior * rates) / (likelihood @ prior))[row]


def _robbins(y: np.ndarray) -> Floats:
    frequency = np.bincount(y, minlength=y.max() + 2)
    return (y + 1) * frequency[y + 1] / frequency[y]


def counts_example(repeats: int) -> Iterator[Row]:
    """Mean (sd) total squared error. The authors' 200 rates are not at hand, so five sets are scaled to their sum."""
    rng, columns = np.random.default_rng(1), {}
    for number in range(1, 6):
        rates = np.abs(rng.standard_t(3, 200)) * (rng.random(200) < 0.1)
        rates *= 17.7 / rates.sum()
        errors = []
        for y in rng.poisson(rates, (max(repeats // 10, 1), 200)):
            found = {method: hsstan.sparse_counts(y, method=method).mean for method in METHODS}
            found |= {"Kiefer-Wolfowitz": _kiefer_wolfowitz(y), "Robbins": _robbins(y), "the counts": y}
            errors.append({name: np.sum((own - rates) ** 2) for name, own in found.items()})
        columns[f"set {number}"] = pd.DataFrame(errors)
    for name, pooled in pd.concat(columns).items():
        row = {"estimate": name, "published": _PUBLISHED_COUNTS.get(str(name), "")}
        yield (
            row
            | {"here": f"{pooled.mean():.1f} ({pooled.std():.1f})"}
            | {label: f"{own[name].mean():.1f}" for label, own in columns.items()}
        )


def counts_methods(repeats: int) -> Iterator[Row]:
    """Mean total squared error / rows wrongly flagged or missed, for 500 rates: a share are size times |t_3|."""
    rng = np.random.default_rng(1)
    for share, size, background in [
        (0.1, 1, 0),
        (0.02, 10, 0),
        (0.1, 10, 0),
        (0.1, 10, 0.2),
        (0.5, 3, 0),
        (0.3, 100, 0),
    ]:
        scores: dict[str, list[tuple[float, float]]] = {method: [] for method in METHODS}
        for _ in range(max(repeats // 25, 1)):
            real = rng.random(500) < share
            rates = np.where(real, size * np.abs(rng.standard_t(3, 500)), background)
            y = rng.poisson(rates)
            for method, own in scores.items():
                fit = hsstan.sparse_counts(y, method=method)
                own.append((np.sum((fit.mean - rates) ** 2), np.sum(fit.signals != real)))
        found = {method: "{:,.1f} / {:.1f}".format(*np.mean(own, axis=0)) for method, own in scores.items()}
        yield {"share": share, "size": size, "other rates": background} | found


def _million(name: str, varied: bool) -> str:
    rng, n = np.random.default_rng(1), 10**6
    scale = rng.lognormal(0, 0.5, n) if varied else 1
    truth = 3 * rng.standard_t(3, n) * (rng.random(n) < 0.05)
    counted, fit_means, fit_counts = name == "counts", hsstan.normal_means, hsstan.sparse_counts
    y = rng.poisson(np.abs(truth) * scale) if counted else rng.normal(truth, scale)
    start = time.process_time()
    with threadpool_limits(1):
        fit = fit_counts(y, scale) if counted else fit_means(y, scale, PRIORS[name]())
        fit.summary()
    return f"{time.process_time() - start:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"


def speed(_: int) -> Iterator[Row]:
    """CPU time and the process's peak memory, for full Bayes on a million rows with intervals and signals."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in [*(name for name in PRIORS if name != "functional_horseshoe"), "counts"]:
            same, varied = pool.map(_million, [name] * 2, [False, True])
            yield {"prior": name, "one sd or exposure": same, "one for each row": varied}


if __name__ == "__main__":
    # Speed comes first, since a child's peak memory starts from its parent's.
    parts = {part.__name__: part for part in (speed, sparse_means, counts_example, counts_methods)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    parser.add_argument("--repeats", type=int, default=1000)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for part in map(parts.__getitem__, arguments.only):
            print(part.__doc__, markdown(pd.DataFrame(part(arguments.repeats))), "", sep="\n\n", flush=True)
