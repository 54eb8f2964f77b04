"""What a fit's draws say of some rows: the density of each response, and its prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hsstan.arrays import Floats
from hsstan.convergence import PARETO_K_LIMIT
from hsstan.families import Family, Ordinal, Survival
from hsstan.results.record import Data, Record
from hsstan.results.rows import linear_predictors, rows_of


def _log_sum(logs: Floats) -> Floats:
    """Over the first axis. This is a hot path on tall data, and SciPy's logsumexp makes more passes."""
    top = np.nan_to_num(logs.max(axis=0), posinf=0, neginf=0)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(logs - top).sum(axis=0))


class Scores(NamedTuple):
    """The last axis is the row, but for any classes of ``prediction``. A density is that of one unit of weight."""

    log_density: Floats
    prediction: Floats

    def averaged(self, log_weights: Floats | None = None) -> "Scores":
        """Over the first axis, which is the draw. The weights of each row add up to 1."""
        count = len(self.log_density)
        if log_weights is None:
            return Scores(_log_sum(self.log_density) - np.log(count), self.prediction.mean(axis=0))
        prediction = np.einsum("dr,dr...->r...", np.exp(log_weights), self.prediction)
        return Scores(_log_sum(self.log_density + log_weights), prediction)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def mean_of(cls, tables: Sequence[Self]) -> Self:
        """By Rubin's rule. To average the densities instead would favour the imputations that saw the response."""
        return cls(*(np.mean(values, axis=0) for values in zip(*tables, strict=True)))


@dataclass(frozen=True)
class Scorer:
    """A survival model predicts the probability of an event by ``time``, which compares across folds."""

    family: Family
    time: float

    @classmethod
    def of(cls, record: Record) -> Self:
        family, y = record.model.family, record.y
        return cls(family, float(np.median(y[y[:, 1] == 1, 0])) if isinstance(family, Survival) else np.nan)

    def draws(self, record: Record, data: Data) -> Iterator[tuple[slice, Scores]]:
        """A block of rows at a time."""
        family, parameters = self.family, record.parameters
        outputs = len(family.classes) if isinstance(family, Ordinal) else 1
        for part, eta in linear_predictors(record, rows_of(data), record.model.seed, outputs):
            if isinstance(family, Survival):
                prediction = 1 - family.survival(np.array([self.time]), eta, parameters)[..., 0]
            else:
                prediction = family.mean(eta, parameters)
            yield part, Scores(family.log_likelihood(data.y[part], eta, parameters), prediction)

    def all_draws(self, record: Record, data: Data) -> Scores:
        parts = [scores for _, scores in self.draws(record, data)]
        return Scores(*(np.concatenate(values, axis=1) for values in zip(*parts, strict=True)))

    def held_out(self, record: Record, data: Data) -> Scores:
        """For rows that the fit has not seen."""
        return Scores.joined([scores.averaged() for _, scores in self.draws(record, data)])


def k_limit(draws: int) -> float:
    """The largest Pareto k that so many draws can be trusted with (Vehtari et al. 2024)."""
    return min(1 - 1 / float(np.log10(draws)), PARETO_K_LIMIT)
