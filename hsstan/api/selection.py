"""The result of a variable selection."""

import textwrap
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hsstan.api.fit import Fit
from hsstan.errors import InputError, check_count, quoted
from hsstan.labels import shortened
from hsstan.results.record import Record
from hsstan.workflow.selection import Curve, submodel
from hsstan.workflow.validation import Validation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STABLE = 0.5  # of the folds


class VariableSelection:
    """From :meth:`Fit.select`. A size counts shrunk terms, and a factor is one term."""

    def __init__(self, record: Record, curve: Curve, tolerance: float) -> None:
        self._record, self._curve, self._tolerance = record, curve, tolerance

    @property
    def ranking(self) -> list[str]:
        """The shrunk terms, in their order of entry."""
        return [self._curve.terms.labels[term] for term in self._curve.ranking]

    @cached_property
    def size(self) -> int | None:
        """The smallest that predicts as well as the whole fit, or None if no size that was searched does."""
        for size, (difference, error) in enumerate(self._differences):
            if difference + max(error, self._tolerance) >= 0 or size == len(self._curve.terms.labels):
                return size
        return None

    @property
    def terms(self) -> list[str] | None:
        """The first :attr:`size` of the ranking."""
        return None if self.size is None else self.ranking[: self.size]

    @property
    def stability(self) -> "pd.Series[float] | None":
        """For each term, the share of folds that chose it as early: within the suggested size, or its own place."""
        curve = self._curve
        if not curve.fold_rankings:
            return None
        shares = [
            np.mean([term in fold[: max(place, self.size or 0)] for fold in curve.fold_rankings])
            for place, term in enumerate(curve.ranking, start=1)
        ]
        return pd.Series(shares, pd.Index(self.ranking, name="term"), name="stability")

    @cached_property
    def _differences(self) -> list[tuple[float, float]]:
        whole = self._curve.whole.pointwise.to_numpy()
        each = (own.pointwise.to_numpy() - whole for own in self._curve.submodels)
        return [(float(own.sum()), self.reference._outcome.standard_error(own)) for own in each]

    def summary(self) -> pd.DataFrame:
        """A row for each size: the term that it adds, how well it predicts, and its gap to the whole fit."""
        table = pd.DataFrame([own.summary() for own in self._curve.submodels]).rename_axis("size")
        for position, (name, values) in enumerate(
            zip(("elpd_diff", "se_diff"), np.transpose(self._differences), strict=True)
        ):
            table.insert(2 + position, name, values)
        if self.stability is not None:
            table.insert(0, "stability", [np.nan, *self.stability])
        table.insert(0, "term", ["", *self.ranking])
        return table

    def validation(self, size: int | None = None) -> Validation:
        """The held-out predictions of choosing so many terms. By default, the suggested number."""
        return self._curve.submodels[self._checked(size)]

    @property
    def reference(self) -> Validation:
        """Those of the whole fit, on the same folds."""
        return self._curve.whole

    def submodel(self, size: int | None = None) -> Fit:
        """The fit's draws, projected onto the first ``size`` terms. It summarises, predicts and saves like a fit."""
        curve = self._curve
        return Fit(submodel(self._record, curve.terms.columns(curve.ranking[: self._checked(size)])))

    def _checked(self, size: int | None) -> int:
        size, largest = self.size if size is None else size, len(self._curve.ranking)
        if size is None:
            raise InputError(f"{self._verdict()} Or choose a size, from 0 to {largest}.")
        check_count("size", size, 0)
        if size > largest:
            raise InputError(f"size={size}: the search stopped at {largest} terms. Give a size from 0 to {largest}.")
        return size

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Each size's gap to the whole fit."""
        from hsstan.plots.selection import plot_selection

        return plot_selection(self.summary(), self.size, ax)

    def _verdict(self) -> str:
        if self.terms is None:
            return f"No submodel of up to {len(self.ranking)} terms predicts as well as the whole fit. Raise max_terms."
        chosen = f": {quoted(self.terms, 20)}" if self.terms else ", since no shrunk term clearly helps"
        stability = self.stability
        rare = [] if stability is None else [term for term in self.terms if stability[term] < _STABLE]
        doubt = f" Most folds chose other terms in place of {quoted(rare, 20)}, so do not read much into those names."
        return f"Suggested size {self.size}{chosen}." + doubt * bool(rare)

    def __repr__(self) -> str:
        table, folds = self.summary().drop(columns="se"), len(self._curve.fold_rankings)
        shown = table.assign(term=table["term"].map(lambda term: shortened(term, 28)))
        shown = shown if self.size is None else shown.loc[: self.size + 5]
        how = (
            f"The search was repeated in each of {folds} folds."
            if folds
            else "The search was not validated, so these figures flatter the submodels, most of all on wide data."
        )
        formats = dict.fromkeys(("elpd", "elpd_diff", "se_diff"), "{:,.1f}".format)
        text = shown.reset_index().to_string(index=False, na_rep="", formatters=formats, float_format="{:.3g}".format)
        remark = f"The whole fit has elpd {self.reference.elpd:,.1f}. {how}"
        return "\n".join([textwrap.fill(self._verdict(), 100), "", text, "", textwrap.fill(remark, 100)])
