"""What ``normal_means`` and ``sparse_counts`` find, as plain values, and the tables made from that."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints
from hsstan.errors import check_level
from hsstan.labels import shortened
from hsstan.priors import Prior
from hsstan.quadrature.hierarchies import GaussHypergeometric, GlobalLocal, Hierarchy
from hsstan.quadrature.local import Integrator
from hsstan.quadrature.observations import Normal, Observation, Poisson
from hsstan.quadrature.posterior import Moments, Rows
from hsstan.quadrature.shared import Grid
from hsstan.results.summary import COLUMNS
from hsstan.results.text import Account

_SHOWN, _LEVEL = 10, 0.9


@dataclass(frozen=True, kw_only=True)
class ManyMeansModel(ABC):
    kind: ClassVar[str]  # of the saved file
    scale_name: ClassVar[str]

    treatment: str  # how the shared hyperparameters were found, in words
    seed: int

    @property
    @abstractmethod
    def parts(self) -> tuple[Observation, Hierarchy]: ...

    @property
    @abstractmethod
    def hyperparameters(self) -> list[str]:
        """In the order of the grid's axes."""

    @abstractmethod
    def standardised(self, y: Floats, scale: Floats) -> tuple[Floats, Floats]:
        """The observations that the quadrature sees, and what turns its means into the user's."""

    @abstractmethod
    def describe(self) -> tuple[str, str]:
        """The likelihood and the prior."""

    def observed_name(self, scale: Floats) -> str:
        """Of the estimate with no shrinkage."""
        return "y"

    def rows(self, y: Floats, scale: Floats) -> Rows:
        (observation, hierarchy), (x, units) = self.parts, self.standardised(y, scale)
        s = (np.log(units) - np.log(self.standardised(y[:1], np.median(scale, keepdims=True))[1])) / observation.power
        return Rows(Integrator(observation, hierarchy, s.min() - observation.depth), x, s)


@dataclass(frozen=True, kw_only=True)
class MeansModel(ManyMeansModel):
    kind, scale_name = "means", "sd"

    prior: Prior
    global_scale: float

    @property
    def parts(self) -> tuple[Observation, Hierarchy]:
        return Normal(), GlobalLocal(self.prior)

    @property
    def hyperparameters(self) -> list[str]:
        return ["tau", "slab"] if self.prior.slab else ["tau"]

    def standardised(self, y: Floats, scale: Floats) -> tuple[Floats, Floats]:
        return y / scale, scale

    def describe(self) -> tuple[str, str]:
        return "y ~ normal(mean, sd)", self.prior.describe(f"{self.global_scale:.3g}")


@dataclass(frozen=True, kw_only=True)
class CountsModel(ManyMeansModel):
    kind, scale_name = "counts", "exposure"

    alpha: float

    @property
    def parts(self) -> tuple[Observation, Hierarchy]:
        return Poisson(self.alpha), GaussHypergeometric()

    @property
    def hyperparameters(self) -> list[str]:
        return ["tau", "gamma"]

    def standardised(self, y: Floats, scale: Floats) -> tuple[Floats, Floats]:
        return y, 1 / scale

    def observed_name(self, scale: Floats) -> str:
        return "y / exposure" if (scale != 1).any() else "y"

    def describe(self) -> tuple[str, str]:
        return "y ~ Poisson(exposure x mean)", f"Gauss hypergeometric, alpha {self.alpha:g}"


@dataclass(frozen=True)
class MeansRecord:
    """The grid is all that a fit finds. The rows' posteriors follow from it when they are asked for."""

    model: ManyMeansModel
    y: Floats
    scale: Floats  # each row's sd or exposure
    index: pd.Index | None
    grid: Grid

    @cached_property
    def rows(self) -> Rows:
        return self.model.rows(self.y, self.scale)

    @cached_property
    def units(self) -> Floats:
        return self.model.standardised(self.y, self.scale)[1]

    @property
    def labels(self) -> pd.Index:
        return pd.RangeIndex(len(self.y)) if self.index is None else self.index

    @cached_property
    def moments(self) -> Moments:
        mean, sd, shrinkage = self.rows.moments(self.grid)
        return Moments(mean * self.units, sd * self.units, shrinkage)

    @cached_property
    def signals(self) -> np.ndarray:
        """A precise row is little shrunk whatever its value, so it must also pass as a row of the median precision."""
        found = self.moments.shrinkage < 0.5
        if found.any() and np.ptp(self.rows.s):
            typical = replace(self.rows.take(np.flatnonzero(found)), s=np.full(found.sum(), np.median(self.rows.s)))
            found[found.copy()] = typical.moments(self.grid).shrinkage < 0.5
        return found

    @property
    def log_evidence(self) -> float:
        return self.grid.log_integral() + self.rows.integrator.observation.log_constant(self.rows.x, np.log(self.units))

    def table(self, level: float, chosen: Ints | slice = slice(None)) -> pd.DataFrame:
        check_level(level)
        mean, sd, shrinkage = (values[chosen] for values in self.moments)
        lower, upper = self.rows.take(chosen).interval(self.grid, level).T * self.units[chosen]
        columns = dict(zip(COLUMNS, (mean, sd, lower, upper), strict=True))
        return pd.DataFrame(columns | {"shrinkage": shrinkage, "signal": self.signals[chosen]}, self.labels[chosen])

    def parameter_table(self, level: float) -> pd.DataFrame:
        check_level(level)
        names = self.model.hyperparameters
        return pd.DataFrame([self.grid.describe(axis, level) for axis in range(len(names))], names, COLUMNS)


def account(record: MeansRecord) -> Account:
    count, signals = len(record.y), record.signals.sum()
    largest = np.argsort(-np.abs(record.moments.mean), kind="stable")[:_SHOWN]
    table = record.table(_LEVEL, largest).drop(columns="signal").round({"shrinkage": 2})
    table.insert(0, "y", record.y[largest])
    heading = f"The {_SHOWN} largest of {count:,} means" if count > _SHOWN else "Means, largest first"
    table.index = pd.Index(
        [shortened(", ".join(map(str, own)) if isinstance(own, tuple) else str(own)) for own in table.index]
    )
    remark = f"{signals:,} of {count:,} are signals: their values hold their shrinkage below 1/2."
    return Account([*_facts(record)], [(f"{heading}, with {_LEVEL:.0%} intervals:", table)], [remark])


def _facts(record: MeansRecord) -> Iterator[tuple[str, str]]:
    (likelihood, prior), scale = record.model.describe(), record.scale
    spread = f"from {scale.min():.3g} to {scale.max():.3g}, median " * bool(np.ptp(scale))
    yield "Model", f"{likelihood}, by quadrature"
    yield "Data", f"{len(scale):,} rows; {record.model.scale_name} {spread}{np.median(scale):.3g}"
    yield "Prior", prior
    found = [
        f"{name} {mean:.3g}" + f" ({lower:.3g} to {upper:.3g})" * (sd > 0)
        for name, (mean, sd, lower, upper) in zip(
            record.model.hyperparameters, record.parameter_table(_LEVEL).to_numpy().tolist(), strict=True
        )
    ]
    yield "Shared", f"{', '.join(found)}; {record.model.treatment}"
