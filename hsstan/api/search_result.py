"""The result of ``model_search``."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from hsstan.api.result import Result
from hsstan.errors import check_choice, check_count
from hsstan.results import search
from hsstan.results.search import SearchRecord
from hsstan.results.text import Account

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ModelSearch(Result[SearchRecord]):
    """From :func:`hsstan.model_search`. A model's terms include the free ones, and its size does not."""

    @property
    def formula(self) -> str:
        return self._record.model.formula

    @property
    def terms(self) -> list[str]:
        return self._record.model.recipe.labels()

    @property
    def algorithm(self) -> str:
        return self._record.model.algorithm

    @property
    def converged(self) -> bool:
        """False if the average was sampled and its chains disagree. It does not prove that ``best`` is the best."""
        return self._record.model.converged

    def verdict(self) -> str:
        """Whether it converged, in plain words."""
        return self._record.model.verdict()

    @property
    def evaluations(self) -> int:
        """The models that the algorithm scored, counting repeats."""
        return self._record.model.evaluations

    @property
    def steps(self) -> int:
        """Those of the chains that sampled the average, or 0. Each scores a model for every searched column."""
        return self._record.model.steps

    @property
    def hyperparameters(self) -> dict[str, float | None]:
        """``inclusion``, ``noise_variance`` (None if integrated out), and the slab's ``variance_ratio`` to that."""
        return {name: getattr(self._record.model, name) for name in ("inclusion", "noise_variance", "variance_ratio")}

    @property
    def best(self) -> list[str]:
        """The terms of the most probable model that was found."""
        return list(search.labels_of(self._record, self._record.listed[:1])[0])

    @property
    def models(self) -> pd.DataFrame:
        """Best first: ``terms``, ``size``, ``score``, ``weight`` among these, and ``probability`` among all."""
        return search.model_table(self._record)

    @property
    def inclusion(self) -> "pd.Series[float]":
        """Each term's posterior probability of being in the model."""
        return pd.Series(self._record.inclusion, pd.Index(self.terms, name="term"), name="inclusion", copy=True)

    @property
    def coef(self) -> "pd.Series[float]":
        """The effects' means over all models."""
        return pd.Series(self._record.mean[1:], pd.Index(self.terms, name="term"), name="mean", copy=True)

    @property
    def trace(self) -> pd.DataFrame:
        """Each model that was the best so far: ``evaluations``, ``score``, ``size``, ``terms`` and ``stage``."""
        return search.trace_table(self._record)

    @property
    def trace_coef(self) -> pd.DataFrame:
        """The effects' means given each model of the ``trace``, by the evaluations that it took to find."""
        found_at = pd.Index(self._record.found_at, name="evaluations")
        return pd.DataFrame(self._record.path[:, 1:].toarray(), found_at, self.terms)

    def summary(self, *, level: float = 0.9, per_sd: bool = False) -> pd.DataFrame:
        """Each term's ``inclusion``, and its effect over all models, counting 0 in those that lack it."""
        return search.term_table(self._record, level, per_sd=per_sd)

    def predict(
        self,
        data: Any = None,
        kind: str = "mean",
        *,
        level: float = 0.9,
        missing: str | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """As :meth:`Fit.predict`, averaged over models."""
        return search.predict(self._record, data, kind, level, missing, seed)

    def plot(self, kind: str = "inclusion", *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
        """``"inclusion"`` shows the ``top`` terms, and ``"trace"`` the best score against evaluations."""
        from hsstan.plots.search import plot_inclusion, plot_incumbents

        check_choice("kind", kind, ("inclusion", "trace"))
        check_count("top", top, 1)
        if kind == "trace":
            return plot_incumbents(self.trace, self.evaluations, ax)
        return plot_inclusion(self.inclusion.iloc[search.leading_terms(self._record, top)], ax)

    def _account(self) -> Account:
        return search.account(self._record)
