"""Measure the smallest bulk ESS per CPU second of hsstan and its peers, and print the tables (Linux only)."""

import argparse
import itertools
import os
import queue
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

from benchmarks.cases import BUNDLED, SUITES, load_table
from benchmarks.engines import ENGINES
from benchmarks.report import report


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--suite", default="general", choices=SUITES, help="sets the default cases and engines")
    parser.add_argument("--cases", nargs="+", help="simulated cases, or names of CSV files")
    parser.add_argument("--engines", nargs="+", choices=ENGINES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--data", type=Path, default=BUNDLED, help="folder of CSV files that are not bundled")
    parser.add_argument("--log", type=Path, help="keeps each run as JSON; runs already in it are not repeated")
    options = parser.parse_args()
    suite = SUITES[options.suite]
    options.cases, options.engines = options.cases or suite.cases, options.engines or suite.engines
    return options


def _read(log: Path) -> pd.DataFrame:
    keys = ["case", "engine", "seed"]
    runs = pd.read_json(log, lines=True) if log.exists() and log.stat().st_size else pd.DataFrame(columns=keys)
    return runs.set_index(keys)


def main(options: argparse.Namespace, log: Path) -> None:
    cases = [case for case in options.cases if load_table(case, options.data) is not None]
    for case in sorted(set(options.cases) - set(cases)):
        print(f"Skipping {case}: it is not bundled. Pass --data with a folder that has {case}.csv.", file=sys.stderr)
    seeds, done = range(1, options.seeds + 1), _read(log).index
    idle: queue.Queue[int] = queue.Queue()
    for cpu in os.sched_getaffinity(0):
        idle.put(cpu)

    def run(case: str, engine: str) -> None:
        missing = [str(seed) for seed in seeds if (case, engine, seed) not in done]
        if not missing:
            return
        cpu = idle.get()
        try:
            print(f"{case}: {engine}", file=sys.stderr)
            measure = [sys.executable, "-m", "benchmarks.measure", case, engine, options.data, log, *missing]
            subprocess.run(["taskset", "--cpu-list", str(cpu), *measure], check=True)
        finally:
            idle.put(cpu)

    with ThreadPoolExecutor(idle.qsize()) as pool:
        list(pool.map(lambda pair: run(*pair), itertools.product(cases, options.engines)))
    print(report(_read(log).loc[list(itertools.product(cases, options.engines, seeds))].reset_index()))


if __name__ == "__main__":
    arguments = _arguments()
    with tempfile.TemporaryDirectory() as folder:
        main(arguments, arguments.log or Path(folder, "runs.jsonl"))
