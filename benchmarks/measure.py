"""Time one engine on one case. Each pair gets a process and a CPU of its own."""

import json
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks.cases import MODELS, load_table
from benchmarks.engines import ENGINES, Sample
from benchmarks.standardised import standardise

_PROCESSES = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)


def cpu_seconds() -> float:
    return sum(usage.ru_utime + usage.ru_stime for usage in map(resource.getrusage, _PROCESSES))


def _quality(sample: Sample) -> dict[str, float]:
    """ArviZ judges every engine, hsstan included."""
    import arviz as az

    quantities = [*np.moveaxis(sample.beta, -1, 0), sample.tau]
    means = sample.beta.mean(axis=(0, 1))
    return {
        "ess": min(float(az.ess(draws, method="bulk")) for draws in quantities),
        "r_hat": max(float(az.rhat(draws)) for draws in quantities),
        "divergences": sample.divergences,
        "largest": float(np.abs(means).max()),
    }


def measure(case: str, engine: str, seeds: list[int], data: Path, log: Path) -> None:
    """Append one line of JSON to ``log`` for each seed."""
    table = load_table(case, data)
    assert table is not None
    sampler = ENGINES[engine](standardise(table, MODELS.get(case)))
    for seed in seeds:
        cpu, wall = cpu_seconds(), time.perf_counter()
        sample = sampler(seed)
        cost = {"cpu": cpu_seconds() - cpu, "wall": time.perf_counter() - wall}
        megabytes = max(usage.ru_maxrss for usage in map(resource.getrusage, _PROCESSES)) / 1024
        row = {"case": case, "engine": engine, "seed": seed, **cost, "megabytes": megabytes, **_quality(sample)}
        with log.open("a") as lines:
            lines.write(json.dumps(row) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    case, engine, data, log, *seeds = sys.argv[1:]
    measure(case, engine, [int(seed) for seed in seeds], Path(data), Path(log))
