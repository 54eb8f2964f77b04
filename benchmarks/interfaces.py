"""CPU seconds of every public call and command, on a small input, a large one, and one ten times as large."""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hsstan
from benchmarks.measure import cpu_seconds

Steps = Iterator[str]  # a job yields the name of each step that it has just done
QUIET: dict[str, Any] = {"seed": 1, "progress": False}
PREPARING = ""


def study(rows: int, columns: int, *, binary: bool = False) -> pd.DataFrame:
    """Skewed columns in chains of neighbours, a factor and five real effects: unlike any case that was tuned to."""
    rng = np.random.default_rng(rows + columns)
    noise = rng.normal(size=(rows, columns + 1))
    X = np.exp(0.3 * (noise[:, 1:] + 0.5 * noise[:, :-1]))
    eta = (X[:, :: columns // 5][:, :5] - 1) @ [4.0, -3.0, 2.5, -2.0, 1.5]
    y = (eta + rng.logistic(size=rows) > 0) * 1 if binary else eta + rng.normal(size=rows)
    table = pd.DataFrame(X).add_prefix("x")
    return pd.concat([pd.DataFrame({"y": y, "site": rng.choice(list("abcd"), rows)}), table], axis=1)


def habits(result: Any, folder: Path) -> Steps:
    """What every result can do."""
    repr(result)
    yield "print"
    result.summary()
    yield "summary"
    if hasattr(result, "predict"):
        result.predict()
        yield "predict"
    result.plot().figure.savefig(folder / "figure.png")
    plt.close("all")
    yield "plot"
    result.idata  # noqa: B018
    yield "idata"
    result.save(folder / "fit.nc")
    yield "save"
    hsstan.load(folder / "fit.nc")
    yield "load"


def regression(folder: Path, rows: int, columns: int, *, binary: bool = False) -> Steps:
    data = study(rows, columns, binary=binary)
    yield PREPARING
    hsstan.prior_predictive("y ~ free(site) + .", data, draws=10)
    yield "formula"
    fit = hsstan.fit("y ~ free(site) + .", data, **QUIET)
    yield "fit"
    yield from habits(fit, folder)
    fit.metrics()
    yield "metrics"
    for name in ("loo", "kfold", "select"):
        getattr(fit, name)(progress=False)
        yield name
    for kind in ("shrinkage", "model_size", "ppc", "calibration", "trace"):
        fit.plot(kind).figure.savefig(folder / "figure.png")
    yield "five other plots"


def logistic(folder: Path, rows: int, columns: int) -> Steps:
    return regression(folder, rows, columns, binary=True)


def trend(folder: Path, times: int) -> Steps:
    steps = np.linspace(0, 1, times)
    y = np.sin(7 * steps) + (steps > 0.6) + np.random.default_rng(0).normal(0, 0.3, times)
    fit = hsstan.trend_filter(pd.Series(y, pd.date_range("2020-01-01", periods=times)), **QUIET)
    yield "fit"
    yield from habits(fit, folder)
    fit.forecast(times // 10)
    yield "forecast"


def moving(folder: Path, times: int) -> Steps:
    data = study(times, 5).assign(day=np.arange(times))
    data["y"] += 4 * data["x0"] * (data["day"] > times / 2)
    fit = hsstan.fit("y ~ tv(x0) + x1 + x2 + x3 + x4", data, time="day", **QUIET)
    yield "fit"
    yield from habits(fit, folder)


def means(folder: Path, rows: int, *, counts: bool = False) -> Steps:
    rng = np.random.default_rng(0)
    sizes, scales = rng.gamma(4, 2, rows) * (rng.random(rows) < 0.03), rng.uniform(0.5, 2, rows)
    y = rng.poisson((0.05 + sizes) * scales) if counts else rng.normal(sizes, scales)
    yield PREPARING
    fit = (hsstan.sparse_counts if counts else hsstan.normal_means)(y, scales, seed=1)
    yield "fit"
    yield from habits(fit, folder)


def counts(folder: Path, rows: int) -> Steps:
    return means(folder, rows, counts=True)


def graph(folder: Path, rows: int, columns: int) -> Steps:
    fit = hsstan.graphical(study(rows, columns).iloc[:, 2:], **QUIET)
    yield "fit"
    yield from habits(fit, folder)


def responses(folder: Path, rows: int, columns: int) -> Steps:
    fit = hsstan.fit("y + x1 + x2 + x3 ~ .", study(rows, columns), **QUIET)
    yield "fit"
    yield from habits(fit, folder)


def tasks(folder: Path, rows: int, columns: int) -> Steps:
    fit = hsstan.multitask("y ~ . - site", study(rows, columns).assign(task=np.arange(rows) % 8), task="task", **QUIET)
    yield "fit"
    yield from habits(fit, folder)


def search(folder: Path, rows: int, columns: int) -> Steps:
    fit = hsstan.model_search("y ~ .", study(rows, columns), **QUIET)
    yield "fit"
    yield from habits(fit, folder)


def batch(folder: Path, rows: int, subsets: int) -> Steps:
    data = study(rows, 10).assign(subset=np.arange(rows) % subsets)
    fits = hsstan.fit_many("y ~ .", data, by="subset", **QUIET)
    yield "fit"
    fits.summary()
    yield "summary"


def estimator(folder: Path, rows: int, columns: int) -> Steps:
    from hsstan.sklearn import HorseshoeRegressor

    data = study(rows, columns)
    X, y = data.iloc[:, 2:].to_numpy(), data["y"]
    yield PREPARING
    fitted = HorseshoeRegressor(random_state=1).fit(X, y)
    yield "fit"
    fitted.predict(X)
    yield "predict"


def network(folder: Path, rows: int, columns: int) -> Steps:
    from hsstan.deep import DeepGLM

    data = study(rows, columns)
    fitted = DeepGLM(**QUIET).fit(data.iloc[:, 1:], data["y"])
    yield "fit"
    fitted.predict(data)
    yield "predict"
    fitted.save(folder / "fit.nc")
    yield "save"
    hsstan.load(folder / "fit.nc")
    yield "load"


def commands(folder: Path, rows: int, columns: int) -> Steps:
    """Each in a new interpreter."""
    study(rows, columns).to_csv(folder / "data.csv", index=False)
    yield PREPARING
    for name, *arguments in (
        ["--help"],
        ["doctor"],
        ["setup", "--quiet"],
        ["fit", "y ~ .", "data.csv", "--run-dir", "run", "--seed", "1", "--quiet"],
        ["status", "run"],
        ["collect", "run", "--out", "fit.nc"],
        ["summary", "fit.nc"],
        ["predict", "fit.nc", "data.csv", "--out", "predictions.csv"],
        ["plot", "fit.nc", "--out", "figure.png"],
        ["select", "fit.nc", "--quiet"],
        ["submit", "y ~ .", "data.csv", "--run-dir", "cluster", "--dry-run"],
    ):
        subprocess.run([sys.executable, "-m", "hsstan", name, *arguments], cwd=folder, capture_output=True, check=True)
        yield name


JOBS: dict[str, tuple[Callable[..., Steps], list[tuple[int, ...]]]] = {
    "tall": (regression, [(200, 20), (5000, 50), (50_000, 50)]),
    "wide": (regression, [(50, 60), (120, 200), (120, 2000)]),
    "logistic": (logistic, [(200, 20), (1000, 30), (10_000, 30)]),
    "trend": (trend, [(50,), (200,), (2000,)]),
    "moving": (moving, [(50,), (100,), (1000,)]),
    "means": (means, [(1000,), (100_000,), (1_000_000,)]),
    "counts": (counts, [(1000,), (100_000,), (1_000_000,)]),
    "graph": (graph, [(200, 8), (200, 20), (200, 62)]),  # the size is the number of pairs
    "responses": (responses, [(200, 15), (200, 50), (200, 500)]),
    "multitask": (tasks, [(320, 20), (320, 100), (320, 1000)]),
    "search": (search, [(200, 10), (200, 200), (200, 2000)]),
    "fit_many": (batch, [(200, 2), (400, 4), (4000, 40)]),
    "sklearn": (estimator, [(200, 20), (20_000, 50), (200_000, 50)]),
    "DeepGLM": (network, [(200, 10), (2000, 20), (20_000, 20)]),
    "commands": (commands, [(200, 20), (5000, 50), (50_000, 50)]),
}


def timed(job: Callable[..., Steps], size: tuple[int, ...]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        times, last = {}, cpu_seconds()
        for step in job(Path(folder), *size):
            times[step], last = cpu_seconds() - last, cpu_seconds()
    return {step: seconds for step, seconds in times.items() if step != PREPARING}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    names = parser.parse_args().jobs
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    warnings.simplefilter("ignore", hsstan.DataWarning)
    print("| Job | Sizes | CPU seconds at each size |\n|---|---|---|")
    for name in names:
        job, sizes = JOBS[name]
        timed(job, sizes[0])  # imports and compiles
        times = pd.DataFrame([timed(job, size) for size in sizes])
        shapes = ", ".join(" x ".join(f"{length:,}" for length in size) for size in sizes)
        steps = "; ".join(f"{step} " + " / ".join(f"{seconds:.2f}" for seconds in times[step]) for step in times)
        print(f"| {name} | {shapes} | {steps} |", flush=True)


if __name__ == "__main__":
    main()
