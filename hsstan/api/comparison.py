"""``compare``: which of several models predicts best."""

from collections.abc import Mapping

import pandas as pd

from hsstan.api.fit import Fit
from hsstan.api.series import SeriesFit
from hsstan.errors import InputError
from hsstan.workflow.comparison import align, comparison_table
from hsstan.workflow.validation import Outcome, Validation

Comparable = Fit | SeriesFit | Validation


def compare(*models: Comparable | Mapping[str, Comparable] | list[Comparable], **named: Comparable) -> pd.DataFrame:
    """One row for each model, the best first, with ``elpd_diff`` and ``se_diff`` against the best.

    Give fits, whose ``loo()`` is used, or results of ``loo()`` or ``kfold()``. Name them by keyword or in a dict.
    A difference under about twice its standard error, or under 4, says little.

    Raises
    ------
    InputError
        If they were fitted to different rows or responses, or validated on different folds.
    """
    given = models[0] if len(models) == 1 and isinstance(models[0], Mapping | list | tuple) else models
    pairs = given.items() if isinstance(given, Mapping) else ((f"model {n}", own) for n, own in enumerate(given, 1))
    entries = [*pairs, *named.items()]
    found = {name: own for name, own in entries if isinstance(own, Comparable)}
    if len(found) < max(len(entries), 2):
        raise InputError("compare takes two or more fits, or results of loo() or kfold(), each with its own name.")
    # Fits on different rows are refused before any refit is spent on them.
    if fits := {name: Outcome.of(own._record) for name, own in found.items() if isinstance(own, Fit)}:
        align(fits)
    return comparison_table({name: own if isinstance(own, Validation) else own.loo() for name, own in found.items()})
