"""Time, memory and accuracy on very large simulated data (Linux only). Each job has a process of its own."""

import argparse
import math
import multiprocessing
import resource
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

import hsstan


def _peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def _timed(call: Callable[[], Any], title: str) -> Any:
    wall, cpu = time.perf_counter(), time.process_time()
    result = call()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{title}: {wall:,.1f} s, {cpu:,.1f} CPU s; peak so far {_peak_gigabytes():.2f} GB", flush=True)
    return result


def _sparse_columns(rng: np.random.Generator, n: int, p: int, stored: int) -> sparse.csr_array:
    return sparse.random_array((n, p), density=stored / n / p, format="csr", rng=rng, data_sampler=rng.standard_normal)


def _sparse_study() -> tuple[sparse.csr_array, np.ndarray, sparse.csr_array, np.ndarray, np.ndarray]:
    """Training rows and response; held-out rows, their response and its true mean."""
    rng, n, p = np.random.default_rng(0), 20_000, 1_000_000
    beta = np.zeros(p)
    beta[rng.choice(p, 50, replace=False)] = np.linspace(1, 4, 50) * np.resize([1, -1], 50)
    X, new = (_sparse_columns(rng, n, p, 20_000_000) for _ in range(2))
    return X, X @ beta + rng.normal(size=n), new, new @ beta + rng.normal(size=n), new @ beta


def _report_error(predicted: np.ndarray, y: np.ndarray, truth: np.ndarray) -> None:
    errors = [np.mean((a - b) ** 2) for a, b in ((predicted, y), (predicted, truth), (0, truth))]
    print("Held-out squared error {:.4f}; against the true mean {:.4f}, where predicting 0 has {:.4f}".format(*errors))


def sparse_fit() -> None:
    X, y, new, new_y, truth = _sparse_study()
    fit = _timed(lambda: hsstan.fit_matrix(X, y, seed=1), "Fit")
    print(fit, fit.diagnostics(), sep="\n")
    _report_error(_timed(lambda: fit.predict(new), "Predict")["mean"].to_numpy(), new_y, truth)
    _timed(fit.summary, "Summary")


def sparse_lasso() -> None:
    from sklearn.linear_model import LassoCV

    X, y, new, new_y, truth = _sparse_study()
    # The true intercept is 0. Fitting one would cost scikit-learn a pass over all rows for each column.
    search = LassoCV(eps=0.05, alphas=20, cv=5, fit_intercept=False)
    lasso = _timed(lambda: search.fit(sparse.csc_matrix(X), y), "Cross-validated lasso")
    print(f"It chose penalty {lasso.alphas_.tolist().index(lasso.alpha_) + 1} of 20")
    _report_error(lasso.predict(new), new_y, truth)


def _tall(interface: str, *, binary: bool, **options: Any) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 100))
    y = X[:, :10] @ np.linspace(0.05, 0.5, 10) + rng.logistic(size=len(X))
    y = y > 0 if binary else y
    if interface == "fit":
        table = pd.DataFrame(X, copy=False).add_prefix("x").assign(y=y)
        fit = _timed(lambda: hsstan.fit("y ~ .", table, seed=1, **options), interface)
    else:
        fit = _timed(lambda: hsstan.fit_matrix(X, y, seed=1, **options), interface)
    print(f"{_peak_gigabytes() * 1e9 / X.nbytes:.2f} times the data; {fit.method}. {fit.diagnostics().verdict()}")


def tall_matrix() -> None:
    _tall("fit_matrix", binary=False)


def tall_table() -> None:
    _tall("fit", binary=False)


def tall_logit() -> None:
    _tall("fit_matrix", binary=True, chains=1, draws=50)


def _sweep_cost(n: int, p: int, per_column: int | None, *, binary: bool) -> str:
    from hsstan.design.matrix import matrix_design
    from hsstan.engines.gibbs.sampler import Gibbs
    from hsstan.models.options import Options
    from hsstan.models.records import specify
    from hsstan.models.standardised import standardise
    from hsstan.progress import ignore

    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) if per_column is None else _sparse_columns(rng, n, p, per_column * p)
    y = X[:, :10] @ np.linspace(1, 2, 10) + rng.logistic(size=n)
    model, rows = specify(matrix_design(X, y > 0 if binary else y, (), None, "error"), Options(), seed=0)
    tracemalloc.start()
    gibbs = Gibbs(standardise(model, rows())[0], lambda *_: None)
    state = gibbs.start(rng)
    for window in range(gibbs.windows):
        state = gibbs.adapt(state, window, rng, ignore)[0]
    state.spacing = state.joint_gap * math.ceil(200 / state.joint_gap)  # whole cycles, each with one joint draw
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    start = time.process_time()
    gibbs.advance(state, 1, rng, ignore)
    milliseconds = 1e3 * (time.process_time() - start) / state.spacing
    kind = f"{'logit' if binary else 'Gaussian'}, {'dense' if per_column is None else 'sparse'}"
    return f"| {kind} | {n:,} x {p:,} | {gibbs.kernel.__name__} | {milliseconds:.3g} | {peak / 1e6:,.1f} |"


def scaling() -> None:
    print("| data | rows x columns | joint draw | ms a sweep | MB |\n|---|---|---|---|---|")
    families = ((100, 2000, None, False), (2000, 50, None, False), (2000, 50, None, True), (5000, 20_000, 20, False))
    with threadpool_limits(1):
        _sweep_cost(50, 20, None, binary=False)  # loads the kernels
        for n, p, per_column, binary in families:
            for rows, columns in ((1, 1), (10, 1), (1, 10)):
                print(_sweep_cost(n * rows, p * columns, per_column and per_column * rows, binary=binary), flush=True)


JOBS = {job.__name__: job for job in (sparse_fit, sparse_lasso, tall_matrix, tall_table, tall_logit, scaling)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large", description=__doc__)
    parser.add_argument("--jobs", nargs="+", default=list(JOBS), choices=JOBS)
    for name in parser.parse_args().jobs:
        print(f"\n{name}", flush=True)
        process = multiprocessing.get_context("spawn").Process(target=JOBS[name])
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"{name} failed")
