"""The levels and columns of group effects. Like a recipe, they are learned once and replayed on new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.design.columns import Columns, Labels, recode
from hsstan.design.recipe import Recipe
from hsstan.design.scaling import is_constant
from hsstan.design.syntax import Column
from hsstan.design.terms import Formula, GroupTerm
from hsstan.errors import InputError, quoted

INTERCEPT = "(Intercept)"
MOST_VARYING = 30


class GroupRows(NamedTuple):
    """A code past the grouping's levels is a position in ``unseen``."""

    Z: Floats
    codes: Ints
    unseen: tuple[str, ...] = ()


@dataclass(frozen=True)
class Varying:
    """The effects on the left of one bar. The intercept, if there is one, comes first."""

    intercept: bool
    slopes: Recipe
    correlated: bool

    def labels(self) -> list[str]:
        return [INTERCEPT] * self.intercept + self.slopes.labels()


@dataclass(frozen=True)
class Grouping:
    """Every effect that varies by the values of the columns ``by``."""

    by: tuple[str, ...]
    levels: tuple[str, ...]
    parts: tuple[Varying, ...]

    @property
    def name(self) -> str:
        return ":".join(self.by)

    def labels(self) -> list[str]:
        return [name for part in self.parts for name in part.labels()]

    def runs(self) -> tuple[int, ...]:
        """The sizes of the runs of neighbouring effects that are correlated."""
        sizes = [(len(part.labels()), part.correlated) for part in self.parts]
        return tuple(run for size, correlated in sizes for run in ([size] if correlated else [1] * size))

    def pairs(self) -> list[tuple[int, int]]:
        """Positions of the effects that are correlated, the later first."""
        run = np.repeat(np.arange(len(self.runs())), self.runs())
        return [(row, column) for row in range(len(run)) for column in range(row) if run[row] == run[column]]

    def columns(self) -> list[str]:
        return [*self.by, *(name for part in self.parts for name in part.slopes.columns())]

    def rows(self, columns: Columns) -> GroupRows:
        found, known = _combinations(self.by, columns).spelt_as(self.levels), set(self.levels)
        unseen = tuple(level for level in found.levels if level not in known)
        Z = [
            x
            for part in self.parts
            for x in (np.ones((columns.n_rows, int(part.intercept))), part.slopes.matrix(columns)[0])
        ]
        return GroupRows(np.hstack(Z), recode(found.codes, found.levels, self.levels + unseen), unseen)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"parts": [vars(part) | {"slopes": part.slopes.to_json()} for part in self.parts]}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        parts = (Varying(**part | {"slopes": Recipe.from_json(part["slopes"])}) for part in stored["parts"])
        return cls(tuple(stored["by"]), tuple(stored["levels"]), tuple(parts))


def learn_groupings(terms: Sequence[GroupTerm], columns: Columns) -> tuple[Grouping, ...]:
    """Those with the fewest levels come first, since samplers take each given those before it."""
    merged: dict[frozenset[str], list[GroupTerm]] = {}
    for term in terms:
        merged.setdefault(frozenset(term.by), []).append(term)
    return tuple(sorted((_learn(own, columns) for own in merged.values()), key=lambda found: len(found.levels)))


def _learn(terms: list[GroupTerm], columns: Columns) -> Grouping:
    def varying(term: GroupTerm) -> Varying:
        slopes = Recipe.learn(Formula(Column(""), term.slopes), columns, intercept=term.intercept)
        return Varying(term.intercept, slopes, term.correlated)

    by = terms[0].by
    grouping = Grouping(by, _combinations(by, columns).levels, tuple(map(varying, terms)))
    name = grouping.name
    count = sum(part.intercept + sum(block.width for block in part.slopes.blocks) for part in grouping.parts)
    if len(grouping.levels) < 2:
        raise InputError(f"The group {name!r} has one level, {grouping.levels[0]!r}. Take it out of the formula.")
    if count > MOST_VARYING:
        raise InputError(f"{count:,} effects vary by {name!r}, and the limit is {MOST_VARYING}. Name fewer.")
    labels = np.array(grouping.labels())
    if len(set(labels)) < len(labels):
        raise InputError(
            f"An effect varies by {name!r} twice ({quoted(labels.tolist())}). "
            "Write (0 + x | g) for a slope with no intercept."
        )
    constant = labels[is_constant(grouping.rows(columns).Z) & (labels != INTERCEPT)].tolist()
    constant += [block.name for part in grouping.parts for block in part.slopes.blocks if not block.width]
    if constant:
        raise InputError(f"{quoted(constant)} is constant, so it has no slope to vary by {name!r}. Take it out.")
    return grouping


def _combinations(by: Sequence[str], columns: Columns) -> Labels:
    """Those that occur, written a:b. A colon in a label is doubled, so that no two combinations read alike."""
    parts = [columns.labels(name) for name in by]
    if len(parts) == 1:
        return parts[0]
    found, codes = np.unique(np.column_stack([part.codes for part in parts]), axis=0, return_inverse=True)
    texts = [[level.replace(":", "::") for level in part.levels] for part in parts]
    levels = tuple(":".join(own[code] for own, code in zip(texts, row, strict=True)) for row in found)
    return Labels(codes.ravel(), levels)
