"""``multitask``: how its time grows with the number of features."""

import time
from collections.abc import Iterator
from unittest import mock

import numpy as np
import pandas as pd

import hsstan
from benchmarks.report import markdown
from hsstan.engines.multitask.propagation import Propagation


def growth(count: int = 10, n: int = 100) -> Iterator[dict[str, object]]:
    """Each task has one of two blocks of five features."""
    for p in (100, 100, 300, 1000, 3000, 10_000):  # the first loads the kernels
        rng = np.random.default_rng(p)
        truth = rng.uniform(-1, 1, (count, p)) * (np.arange(p) // 5 == np.arange(count)[:, None] % 2)
        X = rng.normal(size=(count, n, p))
        tasks = list(zip(X, np.matvec(X, truth) + rng.normal(0, 0.5, (count, n)), strict=True))
        with mock.patch.object(Propagation, "step", autospec=True, side_effect=Propagation.step) as step:
            start = time.process_time()
            fit = hsstan.multitask(tasks, rank=5, seed=1, progress=False)
            seconds = time.process_time() - start
        passes = sum(len(call.args[1]) if call.args[1:] else count for call in step.call_args_list) / count
        yield {
            "features": p,
            "CPU seconds": round(seconds, 1),
            "iterations": round(passes),
            "microseconds for each iteration, task and feature": round(1e6 * seconds / (passes * count * p), 1),
            "converged": fit.converged,
        }


if __name__ == "__main__":
    print(markdown(pd.DataFrame(growth())[1:]))
