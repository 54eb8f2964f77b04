"""What is held out together."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints
from hsstan.errors import InputError, check_count, quoted
from hsstan.families import Binomial, Survival
from hsstan.results.record import Record

_DEFAULT_FOLDS, _MOST_STRATA = 10, 10


class Held(NamedTuple):
    rows: Ints
    weights: Floats  # that are taken from them


def unit_weights(record: Record) -> Floats:
    """The weight of one observation in each row.

    In a table of counts that is 1: to hold a whole row out would remove every case of its kind. Other weights
    stress a single observation, whose copies must not stay behind to predict it.
    """
    weights = record.weights
    if (weights == 1).all() or (weights % 1).any():
        return weights
    spread = np.random.default_rng(0).standard_normal(len(record.sd)) / np.where(record.sd, record.sd, 1)
    keys = [np.round(record.X @ spread, 8), record.offset, *(own.codes for own in record.groups)]
    shared = pd.DataFrame(dict(enumerate(keys))).duplicated(keep=False)
    return np.ones_like(weights) if shared.mean() > 0.5 else weights


def split(record: Record, k: int | None, groups: Any, folds: Any, seed: int) -> list[Held]:
    if folds is not None:
        if k is not None or groups is not None:
            raise InputError("folds= gives each row's fold, so leave out k= and groups=.")
        return _whole_rows(record, _codes(record, "folds", folds))
    rng, codes = np.random.default_rng(seed), None if groups is None else _codes(record, "groups", groups)
    units = unit_weights(record)
    counts = np.rint(record.weights / units).astype(int)
    most = int(counts.sum() if codes is None else codes.max() + 1)
    k = min(_DEFAULT_FOLDS, most) if k is None else k
    check_count("k", k, 2)
    if k > most:
        raise InputError(f"k={k} is more than the {most:,} {'rows' if codes is None else 'groups'}. Give fewer folds.")
    if codes is not None:
        return _whole_rows(record, _grouped(rng, codes, k))
    if (counts > 1).any():  # dealt evenly, each fold would be a copy of the rest
        dealt = rng.multinomial(counts, np.full(k, 1 / k)).T
        return [Held(np.flatnonzero(own), own[own > 0].astype(float)) for own in dealt if own.any()]
    return _whole_rows(record, _stratified(rng, _strata(record, k), k))


def _whole_rows(record: Record, folds: Ints) -> list[Held]:
    return [Held(rows := np.flatnonzero(folds == fold), record.weights[rows]) for fold in range(folds.max() + 1)]


def _codes(record: Record, name: str, labels: Any) -> Ints:
    if isinstance(labels, str):
        labels = _group_codes(record, name, labels)
    if isinstance(labels, pd.Series) and not labels.index.equals(record.index):
        # As text, which is how a saved fit has them.
        labels, wanted = labels.set_axis(labels.index.map(str)), record.index.map(str)
        if not (labels.index.equals(wanted) or (labels.index.is_unique and wanted.isin(labels.index).all())):
            raise InputError(
                f"The index of {name} does not name each fitted row once. Give the data a unique index, "
                "or pass an array with a label for each row that was fitted, to match them by position."
            )
        labels = labels.reindex(wanted)
    if np.shape(labels) != (n := len(record.y),):
        raise InputError(f"{n:,} rows were fitted, but {name} has the shape {np.shape(labels)}. Give one label a row.")
    codes, levels = pd.factorize(np.asarray(labels, object), sort=False)
    if (codes < 0).any() or len(levels) < 2:
        raise InputError(f"{name} needs two labels or more, and none missing. Give every row one.")
    return codes


def _group_codes(record: Record, name: str, group: str) -> Ints:
    known = [grouping.name for grouping in record.model.groupings]
    if group not in known:
        named = f"the name of a group ({quoted(known)}), or " if known else ""
        raise InputError(f"{name}={group!r}: a fit keeps no table. Give {named}the column, as data[{group!r}].")
    first, *others = (table.groups[known.index(group)].codes for table in record.parts)
    if any((codes != first).any() for codes in others):
        raise InputError(f"{group!r} was imputed, so a level has other rows in each table. Give {name}= a label a row.")
    return first


def _strata(record: Record, k: int) -> Floats:
    family, y = record.model.family, record.y
    if family.has_classes:
        return y
    values = y if y.ndim == 1 else y[:, 0] if isinstance(family, Survival) else Binomial.shares(y)
    count = min(max(len(y) // (2 * k), 1), _MOST_STRATA)
    bands = np.quantile(values, np.arange(1, count + 1) / count).searchsorted(values)
    return 1.0 * bands + (count * y[:, 1] if isinstance(family, Survival) else 0)


def _stratified(rng: np.random.Generator, strata: Floats, k: int) -> Ints:
    folds = np.empty(len(strata), int)
    folds[np.lexsort([rng.random(len(strata)), strata])] = np.arange(len(strata)) % k
    return folds


def _grouped(rng: np.random.Generator, codes: Ints, k: int) -> Ints:
    """The largest groups go first, each to the fold with the fewest rows."""
    sizes, totals = np.bincount(codes), np.zeros(k, int)
    folds = np.empty(len(sizes), int)
    for group in np.lexsort([rng.random(len(sizes)), -sizes]):
        folds[group] = totals.argmin()
        totals[folds[group]] += sizes[group]
    return folds[codes]
