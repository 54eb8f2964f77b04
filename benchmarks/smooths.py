"""Accuracy of ``s()`` terms against least squares and pyGAM, and how well they find curves and active terms."""

import argparse
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import hsstan
from benchmarks.measure import cpu_seconds
from hsstan.arrays import Floats

TRUTHS: dict[str, Callable[[Floats], Floats]] = {
    "line": lambda x: x,
    "quadratic": lambda x: (x - 0.3) ** 2,
    "logarithm": lambda x: np.log(x + 0.02),
    "sine": lambda x: np.sin(2 * np.pi * x),
    "bump": lambda x: np.exp(-100 * (x - 0.5) ** 2),
    "four waves": lambda x: np.sin(8 * np.pi * x),
}
PRIORS = {"default": None, "published": hsstan.FunctionalHorseshoe()}
_ROWS, _NOISE_SDS = 200, (0.3, 1.0)


def _fit(formula: str, data: pd.DataFrame, prior: str, seed: int, **options: int) -> hsstan.Fit:
    return hsstan.fit(formula, data, prior=PRIORS[prior], seed=seed, cores=1, progress=False, **options)


def _quick_fit(formula: str, data: pd.DataFrame, prior: str, seed: int) -> hsstan.Fit:
    """Only posterior means are scored, and one chain gives them closely enough."""
    with warnings.catch_warnings(action="ignore", category=hsstan.ConvergenceWarning):
        return _fit(formula, data, prior, seed, chains=1, draws=1000)


def _unit(values: Floats) -> Floats:
    return (values - values.mean()) / values.std()


def _one_curve(truth: str, noise: float, seed: int) -> dict[str, float]:
    import pygam

    rng = np.random.default_rng([seed, int(10 * noise)])
    x = rng.random(_ROWS)
    mean = _unit(TRUTHS[truth](x))
    y = mean + rng.normal(0, noise, _ROWS)
    spline = pygam.LinearGAM(pygam.s(0)).gridsearch(x[:, None], y, lam=np.logspace(-3, 5, 17), progress=False)
    found, weights = {"line": np.polyval(np.polyfit(x, y, 1), x), "pyGAM": spline.predict(x[:, None])}, {}
    for prior in PRIORS:
        fit = _quick_fit("y ~ s(x)", pd.DataFrame({"x": x, "y": y}), prior, seed)
        found[prior] = fit.predict()["mean"].to_numpy()
        weights[f"{prior} over 0.5"] = float(fit.smooths()["nonlinear"].iloc[0] > 0.5)
    return {name: float(np.mean((own - mean) ** 2)) for name, own in found.items()} | weights


def accuracy(repeats: int) -> Iterator[dict[str, object]]:
    """RMSE against the truth at the fitted rows, and the share of data sets in which the term is called curved."""
    for truth in TRUTHS:
        for noise in _NOISE_SDS:
            means = pd.DataFrame([_one_curve(truth, noise, seed) for seed in range(repeats)]).mean()
            means[["line", "pyGAM", *PRIORS]] **= 0.5
            yield {"truth": truth, "noise": noise, **means.round(3)}


def beside_curves(repeats: int) -> Iterator[dict[str, object]]:
    """A line's ``nonlinear`` under the default, where other terms are sines and so raise the global scale."""
    for count in (0, 1, 3):
        weights = []
        for seed in range(repeats):
            rng = np.random.default_rng(seed)
            data = pd.DataFrame(rng.random((_ROWS, count + 1))).add_prefix("x")
            formula = "y ~ " + " + ".join(f"s({name})" for name in data)
            data["y"] = data.x0 + np.sin(2 * np.pi * data.iloc[:, 1:]).sum(axis=1) + rng.normal(0, 0.5, _ROWS)
            weights.append(_quick_fit(formula, data, "default", seed).smooths()["nonlinear"].iloc[0])
        yield {"curved terms": count, "median": np.median(weights), "over 0.5": np.mean(np.array(weights) > 0.5)}


def additive(repeats: int) -> Iterator[dict[str, object]]:
    """50 terms shrunk towards zero on 400 rows, with the default sampling. Four have sd 1, as the noise has."""
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.random((400, 50))).add_prefix("x")
        formula = "y ~ " + " + ".join(f"s({name}, toward='zero')" for name in data)
        shapes = [TRUTHS[name] for name in ("line", "quadratic", "sine", "bump")]
        data["y"] = sum(_unit(shape(data[f"x{j}"])) for j, shape in enumerate(shapes)) + rng.normal(size=400)
        for prior in PRIORS:
            start, fit = cpu_seconds(), _fit(formula, data, prior, seed)
            weights = fit.smooths()["nonlinear"].to_numpy()
            found = {"least active": weights[:4].min(), "most idle": weights[4:].max(), "false": sum(weights[4:] > 0.5)}
            yield {"prior": prior, **found, "converged": fit.converged, "cpu_s": cpu_seconds() - start}


if __name__ == "__main__":
    studies = {"accuracy": (accuracy, 20), "beside_curves": (beside_curves, 60), "additive": (additive, 4)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--repeats", type=int)
    arguments = parser.parse_args()
    study, repeats = studies[arguments.study]
    with threadpool_limits(1):
        print(pd.DataFrame(study(arguments.repeats or repeats)).round(3).to_string(index=False))
