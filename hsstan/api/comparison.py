"""``compare``: which of several models predicts best."""

from collections.abc import Mapping

import pandas as pd

from hsstan.api.fit import Fit
from hsstan.errors import InputError
from hsstan.workflow.comparison import align, comparison_table
from hsstan.workflow.validation import Outcome, Validation

Comparable = Fit | Validation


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
    found = {name: own for name, own in entries if isinstance(own, Fit | Validation)}
    if len(found) < max(len(entries), 2):
        raise InputError("compare takes two or more fits, or results of loo() or kfold(), each with its own name.")
    # Before any refit is spent on them.
    align({name: Outcome.of(own._record) if isinstance(own, Fit) else own._outcome for name, own in found.items()})
    return comparison_table({name: own.loo() if isinstance(own, Fit) else own for name, own in found.items()})
