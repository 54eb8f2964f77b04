"""Which rows are held out together."""

from typing import Any

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints
from hsstan.errors import InputError, check_count, quoted
from hsstan.families import Bernoulli, Categorical, Ordinal, Survival
from hsstan.results.record import Record

_DEFAULT_FOLDS, _MOST_STRATA = 10, 10


def assign_folds(record: Record, k: int | None, groups: Any, folds: Any, seed: int) -> Ints:
    """Each fitted row's fold, from 0."""
    if folds is not None:
        if k is not None or groups is not None:
            raise InputError("folds= gives each row's fold, so leave out k= and groups=.")
        return _codes(record, "folds", folds)
    rng, codes = np.random.default_rng(seed), None if groups is None else _codes(record, "groups", groups)
    units = len(record.y) if codes is None else int(codes.max()) + 1
    k = min(_DEFAULT_FOLDS, units) if k is None else k
    check_count("k", k, 2)
    if k > units:
        raise InputError(f"k={k} is more than the {units:,} {'rows' if codes is None else 'groups'}. Give fewer folds.")
    return _stratified(rng, _strata(record, k), k) if codes is None else _grouped(rng, codes, k)


def _codes(record: Record, name: str, labels: Any) -> Ints:
    known, n = (
        {own.name: rows.codes for own, rows in zip(record.model.groupings, record.groups, strict=True)},
        len(record.y),
    )
    if isinstance(labels, str):
        if labels not in known:
            named = f"the name of a group ({quoted(known)}), or " * bool(known)
            raise InputError(f"{name}={labels!r}: a fit keeps no table. Give {named}the column, as data[{labels!r}].")
        labels = known[labels]
    if isinstance(labels, pd.Series) and not labels.index.equals(record.index):
        # As text, which is how a saved fit has them.
        labels, wanted = labels.set_axis(labels.index.map(str)), record.index.map(str)
        if not (labels.index.equals(wanted) or (labels.index.is_unique and wanted.isin(labels.index).all())):
            raise InputError(f"{name} lacks the fitted rows' index. Pass {name}.to_numpy() to match rows by position.")
        labels = labels.reindex(wanted)
    if np.shape(labels) != (n,):
        raise InputError(f"{n:,} rows were fitted, but {name} has the shape {np.shape(labels)}. Give one label a row.")
    codes, levels = pd.factorize(np.asarray(labels, object), sort=False)
    if (codes < 0).any() or len(levels) < 2:
        raise InputError(f"{name} needs two labels or more, and none missing. Give every row one.")
    return codes


def _strata(record: Record, k: int) -> Floats:
    family, y = record.model.family, record.y
    if isinstance(family, Bernoulli | Ordinal | Categorical):
        return y
    values = y if y.ndim == 1 else y[:, 0] if isinstance(family, Survival) else y[:, 0] / np.maximum(y[:, 1], 1)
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
