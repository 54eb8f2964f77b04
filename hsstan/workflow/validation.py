"""How well a model predicts rows that it was not fitted to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from hsstan.arrays import Bools, Floats, Ints
from hsstan.errors import InputError
from hsstan.families import Categorical, Family, Ordinal
from hsstan.results.record import Record
from hsstan.workflow.folds import Held, unit_weights
from hsstan.workflow.metrics import measure
from hsstan.workflow.scores import Scorer, Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METHODS = ("psis", "integrated", "refit", "block", "unreliable")
PSIS, INTEGRATED, REFIT, BLOCK, UNRELIABLE = range(len(METHODS))
_ACCOUNTS = (
    "by importance sampling",
    "with the coefficients integrated out",
    "by refitting",
    "by refitting, with a few other rows left out too",
    "UNRELIABLE, since importance sampling failed",
)


@dataclass(frozen=True)
class Outcome:
    """The responses that can be scored: those that no table imputed."""

    name: str
    family: Family
    time: float  # of a survival model's predictions
    # These three cover every fitted row, and the rest only those that were observed.
    observed: Bools
    units: Floats  # the weight of one observation
    fitted: pd.Index
    y: Floats
    weights: Floats
    index: pd.Index

    @classmethod
    def of(cls, record: Record) -> Self:
        y, name = record.y.reshape(len(record.y), -1), record.model.response
        same = np.all([(table.y.reshape(y.shape) == y).all(axis=1) for table in record.parts], axis=0)
        # A response with few values is often imputed alike in every table, and would then pass for an observed one.
        if not same.all() and (same.mean() < 0.5 or len(np.unique(y, axis=0)) < len(y) / 2):
            raise InputError(
                f"The response {name!r} differs between the tables in {(~same).sum():,} rows, and it cannot be told "
                "which rows were observed. After imputing, drop from every table the rows whose response was missing."
            )
        rows = record.y[same], record.weights[same], record.index[same]
        return cls(name, record.model.family, Scorer.of(record).time, same, unit_weights(record), record.index, *rows)

    def standard_error(self, pointwise: Any) -> float:
        """Of the sum of values that have the rows' weights multiplied in."""
        each, units = np.asarray(pointwise) / self.weights, self.units[self.observed]
        count, centred = (self.weights / units).sum(), each - np.average(each, weights=self.weights)
        return math.sqrt((self.weights * units) @ centred**2 * count / (count - 1))


class Validation:
    """Held-out predictions of the fitted rows, from ``fit.loo()``, ``fit.kfold()`` or ``selection.validation()``.

    Every series is in the order of the data, with its index.
    """

    def __init__(
        self,
        outcome: Outcome,
        scores: Scores,
        *,
        held: Sequence[Held] = (),
        pareto_k: Floats | None = None,
        methods: Ints | None = None,
        title: str | None = None,
    ) -> None:
        self._title = title or (f"{len(held)}-fold" if held else "Leave-one-out")
        self._outcome, self._scores = outcome, Scores(*(values[outcome.observed] for values in scores))
        self._held, self._pareto_k, self._methods = held, pareto_k, methods

    def _series(self, name: str, values: Any) -> "pd.Series[Any]":
        return pd.Series(values, self._outcome.index, name=name, copy=True)

    @property
    def pointwise(self) -> "pd.Series[float]":
        """Each row's log predictive density, in the response's own units, times its weight."""
        return self._series("elpd", self._outcome.weights * self._scores.log_density)

    @property
    def elpd(self) -> float:
        """The expected log predictive density: the sum of :attr:`pointwise`. Higher is better."""
        return float(self._outcome.weights @ self._scores.log_density)

    @property
    def se(self) -> float:
        return self._outcome.standard_error(self.pointwise)

    @property
    def pareto_k(self) -> "pd.Series[float] | None":
        """Of the importance weights behind each row's final estimate, and 0 where it has none. None for folds."""
        return None if self._pareto_k is None else self._series("pareto_k", self._pareto_k[self._outcome.observed])

    @property
    def methods(self) -> "pd.Series[str] | None":
        """How leave-one-out estimated each row. None for folds."""
        codes = self._methods
        return None if codes is None else self._series("method", np.array(METHODS)[codes[self._outcome.observed]])

    @property
    def folds(self) -> "pd.Series[int] | None":
        """Each fitted row's fold, or -1 where its count was shared among several. None for leave-one-out."""
        if not self._held:
            return None
        folds, rows = np.empty(len(self._outcome.fitted), int), np.concatenate([own.rows for own in self._held])
        folds[rows] = np.repeat(np.arange(len(self._held)), [len(own.rows) for own in self._held])
        folds[np.bincount(rows) > 1] = -1
        return pd.Series(folds.tolist(), self._outcome.fitted, name="fold")

    @property
    def predictions(self) -> pd.DataFrame:
        """The held-out ``mean``; or each class's probability; or the ``risk`` of an event by the median event time."""
        family = self._outcome.family
        own = "mean" if math.isnan(self._outcome.time) else "risk"
        columns = list(family.classes) if isinstance(family, Ordinal | Categorical) else [own]
        return pd.DataFrame(self._scores.prediction, self._outcome.index, columns, copy=True)

    @cached_property
    def _metrics(self) -> dict[str, float]:
        outcome = self._outcome
        return measure(outcome.family, outcome.y, outcome.weights, self._scores.prediction, held_out=True)

    def summary(self) -> "pd.Series[float]":
        """``elpd`` and ``se``, then the family's own measures, such as ``r2``, ``auc`` or ``concordance``."""
        return pd.Series({"elpd": self.elpd, "se": self.se} | self._metrics)

    def plot(self, *, level: float = 0.9, ax: "Axes | None" = None) -> "Axes":
        """Calibration: what happened, against what was predicted."""
        from hsstan.workflow.checks import draw_calibration

        return draw_calibration(self._outcome, self._scores.prediction, level, ax)

    def __repr__(self) -> str:
        imputed = int((~self._outcome.observed).sum())
        rows = f"{len(self._outcome.y):,} rows" + f" (not the {imputed:,} with an imputed response)" * bool(imputed)
        lines = [f"{self._title} validation of {rows}", f"{'elpd':<13}{self.elpd:,.1f} (se {self.se:,.1f})"]
        lines += [f"{name:<13}{value:.3g}" for name, value in self._metrics.items()]
        if self._methods is not None:
            counts = np.bincount(self._methods[self._outcome.observed], minlength=len(METHODS))
            lines.append("Rows: " + "; ".join(f"{n:,} {how}" for n, how in zip(counts, _ACCOUNTS, strict=True) if n))
        return "\n".join(lines)
