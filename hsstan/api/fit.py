"""The result of a regression."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import ArrayLike

from hsstan.api.result import Sampled
from hsstan.arrays import Floats
from hsstan.errors import InputError, check_choice, check_count, check_flag, check_level, check_size
from hsstan.families import Family
from hsstan.priors import Prior
from hsstan.results import prediction, smooths, summary, text
from hsstan.results.record import Record
from hsstan.results.rows import new_rows
from hsstan.results.text import Account

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hsstan.api.selection import VariableSelection
    from hsstan.engines.remote import Executor
    from hsstan.models.options import RunDir
    from hsstan.workflow.validation import Validation

PLOTS = ("coefficients", "smooths", "shrinkage", "model_size", "ppc", "calibration", "trace")


class Fit(Sampled[Record]):
    """A fitted regression, from :func:`hsstan.fit`, :func:`hsstan.fit_matrix` or :func:`hsstan.load`."""

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self._loos: dict[tuple[float, ...], Validation] = {}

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
    def stan_code(self) -> str:
        """The Stan program that ran, with its includes written out. After Gibbs, one with the same posterior."""
        return self._record.model.stan_code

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

    def smooths(self) -> pd.DataFrame:
        """One row for each ``s()`` term, with its null shape ``toward`` and its basis size ``k``.

        ``nonlinear`` is the posterior weight on leaving the null shape, from 0 to 1. ``edf`` is the effective degrees
        of freedom, 1 for a line, and ``departure`` the sd of the mean curve about its null shape.
        """
        return smooths.smooth_table(self._record)

    def exceedance(self, size: float, *, per_sd: bool = False) -> pd.DataFrame:
        """The posterior ``probability`` that each effect is further than ``size`` from zero, and its two sides."""
        return summary.exceedance_table(self._record, size, per_sd=per_sd)

    def metrics(self, *, level: float = 0.9) -> pd.DataFrame:
        """The posterior of R^2, AUC or concordance on the fitted rows. :meth:`loo` has them for held-out rows."""
        from hsstan.workflow.metrics import posterior_metrics

        return posterior_metrics(self._record, level)

    def loo(
        self,
        *,
        refits: int = 10,
        min_ess: float = 100,
        seed: int | None = None,
        cores: int | None = None,
        progress: bool = True,
        run_dir: "RunDir" = None,
        executor: "Executor | None" = None,
    ) -> "Validation":
        """Leave-one-out validation by Pareto-smoothed importance sampling. Rows on which that fails are repaired.

        Parameters
        ----------
        refits
            The most refits to spend. Where more rows need one, they share them. 0 only warns.
        min_ess, seed, cores, progress, run_dir, executor
            For the refits, as in :func:`hsstan.fit`. The seed is by default the fit's own.
        """
        from hsstan.workflow.holdout import Effort
        from hsstan.workflow.loo import leave_one_out

        check_count("refits", refits, 0)
        effort = Effort.checked(self._record, locals())
        if (key := (refits, min_ess, effort.plan.seed)) not in self._loos:
            self._loos[key] = leave_one_out(self._record, refits, effort)
        return self._loos[key]

    def kfold(
        self,
        k: int | None = None,
        *,
        groups: Any = None,
        folds: Any = None,
        min_ess: float = 100,
        seed: int | None = None,
        cores: int | None = None,
        progress: bool = True,
        run_dir: "RunDir" = None,
        executor: "Executor | None" = None,
    ) -> "Validation":
        """K-fold cross-validation. Each fold is standardised afresh, and its chains start from this fit.

        Parameters
        ----------
        k
            The number of folds, by default 10. They are stratified by the response.
        groups
            A label for each row, or the name of a group in the formula. Rows that share one are held out together.
        folds
            Each row's fold, in place of ``k`` and ``groups``.
        min_ess, seed, cores, progress, run_dir, executor
            As in :meth:`loo`.
        """
        from hsstan.workflow.folds import split
        from hsstan.workflow.holdout import Effort
        from hsstan.workflow.kfold import cross_validate

        effort = Effort.checked(self._record, locals())
        return cross_validate(self._record, split(self._record, k, groups, folds, effort.plan.seed), effort)

    def select(
        self,
        *,
        max_terms: int = 19,
        validate: bool = True,
        tolerance: float = 4.0,
        k: int | None = None,
        groups: Any = None,
        folds: Any = None,
        min_ess: float = 100,
        seed: int | None = None,
        cores: int | None = None,
        progress: bool = True,
        run_dir: "RunDir" = None,
        executor: "Executor | None" = None,
    ) -> "VariableSelection":
        """Find the fewest shrunk terms that predict as well as the whole fit, by projection.

        ``free()`` terms, offsets and group effects stay in every submodel, and a factor enters whole.

        Parameters
        ----------
        max_terms
            Where the search stops.
        validate
            Repeat the search in each fold. False is much faster, and flatters the submodels.
        tolerance
            A submodel is as good as the whole fit when its elpd is short by no more than this, or one standard error.
        k, groups, folds, min_ess, seed, cores, progress, run_dir, executor
            As in :meth:`kfold`.
        """
        from hsstan.api.selection import VariableSelection
        from hsstan.workflow.folds import split
        from hsstan.workflow.holdout import Effort
        from hsstan.workflow.selection import select

        check_flag("validate", validate)
        check_size("tolerance", tolerance)
        if not validate and any(option is not None for option in (k, groups, folds)):
            raise InputError("validate=False makes no folds, so leave out k=, groups= and folds=.")
        effort = Effort.checked(self._record, locals())
        assigned = split(self._record, k, groups, folds, effort.plan.seed) if validate else None
        return VariableSelection(self._record, select(self._record, max_terms, assigned, effort), tolerance)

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
        """Draw one figure, on ``ax`` or on new axes.

        Parameters
        ----------
        kind
            ``"coefficients"``: the ``top`` largest effects, per sd by default so that they compare.
            ``"smooths"``: a panel for each of the ``top`` ``s()`` terms. The first is returned.
            ``"shrinkage"``: how far each term is shrunk.
            ``"model_size"``: the effective number of non-zeros, before and after the data.
            ``"ppc"``: the response against the model's replicates of it.
            ``"calibration"``: the response against its predictions from :meth:`loo`.
            ``"trace"``: the chains of the scales and the largest effects.
        """
        from hsstan.api import figures

        check_choice("kind", kind, PLOTS)
        check_count("top", top, 1)
        check_level(level)
        match kind:
            case "coefficients" if len(self._record.effects) or not self._record.model.smooths:
                return figures.coefficients(self._record, top, level, per_sd, ax)
            case "coefficients" | "smooths":
                return figures.smooths(self._record, top, level, ax)
            case "shrinkage":
                return figures.shrinkage(self._record, top, ax)
            case "model_size":
                return figures.model_size(self._record, ax)
            case "ppc":
                return figures.replicates(self._record, level, ax)
            case "calibration":
                return self.loo().plot(level=level, ax=ax)
        return figures.trace(self._record, top, ax)

    def to_arviz(self, *, seed: int | None = None) -> Any:
        """:attr:`idata` with ``log_likelihood``, ``posterior_predictive`` and ``observed_data``."""
        from hsstan.results import groups

        of_rows = groups.by_source(self._record, groups.row_groups(self._record, seed))
        return groups.for_arviz(self._draw_groups() | of_rows)

    def _draw_groups(self) -> dict[str, Any]:
        from hsstan.results import groups

        return groups.by_source(self._record, groups.draw_groups(self._record))

    def _account(self) -> Account:
        return text.account(self._record)
