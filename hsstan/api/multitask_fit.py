"""The result of ``multitask``."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hsstan.api.result import Result
from hsstan.errors import check_choice, check_count, check_flag
from hsstan.machine import require_memory
from hsstan.progress import Progress
from hsstan.results.multitask import MultitaskRecord, account
from hsstan.results.text import Account

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class MultitaskFit(Result[MultitaskRecord]):
    """From :func:`hsstan.multitask`. It is an approximation, with normal intervals."""

    method = "ep"

    @property
    def coef(self) -> pd.DataFrame:
        """The posterior means, with a row for each task and a column for each term."""
        return self._record.by_task(self._record.found.mean)

    @property
    def sd(self) -> pd.DataFrame:
        """The posterior sds of :attr:`coef`."""
        return self._record.by_task(self._record.found.sd)

    @property
    def intercept(self) -> pd.Series:
        data = self._record.data
        return pd.Series(data.outcomes.centre - np.vecdot(self.coef.to_numpy(), data.centres), self._record.tasks)

    @property
    def sigma(self) -> pd.Series:
        """Each task's noise sd."""
        return pd.Series(self._record.found.sigma * self._record.data.outcomes.sd, self._record.tasks)

    @property
    def tau(self) -> float:
        return self._record.learned.tau

    @property
    def correlation(self) -> pd.DataFrame:
        """From 0 to 1, for each pair of shrunk terms: how far they are relevant in the same tasks."""
        count = len(self._record.found.loadings)
        require_memory(8.0 * count**2, f"The correlation of {count:,} terms", "plot('correlation') shows the largest.")
        return self._record.correlation()

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood of all responses, at the learned hyperparameters."""
        return self._record.learned.log_evidence

    @property
    def sharing(self) -> str:
        """What the tasks came to share: ``"none"`` if a correlation was tried and did not help."""
        return self._record.model.sharing

    @property
    def converged(self) -> bool:
        return self._record.converged

    def verdict(self) -> str:
        """Whether it converged, in plain words."""
        return self._record.verdict()

    def summary(self, *, level: float = 0.9) -> pd.DataFrame:
        """A row for each task and term, with ``mean``, ``sd``, ``lower`` and ``upper``."""
        return self._record.table(level)

    def predict(
        self, data: Any = None, kind: str = "mean", *, task: Any = None, level: float = 0.9, missing: str | None = None
    ) -> pd.DataFrame:
        """As :meth:`Fit.predict`. ``task`` names one for all rows or one for each, in place of any task column."""
        from hsstan.workflow.task_posterior import predict

        return predict(self._record, data, task, kind, level, missing)

    def fit_new(self, tasks: Any, *, sigma: Any = None, progress: bool = True) -> "MultitaskFit":
        """Fit other tasks under what these share. Give a table if these came in one, or else ``(X, y)`` or several."""
        from hsstan.models.multitask import fit_new_tasks

        check_flag("progress", progress)
        return MultitaskFit(fit_new_tasks(self._record, tasks, sigma, Progress(progress)))

    def plot(self, kind: str = "coefficients", *, top: int = 200, ax: "Axes | None" = None) -> "Axes":
        """A heat map of the ``"coefficients"`` or the ``"correlation"``, for the ``top`` terms in their own order."""
        from hsstan.plots.graphs import plot_heat_map

        check_choice("kind", kind, ("coefficients", "correlation"))
        check_count("top", top, 1)
        record = self._record
        shown = np.sort(record.largest(top, shrunk=kind == "correlation"))
        if kind == "correlation":
            return plot_heat_map(record.correlation(shown), "Correlation of relevance", ax)
        effects = pd.DataFrame(record.found.mean[:, shown], record.tasks.map(str), record.terms[shown])
        return plot_heat_map(effects, "Effect, in sds per sd", ax)

    def _draw_groups(self) -> dict[str, Any]:
        from hsstan.results import groups
        from hsstan.workflow.task_posterior import draws

        record = self._record
        beta, intercept = draws(record, groups.independent_count(record.found.mean.size))
        tasks: Any = {"task": list(record.model.tasks)}
        axes = {"beta": tasks | {"term": list(record.terms)}, "intercept": tasks}
        return {"posterior": groups.independent_dataset({"beta": beta, "intercept": intercept}, axes)}

    def _account(self) -> Account:
        return account(self._record)
