"""The graphical horseshoe: its losses and speed beside the published ones, and a graph of 452 stocks."""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.covariance import GraphicalLassoCV
from threadpoolctl import threadpool_limits

import hsstan
from benchmarks.published_sweep import published_sweeps
from benchmarks.report import markdown
from hsstan.mixing import measure_mixing

P, N = 100, 50
UPPER = np.triu_indices(P, 1)


def random_graph(rng: np.random.Generator) -> np.ndarray:
    while True:
        chosen, precision = rng.choice(len(UPPER[0]), rng.binomial(len(UPPER[0]), 0.01), replace=False), np.eye(P)
        i, j, values = UPPER[0][chosen], UPPER[1][chosen], -rng.uniform(0.2, 1, len(chosen))
        precision[i, j] = precision[j, i] = values
        # The first test is implied by the second, and spares most of its cost.
        if np.bincount(np.append(i, j), np.tile(values**2, 2)).max() < 1 and np.linalg.eigvalsh(precision)[0] >= 0.01:
            return precision


def _ten_groups(pairs: list[tuple[int, int]], value: float) -> Callable[[np.random.Generator], np.ndarray]:
    group, (i, j) = np.eye(10), np.transpose(pairs)
    group[i, j] = group[j, i] = value
    return lambda _: np.kron(np.eye(10), group)


DESIGNS = {
    "random": random_graph,
    "hubs": _ten_groups([(0, other) for other in range(1, 10)], 0.25),
    "cliques, -0.45": _ten_groups([(0, 1), (0, 2), (1, 2)], -0.45),
    "cliques, 0.75": _ten_groups([(0, 1), (0, 2), (1, 2)], 0.75),
}


def simulate(design: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    precision = DESIGNS[design](rng := np.random.default_rng(seed))
    return precision, rng.multivariate_normal(np.zeros(P), np.linalg.inv(precision), N)


def _ours(Y: np.ndarray, **options: object) -> tuple[np.ndarray, np.ndarray]:
    graph = hsstan.graphical(Y, chains=1, draws=500, seed=1, progress=False, **options)
    edges = graph.edges if graph.method == "projection" else graph.edges_at(0.5)  # the published rule
    return graph.precision.to_numpy(), np.isin(np.arange(P * P), _positions(edges)).reshape(P, P)[UPPER]


def _positions(edges: pd.DataFrame) -> np.ndarray:
    return edges["source"].str[1:].astype(int) * P + edges["target"].str[1:].astype(int)


def _lasso_cv(Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    precision = GraphicalLassoCV(cv=5).fit(Y).precision_
    return precision, precision[UPPER] != 0


METHODS = {
    "horseshoe, as published": lambda Y: _ours(Y, standardize=False),
    "GraphicalLassoCV": _lasso_cv,
    "horseshoe, default": _ours,
    "Bayesian lasso": lambda Y: _ours(Y, prior=hsstan.Lasso(rate=0.1), standardize=False),
    "projection": lambda Y: _ours(Y, method="projection", cores=1),
}


def losses(design: str, method: str, count: int) -> dict[str, object]:
    rows = []
    for truth, Y in (simulate(design, seed) for seed in range(count)):
        try:
            (found, edges), real = METHODS[method](Y), truth[UPPER] != 0
        except FloatingPointError:  # scikit-learn's solver gives up on some sets, which are then not counted
            continue
        ratio = found @ np.linalg.inv(truth)
        stein = np.trace(ratio) - np.linalg.slogdet(ratio)[1] - P
        rows.append([stein, np.linalg.norm(found - truth), edges[real].mean(), edges[~real].mean()])
    stein, *others = np.transpose(rows)
    figures = dict(zip(("Frobenius", "TPR", "FPR"), (f"{own.mean():.3g}" for own in others), strict=True))
    return {
        "Graph": design,
        "Method": method,
        "Sets": len(rows),
        "Stein": f"{stein.mean():.2f} ({stein.std():.2f})",
    } | figures


def accuracy(_: Path) -> None:
    counts = dict(zip(METHODS, (50, 50, 20, 10, 1), strict=True))
    cases = [("random", *own) for own in counts.items()]
    cases += [(design, method, 10) for design in list(DESIGNS)[1:] for method in list(METHODS)[:2]]
    for case in cases:
        print(*losses(*case).values(), sep=" | ", flush=True)


def speed(_: Path) -> None:
    """Each is timed with its warm-up, and hsstan with its checks of convergence too."""
    Y, rows = simulate("random", 100)[1], []
    hsstan.graphical(Y[:, :3], draws=10, progress=False)  # compiles
    start = time.process_time()
    drawn = hsstan.graphical(Y, standardize=False, seed=1, cores=1, progress=False)._record.posterior
    runs = {"hsstan": (time.process_time() - start, drawn["beta"], np.log(drawn["tau"]))}
    start = time.process_time()
    entries, tau = (x[None, 500:] for x in published_sweeps(np.random.default_rng(1), Y - Y.mean(axis=0), 5500))
    runs["The published sweep in NumPy"] = time.process_time() - start, entries, np.log(tau)
    for name, (seconds, entries, log_tau) in runs.items():
        ess, of_tau = (measure_mixing(x).ess_bulk / seconds for x in (entries, log_tau[..., None]))
        figures = {"log tau": of_tau[0], "Worst entry": ess.min(), "Median entry": np.median(ess), "CPU s": seconds}
        rows.append({"Sampler": name} | {key: f"{value:.3g}" for key, value in figures.items()})
    print(markdown(pd.DataFrame(rows)))
    means = [entries.mean(axis=(0, 1)) for _, entries, _ in runs.values()]
    print(f"Their means differ by at most {np.abs(np.subtract(*means)).max():.3f}, of up to {np.abs(means).max():.2f}.")


def stocks(data: Path) -> None:
    """The prices are not adjusted for splits, so the returns are clipped."""
    returns = np.log(pd.read_csv(data / "sp500_prices.csv.gz")).diff().dropna().clip(-0.2, 0.2)
    print(hsstan.graphical(returns, seed=1, cores=2))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{time.process_time():,.0f} CPU seconds, {peak:.2f} GB")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (accuracy, speed, stocks)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.graphs", description=__doc__)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("--data", type=Path, default=Path.cwd(), help="the folder of sp500_prices.csv.gz")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        parts[arguments.part](arguments.data)
