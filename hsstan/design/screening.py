"""Signs of trouble in the data. Each function returns the sentences to warn with, if any."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hsstan.arrays import Bools, Floats, Ints
from hsstan.design.grouping import Grouping
from hsstan.design.recipe import Recipe
from hsstan.design.syntax import label
from hsstan.errors import listing, quoted
from hsstan.matrices import (
    Centred,
    CentredSparse,
    Rescaled,
    column_range,
    column_squares,
    dense_columns,
    row_blocks,
    triangle,
)

_LEAK = 1e-6  # 1 - R^2
_OUTLIER = 8.0  # residual sds
_IDENTIFIER = re.compile(r"(?i:(^|[ _.-])id($|[ _.-])|^unnamed: 0$)|[a-z]I[Dd]$")


def constant_columns(labels: Sequence[str]) -> list[str]:
    return [f"Constant, and so left out of the model: {quoted(labels)}."] if labels else []


def identifiers(X: Floats, labels: Sequence[str]) -> list[str]:
    """Columns that are named like one, and give each row its own whole number."""
    named = ((name, X[:, at]) for at, name in enumerate(labels) if _IDENTIFIER.search(name))
    found = [name for name, values in named if not (values % 1).any() and len(np.unique(values)) == len(values)]
    if not found:
        return []
    return [
        f"{quoted(found)} looks like an identifier, and is fitted as a predictor. If the rows were numbered by their "
        f"outcome, that flatters the fit. Leave it out with '- `{found[0]}`'."
    ]


def only_crossed(names: Sequence[str]) -> list[str]:
    if not names:
        return []
    return [
        f"{quoted(names)} has no effect of its own, since '.' passes over a column that is named elsewhere. "
        "Write a*b to have a, b and their product; or if this is meant, add '- a - b'."
    ]


def duplicate_columns(X: Centred, labels: Sequence[str]) -> list[str]:
    """Centred columns that are multiples of each other have one fingerprint, so sorting finds them."""
    probes = np.random.default_rng(0).standard_normal((3, X.shape[0]))
    prints = np.abs(probes @ X) / np.sqrt(column_squares(X))
    order = prints[0].argsort(kind="stable")
    starts = np.flatnonzero(np.abs(np.diff(prints[:, order])).max(axis=0, initial=0) > 1e-7) + 1
    bounds = np.column_stack([np.append(0, starts), np.append(starts, len(order))])
    groups = sorted(sorted(order[start:end]) for start, end in bounds[np.diff(bounds)[:, 0] > 1])
    if not groups:
        return []
    named = listing(("(" + quoted((labels[column] for column in group), 4) + ")" for group in groups), 4)
    return [
        f"These columns are copies of each other, apart from their units: {named}. "
        "The data cannot tell them apart, so they share their effect. Keep one of each."
    ]


def dependent_free_terms(X: Centred, free: Bools, labels: Sequence[str]) -> list[str]:
    """Three or more free columns of which one follows from the others. Two are ``duplicate_columns``."""
    if not 2 < free.sum() < X.shape[0]:
        return []
    R = triangle((rows for _, rows in row_blocks(X, free)), int(free.sum()))
    _, values, vectors = np.linalg.svd(R / np.linalg.norm(R, axis=0))
    involved = np.flatnonzero(free)[(np.abs(vectors[values < 1e-8]) > 1e-4).any(axis=0)]
    if len(involved) < 3:
        return []
    return [
        f"The free terms {quoted(labels[column] for column in involved.tolist())} are linearly dependent, "
        "so only the prior tells their effects apart. Leave one out."
    ]


def separating_columns(X: Centred, y: Floats, labels: Sequence[str], response: str) -> list[str]:
    def range_within(rows: Bools) -> tuple[Floats, Floats]:
        if isinstance(X, CentredSparse):
            return column_range(X.values[rows])
        values, where = X.values if isinstance(X, Rescaled) else X, rows[:, None]
        return values.min(axis=0, where=where, initial=np.inf), values.max(axis=0, where=where, initial=-np.inf)

    (event_low, event_high), (other_low, other_high) = range_within(y == 1), range_within(y != 1)
    separating = np.flatnonzero((event_low > other_high) | (event_high < other_low)).tolist()
    if not separating:
        return []
    return [
        f"{quoted(labels[column] for column in separating)} separates the two values of {response!r} perfectly, "
        "so the prior sets the size of its effect. Check that it is not derived from the response."
    ]


def unexplained_by_single_columns(X: Centred, y: Floats) -> dict[int, float]:
    """For each column that alone explains almost all of ``y``, the residual sd over that of ``y``. All are centred."""
    products, squares = y @ X, column_squares(X)
    close = np.flatnonzero(products**2 > (1 - _LEAK) * (y @ y) * squares)
    residuals = y[:, None] - products[close] / squares[close] * dense_columns(X, close)
    return dict(zip(close.tolist(), (np.linalg.norm(residuals, axis=0) / np.linalg.norm(y)).tolist(), strict=True))


def leak(suspects: str, share: float, response: str) -> list[str]:
    """``share`` is the residual sd that the suspects leave, over that of the response."""
    if share**2 > _LEAK:
        return []
    return [f"The response {response!r} all but equals {suspects}. Take out any column that is derived from it."]


def similar_levels(recipe: Recipe, groupings: Sequence[Grouping]) -> list[str]:
    """Levels that differ only as typing does. Short ones are exempt: AA and Aa are different genotypes."""
    spellings: dict[tuple[str, str], set[str]] = defaultdict(set)
    factors = [(label(own.node), own.levels) for block in recipe.blocks for own in block.factors if own.levels]
    for name, levels in [*factors, *((grouping.name, grouping.levels) for grouping in groupings)]:
        for level in levels:
            plain = " ".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".,;\0")
            if len(plain) > 3:
                spellings[name, plain].add(level)
    similar = [f"{name!r} has {quoted(sorted(found))}" for (name, _), found in spellings.items() if len(found) > 1]
    if not similar:
        return []
    return [f"These are fitted as different levels: {listing(similar, 4)}. If they are the same, spell them alike."]


def far_rows(residuals: Floats) -> tuple[Ints, float]:
    """Those far beyond the sd of the others, furthest first, and that sd.

    The largest few are left out of it, or they would mask each other. Trimming 2% of a normal takes 7% off its sd.
    """
    if len(residuals) < 20:
        return np.empty(0, np.intp), 0.0
    sd = np.sqrt(np.sort(residuals**2)[: -(len(residuals) // 50 + 1)].mean()) / 0.93
    far = np.flatnonzero(np.abs(residuals) > _OUTLIER * sd)
    return far[np.argsort(-np.abs(residuals[far]))], sd


def outlying_rows(residuals: Floats, index: pd.Index, response: str) -> list[str]:
    far, sd = far_rows(residuals)
    if not len(far):
        return []
    return [
        f"{response!r} is up to {abs(residuals[far[0]]) / sd:.0f} noise sds from the fit in row "
        f"{quoted(index[far].tolist())}, which pulls a Gaussian fit far. Check for an error; if the value is real, "
        "transform the response, or use hsstan.fit with family='student_t'."
    ]
