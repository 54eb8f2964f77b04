"""Small simulated fits that make the engines compile what real ones will need."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import hsstan
from hsstan.families import Binomial, Family, Gaussian, Survival
from hsstan.priors import FunctionalHorseshoe, Prior

_ROWS = 36


class SmallFit(NamedTuple):
    purpose: str
    formula: str
    data: pd.DataFrame
    options: dict[str, Any]


def small_fits(
    families: Sequence[Family], priors: Sequence[Prior], *, groups: bool, threaded: bool, series: bool
) -> Iterator[SmallFit]:
    # FunctionalHorseshoe is sampled in NumPy, with nothing to compile.
    for family, prior in itertools.product(families, [own for own in priors if type(own) is not FunctionalHorseshoe]):
        name, options = f"{family.likelihood}, {prior.name}", {"family": family, "prior": prior, "method": "nuts"}
        left = "Trials(y, four)" if isinstance(family, Binomial) else "y"
        left = "Surv(y, one)" if isinstance(family, Survival) else left
        for label, terms in [("", "a + b"), (", group effects", "a + b + (1 | g)")][: 1 + groups]:
            formula, data = f"{left} ~ {terms}", _study(family)
            yield SmallFit(name + label, formula, data, options)
            if threaded:
                # Tall Gaussian data have no rows left to sum, and weights rule out the fused program.
                plain = isinstance(family, Gaussian) and not label
                for kind, weights in (("threads", None), ("threads and weights", "weight")):
                    more = {"threads": 2, "weights": weights}
                    yield SmallFit(f"{name}{label}, {kind}", formula, data.head(3) if plain else data, options | more)
        if isinstance(family, Gaussian):
            yield SmallFit(f"{name}, collinear columns", "y ~ .", _spectra(), options)
    yield SmallFit("the Gibbs sampler", "y ~ a + b", _study(Gaussian()), {"method": "gibbs"})
    if series:
        yield SmallFit("the time series sampler", "y ~ tv(1 + a) + b", _study(Gaussian()), {"time": "day"})


def run(fit: SmallFit) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hsstan.ConvergenceWarning)
        warnings.simplefilter("ignore", hsstan.DataWarning)
        hsstan.fit(fit.formula, fit.data, chains=1, draws=20, seed=1, progress=False, **fit.options)


def _study(family: Family) -> pd.DataFrame:
    """Its response of 1, 2 and 3 suits every family that is not binary or continuous."""
    rng, rows = np.random.default_rng(1), np.arange(_ROWS)
    a, b, noise = rng.normal(size=(3, _ROWS))
    y = rows % 2 if family.name == "bernoulli" else noise if family.has_sigma else 1 + rows % 3
    return pd.DataFrame({"y": y, "a": a, "b": b, "g": rows // 9, "day": rows, "one": 1, "four": 4, "weight": 0.9})


def _spectra() -> pd.DataFrame:
    """Columns so alike that the engine chooses its second Gaussian program."""
    rng = np.random.default_rng(1)
    factors = rng.normal(size=(_ROWS, 8))
    X = factors @ rng.normal(size=(8, 24)) + 1e-3 * rng.normal(size=(_ROWS, 24))
    return pd.DataFrame(X).add_prefix("x").assign(y=factors.sum(axis=1) + 1e-2 * rng.normal(size=_ROWS))
