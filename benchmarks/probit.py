"""Probit regression on a device, with the nearly separable design of Terenin, Dong and Draper (2019).

python -m benchmarks.probit [rows] [columns] [draws a chain] [device]
"""

import resource
import sys
import time
import warnings
from typing import Any
from unittest import mock

import numpy as np

import hsstan
from hsstan.engines.device.sampler import Probit

EFFECTS, CHAINS = np.array([1.3, 4, -1, 1.6, 5, -2]), 2


def measure(n: int = 1_000_000, p: int = 1000, draws: int = 400, device: str = "cpu") -> None:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p), np.float32)
    y = X[:, : len(EFFECTS)] @ EFFECTS + rng.standard_normal(n) > 0
    advance, rounds = Probit.advance, []

    def timed(sampler: Probit, state: Any, *arguments: Any) -> Any:
        start, (later, found) = time.perf_counter(), advance(sampler, state, *arguments)
        rounds.append((time.perf_counter() - start, later.sweeps - state.sweeps))
        return later, found

    start, family = time.perf_counter(), hsstan.Bernoulli(link="probit")
    with mock.patch.object(Probit, "advance", timed):
        fit = hsstan.fit_matrix(X, y, family=family, device=device, chains=CHAINS, cores=1, draws=draws, seed=1)
    whole, (sampling, sweeps), summary = time.perf_counter() - start, np.sum(rounds, axis=0), fit.summary()
    print(fit, fit.diagnostics(), sep="\n")
    print(f"{whole:.0f} s in all, of which {sampling:.0f} s sampling at {sweeps / sampling:.2f} sweeps a second")
    for name, ess in {
        "coefficients and scales, least": fit.diagnostics().ess_bulk,
        "real effects, least": summary.ess_bulk[[f"x{j}" for j in range(len(EFFECTS))]].min(),
        "coefficients, median": summary.ess_bulk.median(),
    }.items():
        print(f"Bulk ESS of {name}: {ess:.0f}; a second, {ess / sampling:.2f} of sampling and {ess / whole:.2f} in all")
    print(f"Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    warnings.simplefilter("ignore", hsstan.ConvergenceWarning)  # the printed fit says so
    measure(*map(int, sys.argv[1:4]), *sys.argv[4:])
