"""The data sets of the benchmark. In every table the response is the first column."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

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


def _outcome(family: str) -> pd.DataFrame:
    """400 rows and 40 columns that correlate at 0.3, with four real effects."""
    rng, n = np.random.default_rng(0), 400
    X = 0.7**0.5 * rng.normal(size=(n, 40)) + 0.3**0.5 * rng.normal(size=(n, 1))
    eta, total = X[:, :4] @ [0.8, -0.6, 0.4, -0.3], rng.integers(1, 20, n)
    responses = {
        "student_t": {"y": eta + rng.standard_t(3, n)},
        "quantile": {"y": eta + rng.gamma(2, 1, n)},
        "logit": {"y": 1 * (2 * eta + rng.logistic(size=n) > 0)},
        "probit": {"y": 1 * (eta + rng.normal(size=n) > 0)},
        "binomial": {"y": rng.binomial(total, 1 / (1 + np.exp(-eta))), "total": total},
        "poisson": {"y": rng.poisson(np.exp(1 + eta))},
        "gamma": {"y": rng.gamma(2, np.exp(eta) / 2)},
    }
    return pd.concat([pd.DataFrame(responses[family]), pd.DataFrame(X).add_prefix("x")], axis=1)


class Model(NamedTuple):
    """How a table is fitted. Survival and binomial responses are its first two columns."""

    family: str
    exposure: str | None = None
    group: str | None = None


_SIMULATED_FAMILIES = ("student_t", "quantile", "logit", "probit", "binomial", "poisson", "gamma")
MODELS = {f"{family}_400x40": Model(family) for family in _SIMULATED_FAMILIES} | {
    "roaches": Model("negative_binomial", exposure="exposure2"),
    "veteran": Model("weibull"),
    "breast_cancer_survival": Model("cox"),
    "sleepstudy": Model("gaussian", group="Subject"),
    "glass": Model("categorical"),
    "winequality_red": Model("ordinal"),
}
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
SIMULATED |= {f"{family}_400x40": functools.partial(_outcome, family) for family in _SIMULATED_FAMILIES}


class Suite(NamedTuple):
    cases: tuple[str, ...]
    engines: tuple[str, ...]


SUITES = {
    "general": Suite(
        ("diabetes64", "eyedata", "tecator", "sonar", "communities_crime", "strong", "tall_logit"),
        ("hsstan", "textbook", "nutpie", "numpyro"),
    ),
    "wide": Suite(("riboflavin", "ovarian", "leukemia"), ("hsstan", "nutpie", "johndrow")),
    "families": Suite(tuple(MODELS), ("hsstan", "nutpie", "brms")),
    "crossover": Suite(tuple(_GRID), ("hsstan_nuts", "hsstan_gibbs")),
}


def load_table(name: str, folder: Path) -> pd.DataFrame | None:
    """The named table, or None when neither the package nor ``folder`` has it."""
    if name in SIMULATED:
        return SIMULATED[name]()
    files = [*folder.glob(f"{name}.csv*"), *BUNDLED.glob(f"{name}.csv*")]
    return pd.read_csv(files[0]) if files else None
