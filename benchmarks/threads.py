"""Wall time of one chain on tall data, unthreaded and with threads. Run it with nothing else on the machine."""

import argparse
import time
import warnings

import numpy as np

import hsstan


def _seconds(X: np.ndarray, y: np.ndarray, family: str, **options: int | None) -> tuple[float, hsstan.Fit]:
    start = time.perf_counter()
    fit = hsstan.fit_matrix(X, y, family=family, chains=1, seed=1, progress=False, **options)
    return time.perf_counter() - start, fit


def main(n: int, p: int, threads: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    eta = X[:, :10] @ np.linspace(-0.3, 0.3, 10)
    print(f"| family | unthreaded, s | {threads} threads, s | steps a draw | speed-up |\n" + "|---" * 5 + "|")
    for family, y in (("bernoulli", rng.logistic(eta) > 0), ("poisson", rng.poisson(np.exp(eta)))):
        for count in (1, threads):
            _seconds(X[:500], y[:500], family, threads=count, draws=10)  # compiles
        # The two programs round differently, so left to converge they might stop after different numbers of draws.
        (serial, first), (threaded, second) = (
            _seconds(X, y, family, threads=count, draws=1000) for count in (1, threads)
        )
        steps = " and ".join(f"{float(fit.idata.sample_stats['n_steps'].mean()):.1f}" for fit in (first, second))
        print(f"| {family} | {serial:.0f} | {threaded:.0f} | {steps} | {serial / threaded:.2f} |", flush=True)
        again = _seconds(X, y, family, threads=threads, draws=10)[1]
        if not np.array_equal(again.idata.posterior["beta"], second.idata.posterior["beta"][:, :10]):
            raise SystemExit("The seed did not reproduce the threaded fit.")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(prog="python -m benchmarks.threads", description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    main(arguments.rows, arguments.columns, arguments.threads)
