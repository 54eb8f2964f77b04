"""Turn each ``s()`` term into free columns for its null shape and one bundle for the rest, and find them again."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.design.columns import Columns
from hsstan.design.numeric import Selection
from hsstan.design.recipe import Recipe
from hsstan.design.scaling import is_constant
from hsstan.design.splines import DEFAULT_SIZE, SMALLEST_SIZE, Spline, distinct_values, is_smooth
from hsstan.design.syntax import Call, Chain, Column, Constant, Node, label, unparse
from hsstan.design.terms import Formula, Term
from hsstan.design.transforms import Evaluator, Memory
from hsstan.errors import InputError


def expand_smooths(formula: Formula, columns: Columns, default_size: int | None = None) -> Formula:
    _require_alone(formula)
    terms = {term.factors: term for term in formula.terms}
    for term in [term for term in formula.terms if is_smooth(term.factors[0])]:
        spline = _sized(_spline_of(term), columns, default_size or DEFAULT_SIZE)
        if not spline.null_degree and (spline.of,) in terms:
            raise InputError(
                f"{label(term.factors[0])} includes a line already. "
                f"Take {label(spline.of)!r} out of the formula, or write {spline.name} to leave the line unshrunk."
            )
        terms[term.factors] = Term((spline.call,), bundle=spline.name)
        terms |= {(node,): Term((node,), free=True) for node in _null_shape(spline)}
    return replace(formula, terms=tuple(terms.values()))


def _spline_of(term: Term) -> Spline:
    return next(Spline.read(node) for node in term.factors if is_smooth(node))


def _require_alone(formula: Formula) -> None:
    slopes, seen = [replace(term, free=True) for group in formula.groups for term in group.slopes], set()
    for term in (*formula.terms, *slopes):
        if not any(map(is_smooth, term.factors)):
            continue
        name = _spline_of(term).name
        if term.free or term.bundle or term.factors[1:]:
            raise InputError(
                f"{name} cannot be part of an interaction, free(), grouped() or a group effect. "
                "Add it to the formula with '+', or use poly() there."
            )
        if name in seen:
            raise InputError(f"{name} is in the formula twice, with different options. Keep one.")
        seen.add(name)


def _sized(spline: Spline, columns: Columns, default_size: int) -> Spline:
    name = label(spline.of)
    if isinstance(spline.of, Column) and columns.holds_labels(spline.of.name):
        raise InputError(f"{spline.name} needs numbers, but {name!r} is a factor. Add it to the formula without s().")
    x = Evaluator(columns, {}).numbers(spline.of)
    count = 1 if is_constant(x) else len(distinct_values(x))
    if count < (needed := spline.size or SMALLEST_SIZE):
        remedy = "Lower k, or leave it out." if count >= SMALLEST_SIZE else "Add it to the formula without s()."
        raise InputError(f"{spline.name} needs {needed} distinct values, but {name!r} has {count}. {remedy}")
    return replace(spline, size=spline.size or max(min(default_size, 2 * count // 3), SMALLEST_SIZE))


def _centred(spline: Spline) -> Call:
    return Call("center", (spline.of,))


def _null_shape(spline: Spline) -> list[Node]:
    line = Call("I", (spline.of,)) if isinstance(spline.of, Chain) else spline.of
    powers: list[Node] = [line, Call("I", (Chain((_centred(spline), Constant(2.0)), ("^",)),))]
    return powers[: spline.null_degree]


@dataclass(frozen=True)
class Smooth:
    """One ``s()`` term of a recipe, with the positions of its columns."""

    spline: Spline
    null: Ints
    shrunk: Ints
    memory: Memory

    @property
    def columns(self) -> Ints:
        """The first of these rises in a line with x."""
        return np.append(self.null, self.shrunk)

    def on_grid(self, count: int) -> tuple[Floats, Floats]:
        """Values of x across its fitted range, and ``columns`` at them."""
        learned = self.memory[unparse(self.spline.call)]
        x = np.linspace(learned[0], learned[1], count)
        centre = self.memory.get(unparse(_centred(self.spline)), [0])[0]
        null = [x, (x - centre) ** 2][: len(self.null)]
        return x, np.column_stack([*null, self.spline.columns(x, learned)])


def find_smooths(recipe: Recipe | Selection) -> list[Smooth]:
    if isinstance(recipe, Selection):
        return []
    starts = itertools.accumulate((block.width for block in recipe.blocks), initial=0)
    first = {own.factors[0].node: at for own, at in zip(recipe.blocks, starts, strict=False) if not own.factors[1:]}
    return [
        Smooth(
            spline,
            np.array([first[node] for node in _null_shape(spline)], int),
            first[spline.call] + np.arange(len(spline.degrees)),
            recipe.memory,
        )
        for spline in (Spline.read(node) for node in first if is_smooth(node))
    ]
