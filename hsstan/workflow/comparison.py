"""Paired differences between models that were validated on the same rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints
from hsstan.errors import InputError, quoted
from hsstan.families import Cox, Survival
from hsstan.workflow.validation import Outcome, Validation


def align(outcomes: Mapping[str, Outcome]) -> dict[str, Ints]:
    """For each, the positions of the first one's rows. Those with other rows or responses are refused."""
    (first_name, first), positions = next(iter(outcomes.items())), {}
    wanted = first.index.map(str)  # as a saved fit has them
    for name, outcome in outcomes.items():
        pair, labels = f"{first_name!r} and {name!r}", outcome.index.map(str)
        if labels.equals(wanted):
            rows = np.arange(len(labels))
        elif labels.is_unique and wanted.is_unique and set(labels) == set(wanted):
            rows = labels.get_indexer(wanted)
        else:
            odd = wanted.symmetric_difference(labels).tolist()
            raise InputError(
                f"{pair} were fitted to different rows ({len(wanted):,} and {len(labels):,}"
                f"{f'; only one has {quoted(odd, 4)}' * bool(odd)}). Drop incomplete rows first, and fit both again."
            )
        if (kind := _kind(outcome)) != _kind(first):
            raise InputError(
                f"{pair} give a {_kind(first)} and a {kind}, which are not on one scale. Compare families of one kind."
            )
        own, other = _responses(outcome, rows), _responses(first, np.arange(len(rows)))
        if own.shape != other.shape or not np.allclose(own, other, rtol=1e-9, atol=0):
            raise InputError(
                f"{pair} were fitted to different rows or responses: {first.name!r} and {outcome.name!r} do not "
                "have the same values. Fit both to one response, with any transform the same."
            )
        if not np.allclose(outcome.weights[rows], first.weights):
            raise InputError(f"{pair} give the rows different weights. Fit both with the same ones.")
        positions[name] = rows
    return positions


def _kind(outcome: Outcome) -> str:
    if outcome.family.has_classes:
        return "probability of a class"
    return "probability of an interval" if isinstance(outcome.family, Cox) and outcome.family.tied else "density"


def _responses(outcome: Outcome, rows: Ints) -> Floats:
    """Written alike, whichever family read them."""
    y = outcome.y[rows]
    if outcome.family.has_classes:
        return pd.factorize(y)[0].astype(float)
    return y[:, 0] if isinstance(outcome.family, Survival) and y[:, 1].all() else y


def _folds(validation: Validation) -> frozenset[frozenset[tuple[str, float]]]:
    labels = validation._outcome.fitted
    labels = labels.map(str) if labels.is_unique else pd.RangeIndex(len(labels)).map(str)
    return frozenset(frozenset(zip(labels[own.rows], own.weights, strict=True)) for own in validation._held)


def comparison_table(validations: Mapping[str, Validation]) -> pd.DataFrame:
    positions = align({name: own._outcome for name, own in validations.items()})
    pointwise = {name: own.pointwise.to_numpy()[positions[name]] for name, own in validations.items()}
    if len({(own._title, _folds(own)) for own in validations.values()}) > 1:
        raise InputError(
            "These were validated on different folds, and so would differ by chance. "
            "Use loo() for all, or give each kfold() the same k= and seed=, or the same folds=."
        )
    table = pd.DataFrame({name: own.summary() for name, own in validations.items()}).T.rename_axis("model")
    table = table.sort_values("elpd", ascending=False, kind="stable")
    differences = [pointwise[name] - pointwise[table.index[0]] for name in table.index]
    table.insert(2, "elpd_diff", [own.sum() for own in differences])
    table.insert(3, "se_diff", [next(iter(validations.values()))._outcome.standard_error(own) for own in differences])
    return table
