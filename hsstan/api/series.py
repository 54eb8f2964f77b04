"""The results of ``trend_filter``, and of ``fit`` with ``tv()`` terms."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hsstan.api.result import Sampled
from hsstan.arrays import Floats
from hsstan.design.clock import Clock, as_times, times_in
from hsstan.design.design import replay
from hsstan.design.tables import as_table
from hsstan.errors import InputError, check_choice, check_count
from hsstan.priors.dynamic import SeriesPrior
from hsstan.results import series_summary as summary
from hsstan.results.series import SeriesRecord
from hsstan.results.text import Account

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hsstan.engines.remote import Executor
    from hsstan.models.options import RunDir
    from hsstan.workflow.validation import Validation

MOST_STEPS = 100_000


def _checked_steps(steps: int) -> int:
    check_count("steps", steps, 1)
    if steps > MOST_STEPS:
        raise InputError(f"steps={steps:,} is past the limit of {MOST_STEPS:,}. Ask for fewer.")
    return steps


class SeriesFit(Sampled[SeriesRecord]):
    """What a trend and moving effects share."""

    @property
    def prior(self) -> SeriesPrior:
        return self._record.model.prior

    @property
    def stan_code(self) -> str:
        """The Stan program that ran. After Gibbs, one with the same posterior."""
        return self._record.model.stan_code

    @property
    def times(self) -> pd.Index:
        """The distinct times in order, from the first response to the last. They label ``time`` in :attr:`idata`."""
        return self._record.clock.times

    def parameters(self, *, level: float = 0.9) -> pd.DataFrame:
        """``sigma``; ``tau``, the typical sd of a step; ``phi``, its persistence; and those of any volatility."""
        return summary.parameter_table(self._record, level)

    def noise(self, *, level: float = 0.9) -> pd.DataFrame:
        """The sd of the noise at each time."""
        draws = self._record.noise_draws()
        return pd.DataFrame(
            np.broadcast_to(summary.band(draws, level), (len(self.times), 3)), self.times, summary.BAND, copy=True
        )

    def loo(
        self,
        *,
        start: float = 0.5,
        refits: int = 10,
        min_ess: float = 100,
        seed: int | None = None,
        cores: int | None = None,
        progress: bool = True,
        run_dir: "RunDir" = None,
        executor: "Executor | None" = None,
    ) -> "Validation":
        """Validation that leaves the future out: each later row is predicted from earlier times alone.

        Parameters
        ----------
        start
            The share of the times that comes before the first prediction.
        refits
            How often the past is refitted. In between, a particle filter takes in each new time.
        min_ess, seed, cores, progress, run_dir, executor
            For the refits, as in :func:`hsstan.fit`. The seed is by default the fit's own.
        """
        from hsstan.workflow.future import leave_future_out
        from hsstan.workflow.holdout import Effort

        return leave_future_out(self._record, start, refits, Effort.checked(self._record, locals()))

    def _predict(self, X: Floats, times: pd.Index, kind: str, level: float, seed: int | None) -> Floats:
        from hsstan.workflow.forecast import predict_series

        return predict_series(self._record, X, self._record.clock.positions(times), kind, level, seed)

    def _account(self) -> Account:
        return summary.account(self._record)


class TrendFit(SeriesFit):
    """From :func:`hsstan.trend_filter`."""

    @property
    def trend(self) -> pd.DataFrame:
        """The ``mean`` and the 90% band from ``lower`` to ``upper``, with the index of y."""
        return self._trend.copy()

    @cached_property
    def _trend(self) -> pd.DataFrame:
        return self.predict()

    def summary(self, *, level: float = 0.9) -> pd.DataFrame:
        """The same as :meth:`parameters`."""
        return self.parameters(level=level)

    def predict(
        self, times: Any = None, kind: str = "mean", *, level: float = 0.9, seed: int | None = None
    ) -> pd.DataFrame:
        """The trend at any times, by default those of y. ``kind="response"`` includes the noise."""
        record = self._record
        own = record.times if times is None else as_times(times if np.ndim(times) else [times], "times", record.times)
        values = self._predict(np.empty((len(own), 0)), own, kind, level, seed)
        return pd.DataFrame(values, record.index if times is None else own, summary.BAND)

    def forecast(
        self, steps: int, kind: str = "response", *, level: float = 0.9, seed: int | None = None
    ) -> pd.DataFrame:
        """The values that follow the last time of y. ``kind="mean"`` is the trend alone, without the noise."""
        return self.predict(Clock.of(self._record.times).future(_checked_steps(steps)), kind, level=level, seed=seed)

    def change_points(self, size: float | None = None) -> "pd.Series[float]":
        """At each time, the probability of a spike (order 0), a jump (1) or a bend (2) that is larger than ``size``.

        That is in the units of y, and for a bend in those units a step. By default it is half of sigma,
        or for a bend a tenth.
        """
        return summary.change_probabilities(self._record, size)

    def plot(self, kind: str = "trend", *, steps: int = 0, level: float = 0.9, ax: "Axes | None" = None) -> "Axes":
        """``"trend"`` draws it over the data, with ``steps`` of forecast; ``"changes"``, the change points."""
        from hsstan.plots import series as plots

        check_choice("kind", kind, ("trend", "changes"))
        record = self._record
        if kind == "changes":
            return plots.plot_changes(self.change_points().set_axis(record.times), ax)
        y, trend = pd.Series(record.y, record.times, name=record.model.response), self.predict(level=level)
        return plots.plot_trend(
            y, trend.set_axis(record.times), self.forecast(steps, level=level) if steps else None, level, ax
        )


class DynamicFit(SeriesFit):
    """From :func:`hsstan.fit` with ``tv()`` terms."""

    @property
    def formula(self) -> str | None:
        return self._record.model.formula

    @property
    def terms(self) -> list[str]:
        return self._record.model.terms[1:]

    def summary(self, *, level: float = 0.9) -> pd.DataFrame:
        """Each effect averaged over time, and the probabilities that it is ``zero``, ``constant`` or ``moving``."""
        return summary.effect_table(self._record, level)

    def paths(self, *, level: float = 0.9) -> pd.DataFrame:
        """A row for each time. ``paths()[term]`` has the ``mean``, ``lower`` and ``upper`` of that term's effect."""
        return summary.path_table(self._record, level)

    def predict(
        self, data: Any = None, kind: str = "mean", *, level: float = 0.9, seed: int | None = None
    ) -> pd.DataFrame:
        """For the fitted rows, or for rows at any times. ``kind="response"`` includes the noise."""
        record, name = self._record, str(self._record.model.time)
        if data is None:
            values = self._predict(record.X, record.times, kind, level, seed) + record.offset[:, None]
            return pd.DataFrame(values, record.index, summary.BAND)
        table = as_table(data)
        if (given := times_in(table, name)) is None:
            raise InputError(
                f"The data have no column {name!r}. Add each row's time, or use forecast() for the next ones."
            )
        times, found = (
            as_times(given, repr(name), record.times),
            replay(record.model.recipe, table, record.model.missing),
        )
        values = np.full((len(table), 3), np.nan)
        values[found.complete] = (
            self._predict(np.asarray(found.X), times[found.complete], kind, level, seed) + found.offset[:, None]
        )
        return pd.DataFrame(values, table.index, summary.BAND)

    def forecast(
        self, data: Any, kind: str = "response", *, level: float = 0.9, seed: int | None = None
    ) -> pd.DataFrame:
        """For future rows of the predictors. With no column of times, they follow the last one a step at a time."""
        model = self._record.model
        if isinstance(data, int) and model.recipe.columns():
            raise InputError("A forecast needs the predictors' future values. Give a table with a row for each step.")
        table, name = (
            pd.DataFrame(index=range(_checked_steps(data))) if isinstance(data, int) else as_table(data),
            str(model.time),
        )
        if times_in(table, name) is None:
            table = table.set_axis(self._record.clock.future(len(table)).rename(name))
        return self.predict(table, kind, level=level, seed=seed)

    def plot(self, *, level: float = 0.9, ax: "Axes | None" = None) -> "Axes":
        """A panel for each moving term, in the room of ``ax``. Returns the first."""
        from hsstan.plots.series import plot_paths

        return plot_paths(
            self.paths(level=level), self.summary()["status"][self._record.model.labels(moving=True)], level, ax
        )
