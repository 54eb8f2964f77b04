"""From a user's X and y to a network's standardised arrays, and the same again for new rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints
from hsstan.deep.likelihoods import NAMES
from hsstan.design.columns import recode, to_labels
from hsstan.design.design import Design
from hsstan.design.matrix import replay_any
from hsstan.design.numeric import Selection
from hsstan.design.recipe import Recipe
from hsstan.design.response import one_per_row
from hsstan.design.scaling import Scaling
from hsstan.design.values import read_values
from hsstan.errors import InputError, check_choice, quoted
from hsstan.families import Bernoulli, Categorical, Family, Response, resolve_family
from hsstan.machine import require_memory
from hsstan.matrices import Matrix


@contextmanager
def nothing_dropped() -> Iterator[None]:
    """A network has no ``missing=`` to advise."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace("pass missing='drop' to ", "")) from None


@dataclass(frozen=True)
class Inputs:
    recipe: Recipe | Selection
    columns: tuple[str, ...]  # of the user's X
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, design: Design, X: Any, *, standardize: bool, image: bool) -> Self:
        """Unless standardised, the columns share one scale. An image keeps constant pixels, and has one centre too."""
        assert design.matrix_columns
        recipe = Selection(design.matrix_columns, ()) if image else design.recipe
        values = _dense(replay_any(recipe, design.matrix_columns, X, "error")[0].X)
        if image:
            centre, scale = np.full(values.shape[1], values.mean()), np.full(values.shape[1], values.std())
        else:
            own = Scaling.of(values, design.weights)
            centre, scale = own.centre, own.scale if standardize else np.full_like(own.sd, np.mean(own.sd**2) ** 0.5)
        return cls(recipe, design.matrix_columns, centre, scale)

    def apply(self, X: Any) -> tuple[Floats, pd.Index]:
        with nothing_dropped():
            found, index = replay_any(self.recipe, self.columns, X, "error")
        values = (_dense(found.X) - self.centre) / self.scale
        if np.abs(values).max(initial=0) > 1e12:
            raise InputError("X has values over 1e12 sds from those that were fitted. Check its units.")
        return values, index


def _dense(X: Matrix) -> Floats:
    require_memory(20.0 * X.shape[0] * X.shape[1], "A network's inputs", "Use fewer rows or columns.")
    return X if isinstance(X, np.ndarray) else X.toarray()


@dataclass(frozen=True)
class Outcome:
    family: Family
    classes: tuple[str, ...]  # in the order of their codes
    centre: float
    scale: float

    @classmethod
    def of(cls, design: Design, family: Family | str | None) -> tuple[Self, Floats]:
        """Also returns the standardised response."""
        asked = resolve_family(family or ("categorical" if _has_ranks(design.response) else None), design.response)
        check_choice("family", asked.name, NAMES)
        found, y = asked.encode(design.response)
        classes = tuple(found.classes) if isinstance(found, Categorical) else ()
        if isinstance(found, Bernoulli):
            classes = tuple(sorted(design.response.classes(found.name)[0], key=lambda name: name == found.event))
        y, _, centre, scale = found.rescale(y, design.offset, design.weights)
        return cls(found, classes, centre, scale), y

    def encode(self, y: Any, index: pd.Index, *, aligned: bool) -> Floats:
        """A new response, in its own units."""
        column = one_per_row(y, "y", index, aligned=aligned)
        if not self.classes:
            response = read_values(column)
            if not self.family.has_sigma:
                response.require_counts(response.values, "Correct those rows.")
            return response.values
        codes, unknown = level_codes(column, self.classes, "y")
        if unknown:
            raise InputError(
                f"y has {quoted(unknown)}, and the network's classes are {quoted(self.classes)}. Correct y."
            )
        return codes.astype(float)


def _has_ranks(response: Response) -> bool:
    return response.ordered and len(response.levels or ()) > 2


def fitted_groups(groups: Any, X: Any, index: pd.Index) -> tuple[tuple[str, ...], Ints]:
    if groups is None:
        return (), np.full(len(index), -1)
    column = one_per_row(groups, "groups", index, aligned=isinstance(X, pd.DataFrame))
    known = to_labels(column, "groups").levels
    return known, level_codes(column, known, "groups")[0]


def new_group_codes(groups: Any, known: tuple[str, ...], X: Any, index: pd.Index, new_groups: str) -> Ints:
    """-1 is a group that was not fitted."""
    check_choice("new_groups", new_groups, ("error", "sample"))
    if groups is None:
        if known and new_groups == "error":
            raise InputError("Give each row's group, or pass new_groups='sample' to predict for groups not yet seen.")
        return np.full(len(index), -1)
    if not known:
        raise InputError("This network has no group effects. Give groups= to fit, with a label for each row.")
    column = one_per_row(groups, "groups", index, aligned=isinstance(X, pd.DataFrame))
    codes, unseen = level_codes(column, known, "groups")
    if unseen and new_groups == "error":
        raise InputError(
            f"The network has not seen the group {quoted(unseen)}. "
            "Pass new_groups='sample' to draw effects for it afresh, or correct those rows."
        )
    return codes


def level_codes(column: pd.Series, known: tuple[str, ...], name: str) -> tuple[Ints, list[str]]:
    """Positions among the known levels, or -1; and the levels that are not known."""
    labels = to_labels(column, name).spelt_as(known)
    if absent := int((labels.codes < 0).sum()):
        raise InputError(f"{name} is missing in {absent:,} rows. Fill them in, or leave those rows out.")
    return recode(labels.codes, labels.levels, known), sorted(set(labels.levels) - set(known))
