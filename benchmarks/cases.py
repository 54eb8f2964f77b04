"""The data sets of the benchmark. In every table the response is the first column."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

BUNDLED = Path(__file__).parent.parent / "data"


def _ten_effects(n: int, p: int, *, binary: bool, shared: float = 0.0, base: float = 0.0) -> pd.DataFrame:
    """``shared`` is the correlation within each group of ten columns, and ``base`` the log odds at their means."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    if shared:
        X = (1 - shared) ** 0.5 * X + shared**0.5 * np.tile(rng.normal(size=(n, p // 10)), 10)
    signal = X[:, :10] @ (np.linspace(0.5, 2, 10) * np.resize([1, -1], 10))
    table = pd.DataFrame(X).add_prefix("x")
    table.insert(0, "y", (base + signal / 2 + rng.logistic(size=n) > 0) * 1 if binary else signal + rng.normal(size=n))
    return table


_GRID = {
    f"{'logit' if binary else 'gaussian'}_{n}x{p}": functools.partial(_ten_effects, n, p, binary=binary, shared=0.5)
    for binary in (False, True)
    for n in (100, 1000)
    for p in (30, 100, 300, 1000)
    if p < 1000 or not binary
} | {
    name: functools.partial(_ten_effects, 10_000, 30, binary=True, shared=0.5, base=base)
    for name, base in (("logit_10000x30", 0), ("rare_10000x30", -7))
}
SIMULATED: dict[str, Callable[[], pd.DataFrame]] = _GRID | {
    "strong": lambda: _ten_effects(200, 1000, binary=False),
    "logit_100x1000": lambda: _ten_effects(100, 1000, binary=True, shared=0.5),
    "tall_logit": lambda: _ten_effects(5000, 100, binary=True),
}


class Suite(NamedTuple):
    cases: tuple[str, ...]
    engines: tuple[str, ...]


SUITES = {
    "general": Suite(
        ("diabetes64", "eyedata", "tecator", "sonar", "communities_crime", "strong", "tall_logit"),
        ("hsstan", "textbook", "nutpie", "numpyro"),
    ),
    "wide": Suite(("riboflavin", "ovarian", "leukemia"), ("hsstan", "nutpie", "johndrow")),
    "crossover": Suite(tuple(_GRID), ("hsstan_nuts", "hsstan_gibbs")),
}


def load_table(name: str, folder: Path) -> pd.DataFrame | None:
    """The named table, or None when neither the package nor ``folder`` has it."""
    if name in SIMULATED:
        return SIMULATED[name]()
    files = [*folder.glob(f"{name}.csv*"), *BUNDLED.glob(f"{name}.csv*")]
    return pd.read_csv(files[0]) if files else None


@dataclass(frozen=True)
class Standardised:
    """hsstan's default model, restated for the peers without using hsstan."""

    X: NDArray[np.float64]
    y: NDArray[np.float64]
    binary: bool
    intercept_location: float
    global_scale: float
    x_scale: NDArray[np.float64]
    y_scale: float


def standardise(table: pd.DataFrame) -> Standardised:
    X, response = table.iloc[:, 1:].to_numpy(float), table.iloc[:, 0]
    n, p = X.shape
    x_scale = np.array([np.ptp(x) / 2 if len(set(x)) == 2 else x.std(ddof=1) for x in X.T])
    binary = response.nunique() == 2
    if binary:
        y = (response == response.max()).to_numpy(float)
        y_scale, location, pseudo_sd = 1.0, np.log(y.mean() / (1 - y.mean())), 1 / y.std()
    else:
        y = response.to_numpy(float)
        y_scale, location, pseudo_sd = y.std(ddof=1), 0.0, 1.0
        y = (y - y.mean()) / y_scale
    nonzero = min(p / 2, n / 10)
    global_scale = nonzero / (p - nonzero) * pseudo_sd / n**0.5
    return Standardised((X - X.mean(0)) / x_scale, y, binary, float(location), float(global_scale), x_scale, y_scale)
