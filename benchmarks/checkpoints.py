"""What ``run_dir=`` adds to runs of about a minute. Run it with nothing else on the machine."""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import hsstan
from hsstan.engines.journal import Journal
from hsstan.models.run_folder import RunFolder

# The family, rows, columns and draws a chain.
CASES = {"NUTS": ("bernoulli", 2000, 200, 12_000), "Gibbs": ("gaussian", 100, 4000, 7000)}


def _timed(owner: type, name: str, spent: list[float]) -> None:
    original: Callable[..., Any] = getattr(owner, name)

    def timed(*arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        found = original(*arguments, **options)
        spent.append(time.perf_counter() - start)
        return found

    setattr(owner, name, timed)


def main(pairs: int, where: Path) -> None:
    """Whole runs vary by more than the cost, so the writing is also timed alone."""
    by_chains: list[float] = []
    by_caller: list[float] = []
    _timed(Journal, "write", by_chains)
    for owner, name in ((Journal, "note"), (RunFolder, "_start"), (RunFolder, "finish")):
        _timed(owner, name, by_caller)
    print("| Sampler | Data | Without, s | With, s | Writing, s | Share | Folder, MB |\n" + "|---" * 7 + "|")
    for name, (family, n, p, draws) in CASES.items():
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n, p))
        y = X[:, :5].sum(axis=1) + rng.logistic(size=n)
        options = {"X": X, "y": y > 0 if family == "bernoulli" else y, "seed": 1, "cores": 2, "progress": False}
        hsstan.fit_matrix(**options, draws=10, chains=1)  # compiles
        seconds = []
        for _ in range(pairs):
            with tempfile.TemporaryDirectory(dir=where) as folder:
                for run_dir in (None, folder):
                    by_chains.clear(), by_caller.clear()
                    start = time.perf_counter()
                    hsstan.fit_matrix(**options, draws=draws, run_dir=run_dir)
                    seconds.append(time.perf_counter() - start)
                seconds.append(sum(by_chains) / 2 + sum(by_caller))
                size = sum(path.stat().st_size for path in Path(folder).rglob("*"))
        plain, kept, writing = np.median(np.reshape(seconds, (-1, 3)), axis=0)
        figures = f"{plain:.1f} | {kept:.1f} | {writing:.2f} | {writing / plain:.1%} | {size / 1e6:,.0f}"
        print(f"| {name} | {family}, {n:,} x {p:,} | {figures} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(prog="python -m benchmarks.checkpoints", description=__doc__)
    parser.add_argument("--pairs", type=int, default=1)
    parser.add_argument("--folder", type=Path, default=Path.cwd(), help="on the disk to be measured")
    arguments = parser.parse_args()
    main(arguments.pairs, arguments.folder)
