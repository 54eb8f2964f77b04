"""The result of a regression."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import ArrayLike

from hsstan.arrays import Floats
from hsstan.convergence import Diagnostics
from hsstan.errors import check_choice, check_count, check_level
from hsstan.families import Family
from hsstan.priors import Prior
from hsstan.results import prediction, summary, text
from hsstan.results.record import Record
from hsstan.results.rows import new_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Fit:
    """A fitted regression, from :func:`hsstan.fit`, :func:`hsstan.fit_matrix` or :func:`hsstan.load`."""

    def __init__(self, record: Record) -> None:
        self._record = record

    @property
    def formula(self) -> str | None:
        return self._record.model.formula

    @property
    def family(self) -> Family:
        return self._record.model.family

    @property
    def prior(self) -> Prior | None:
        """The shrinkage prior with any default shape filled in, or None when every term is free."""
        return self._record.model.prior

    @property
    def global_scale(self) -> float | None:
        """The scale of tau's prior, in units of sigma."""
        return self._record.model.global_scale

    @property
    def terms(self) -> list[str]:
        return list(self._record.model.terms)

    @property
    def n_rows(self) -> int:
        """The number of rows that were fitted."""
        return len(self._record.y)

    @property
    def method(self) -> str:
        return self._record.model.method

    @property
    def seed(self) -> int:
        """The seed that reproduces this fit, whether it was given or drawn."""
        return self._record.model.seed

    @property
    def stan_code(self) -> str:
        """The Stan program that ran, with its includes written out. After Gibbs, one with the same posterior."""
        return self._record.model.stan_code

    @property
    def converged(self) -> bool:
        return self._record.diagnostics.converged

    def diagnostics(self) -> Diagnostics:
        """R-hat, ESS and the checks of the method that ran: as attributes, and in plain words when printed."""
        return self._record.diagnostics

    def summary(self, *, level: float = 0.9, per_sd: bool = False, exponentiate: bool = False) -> pd.DataFrame:
        """One row for the intercept and one for each term.

        An ordinal fit has its thresholds in place of the intercept, and a categorical one a row for each class too.

        Parameters
        ----------
        level
            Probability of the central interval from ``lower`` to ``upper``.
        per_sd
            Give each effect per standard deviation of its column.
        exponentiate
            Give odds, rate or hazard ratios, or ratios of a response that the formula logs.
        """
        table = summary.coefficient_table(self._record, level, per_sd=per_sd, exponentiate=exponentiate)
        return table.assign(**self._mixing)

    @cached_property
    def _mixing(self) -> dict[str, Floats]:
        return summary.mixing_columns(self._record)

    def parameters(self, *, level: float = 0.9) -> pd.DataFrame:
        """Means and intervals of ``sigma``, ``nu`` or ``shape``, and of the sds and correlations of group effects."""
        return summary.parameter_table(self._record, level)

    def group_effects(self, group: str, *, level: float = 0.9) -> pd.DataFrame:
        """Means and intervals of each level's departures from the common intercept and slopes."""
        return summary.group_table(self._record, group, level)

    def predict(
        self,
        data: Any = None,
        kind: str | None = None,
        *,
        level: float = 0.9,
        times: ArrayLike | None = None,
        new_groups: str = "error",
        missing: str | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The columns ``mean``, ``lower`` and ``upper``, with the index of ``data``.

        An ordinal or categorical fit gives a column of probabilities for each class instead.

        Parameters
        ----------
        data
            A table or a path, or an array after ``fit_matrix``. None predicts the fitted rows.
        kind
            ``"mean"`` (the default) is the expected response, ``"response"`` a new observation with its noise,
            and ``"link"`` the linear predictor. A survival fit also has ``"hazard_ratio"``, against the average
            fitted row, and ``"survival"``.
        times
            Where to give survival curves. Each of the three columns then has a column for each time.
        new_groups
            ``"error"`` refuses a level that the fit has not seen, and ``"sample"`` draws its effects afresh.
        missing
            ``"drop"`` gives NaN for an incomplete row, and ``"error"`` refuses it. By default, as in the fit.
        seed
            For the noise of ``kind="response"`` and of new groups. By default the fit's own, so that calls agree.
        """
        request = prediction.Request.checked(self._record, kind, times, seed)
        rows = new_rows(self._record, data, missing, new_groups, needs_totals=kind == "response")
        return prediction.prediction_table(self._record, rows, request, level)

    def predict_draws(
        self,
        data: Any = None,
        kind: str | None = None,
        *,
        times: ArrayLike | None = None,
        new_groups: str = "error",
        missing: str | None = None,
        seed: int | None = None,
    ) -> Floats:
        """The draws behind :meth:`predict`, with the axes (draw, row) and then any class or time.

        The chains follow one another. A new ordinal or categorical response is its class's position.
        """
        request = prediction.Request.checked(self._record, kind, times, seed)
        rows = new_rows(self._record, data, missing, new_groups, needs_totals=kind == "response")
        return prediction.prediction_draws(self._record, rows, request)

    def plot(
        self,
        kind: str = "coefficients",
        *,
        top: int = 20,
        level: float = 0.9,
        per_sd: bool = True,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Means and intervals of the ``top`` largest effects. They are per sd by default, so that they compare."""
        from hsstan.plots.coefficients import plot_coefficients

        check_choice("kind", kind, ("coefficients",))
        check_count("top", top, 1)
        check_level(level)
        record, shown = self._record, summary.largest_terms(self._record, top)
        mean, _, lower, upper = summary.describe_terms(record, shown, level, per_sd=per_sd)
        effects = pd.DataFrame(
            {
                "mean": mean,
                "lower": lower,
                "upper": upper,
                "free": record.model.recipe.free().repeat(record.n_predictors)[shown],
            },
            summary.plain_labels(record, shown),
        )
        outcome = self.family.linear_name or record.model.response
        axis = f"Effect on {outcome} per {'sd' if per_sd else 'unit'} (mean and {100 * level:g}% interval)"
        return plot_coefficients(effects, len(record.means), axis, ax)

    @cached_property
    def idata(self) -> Any:
        """``posterior`` and ``sample_stats``, in the container that the installed ArviZ takes."""
        from hsstan.results import groups

        return groups.for_arviz(self._record, groups.draw_groups(self._record))

    def to_arviz(self, *, seed: int | None = None) -> Any:
        """:attr:`idata` with ``log_likelihood``, ``posterior_predictive`` and ``observed_data``."""
        from hsstan.results import groups

        return groups.for_arviz(self._record, groups.draw_groups(self._record) | groups.row_groups(self._record, seed))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file that :func:`hsstan.load` opens anywhere. It includes the fitted rows."""
        from hsstan.results import storage

        storage.write(self._record, Path(path).expanduser().resolve())

    def __repr__(self) -> str:
        return text.as_text(self._record)

    def _repr_html_(self) -> str:
        return text.as_html(self._record)


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a saved fit. This needs no CmdStan, and runs no code from the file."""
    from hsstan.results import storage

    return Fit(storage.read(Path(path).expanduser()))
