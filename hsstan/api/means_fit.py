"""The results of ``normal_means`` and ``sparse_counts``."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hsstan.api.result import Result
from hsstan.arrays import Floats, Ints, spaced
from hsstan.errors import InputError, check_count, seed_or
from hsstan.machine import require_memory
from hsstan.priors import Prior
from hsstan.results.means import MeansModel, MeansRecord, account
from hsstan.results.text import Account

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PLOTTED = 2000


class ManyMeans(Result[MeansRecord]):
    """What both share. A value for each row is a Series if y was one, and otherwise an array."""

    converged = True  # as other results report it. Nothing is sampled.

    @property
    def mean(self) -> Any:
        """The posterior means."""
        return self._by_row(self._record.moments.mean, "mean")

    @property
    def shrinkage(self) -> Any:
        """The posterior mean of kappa: near 1 for noise, and near 0 for a clear signal."""
        return self._by_row(self._record.moments.shrinkage, "shrinkage")

    @property
    def signals(self) -> Any:
        """True where the shrinkage is below 1/2, which is the multiple-testing rule of Datta and Ghosh (2013)."""
        return self._by_row(self._record.signals, "signal")

    @property
    def tau(self) -> float:
        """Its posterior mean, or the value that it was held at."""
        return float(self._record.grid.describe(0, 0.5)[0])

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood of y, given whichever hyperparameters were fixed or estimated."""
        return self._record.log_evidence

    def summary(self, *, level: float = 0.9) -> pd.DataFrame:
        """For each row: ``mean``, ``sd``, the central interval ``lower`` to ``upper``, ``shrinkage`` and ``signal``."""
        return self._record.table(level)

    def interval(self, level: float = 0.9) -> pd.DataFrame:
        """The ``lower`` and ``upper`` of :meth:`summary`."""
        return self.summary(level=level)[["lower", "upper"]]

    def parameters(self, *, level: float = 0.9) -> pd.DataFrame:
        """``tau``, and any ``slab`` or ``gamma``."""
        return self._record.parameter_table(level)

    def draws(
        self, function: Callable[[Floats], Any] | None = None, *, draws: int = 1000, seed: int | None = None
    ) -> Floats:
        """Independent posterior draws of ``function(means)``, or of the means themselves, along the first axis.

        The function gets one array of all the means at a time, and returns a number or an array.
        """
        if not (function is None or callable(function)):
            raise InputError(f"function={function!r}: give a function of the means. For how many, pass draws=.")
        return self._draws(slice(None), function or (lambda means: means), draws, seed)

    def sum_of_squares(self, *, draws: int = 1000, seed: int | None = None) -> Floats:
        """Draws of the sum of the squared means."""
        return self._draws(slice(None), lambda means: np.square(means).sum(), draws, seed)

    def maximum(self, *, draws: int = 1000, seed: int | None = None) -> Floats:
        """Draws of the largest mean."""
        return self._draws(slice(None), np.max, draws, seed)

    def product(self, first: Hashable, second: Hashable, *, draws: int = 1000, seed: int | None = None) -> Floats:
        """Draws of the product of two means, given by their labels in the index of y, or else their positions."""
        return np.multiply(*self._pair(first, second, draws, seed))

    def ratio(self, first: Hashable, second: Hashable, *, draws: int = 1000, seed: int | None = None) -> Floats:
        """Draws of the first mean over the second. It may have no posterior mean, so report quantiles."""
        return np.divide(*self._pair(first, second, draws, seed))

    def plot(self, *, level: float = 0.9, ax: "Axes | None" = None) -> "Axes":
        """Each posterior mean and interval against what was observed, with the signals marked."""
        from hsstan.plots.means import plot_means

        record = self._record
        observed = record.rows.x * record.units
        ranked = np.argsort(observed)
        # Of many rows: some at even ranks for the crowd, and some at even values for the tails.
        ends = np.searchsorted(observed[ranked], np.linspace(observed.min(), observed.max(), _MOST_PLOTTED))
        chosen = ranked[np.union1d(spaced(len(ranked), _MOST_PLOTTED), ends)]
        return plot_means(
            observed[chosen],
            record.table(level, chosen),
            float(np.median(record.units)),
            record.model.observed_name(record.scale),
            level,
            ax,
        )

    def _account(self) -> Account:
        return account(self._record)

    def _by_row(self, values: np.ndarray, name: str) -> Any:
        index = self._record.index
        return values.copy() if index is None else pd.Series(values, index, name=name, copy=True)

    def _position(self, label: Hashable) -> int:
        labels = self._record.labels
        if not isinstance(label, Hashable) or label not in labels:
            raise InputError(f"There is no row {label!r}. Give a label of y, such as {labels[:1].tolist()[0]!r}.")
        if len(found := np.atleast_1d(np.arange(len(labels))[labels.get_loc(label)])) > 1:
            raise InputError(f"{len(found):,} rows have the label {label!r}. Give y an index with no repeats.")
        return int(found[0])

    def _pair(self, first: Hashable, second: Hashable, count: int, seed: int | None) -> Floats:
        rows, places = np.unique([self._position(first), self._position(second)], return_inverse=True)
        return self._draws(rows, lambda means: means[places], count, seed).T

    def _draws(self, rows: Ints | slice, function: Callable[[Floats], Any], count: int, seed: int | None) -> Floats:
        check_count("draws", count, 1)
        require_memory(32.0 * count, f"Making {count:,} draws", "Ask for fewer.")
        record, result, rng = self._record, np.empty(0), np.random.default_rng(seed_or(seed, self.seed))
        for numbers, _, means in record.rows.take(rows).draws(record.grid, count, rng):
            for number, value in zip(numbers, map(function, means * record.units[rows]), strict=True):
                if not len(result):
                    remedy = "Ask for fewer draws, or pass a function that reduces the means to what you need."
                    require_memory(8.0 * count * np.size(value), f"Keeping {count:,} draws", remedy)
                    result = np.empty((count, *np.shape(value)))
                if np.shape(value) != result.shape[1:]:
                    raise InputError("The function gave values of different shapes. Have it return one shape always.")
                result[number] = value
        return result


class MeansFit(ManyMeans):
    """From :func:`hsstan.normal_means`."""

    @property
    def prior(self) -> Prior:
        """With its default shapes filled in."""
        assert isinstance(self._record.model, MeansModel)
        return self._record.model.prior


class CountsFit(ManyMeans):
    """From :func:`hsstan.sparse_counts`. Its means are rates for each unit of exposure."""

    @property
    def gamma(self) -> float:
        """Its posterior mean, or the value that it was held at."""
        return float(self._record.grid.describe(1, 0.5)[0])
