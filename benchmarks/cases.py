"""The data sets of the benchmark. In every table the response is the first column."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

BUNDLED = Path(__file__).parent.parent / "data"


def _ten_effects(n: int, p: int, *, binary: bool) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    signal = X[:, :10] @ (np.linspace(0.5, 2, 10) * np.resize([1, -1], 10))
    table = pd.DataFrame(X).add_prefix("x")
    table.insert(0, "y", (signal / 2 + rng.logistic(size=n) > 0) * 1 if binary else signal + rng.normal(size=n))
    return table


SIMULATED: dict[str, Callable[[], pd.DataFrame]] = {
    "strong": lambda: _ten_effects(200, 1000, binary=False),
    "tall_logit": lambda: _ten_effects(5000, 100, binary=True),
}
DEFAULT_CASES = ("diabetes64", "eyedata", "tecator", "sonar", "communities_crime", "strong", "tall_logit")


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
