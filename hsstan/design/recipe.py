"""How each column of the design is made from a table. It is learned once, and replayed exactly on new rows."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from hsstan.arrays import Bools, Floats, Ints
from hsstan.design.columns import Columns, Labels, recode, to_labels
from hsstan.design.splines import Spline, is_smooth
from hsstan.design.syntax import Call, Column, Constant, Node, columns_in, label, parse_expression, unparse
from hsstan.design.terms import Formula
from hsstan.design.transforms import Evaluator, Memory, degree
from hsstan.errors import InputError, quoted
from hsstan.labels import label_of


@dataclass(frozen=True)
class Factor:
    """One expression of a term. A categorical one has ``levels``, and drops the first if ``contrast``."""

    node: Node
    levels: tuple[str, ...] | None = None
    contrast: bool = False

    @property
    def name(self) -> str:
        return Spline.read(self.node).name if is_smooth(self.node) else label(self.node)

    def labels(self) -> list[str]:
        name = self.name
        if is_smooth(self.node):
            return [f"{name}[{degree}]" for degree in Spline.read(self.node).degrees]
        if self.levels is not None:
            return [f"{name}[{'T.' * self.contrast}{level}]" for level in self.levels[self.contrast :]]
        if isinstance(self.node, Call) and self.node.function == "poly":
            return [f"{name}[{order + 1}]" for order in range(degree(self.node))]
        return [name]

    def values(self, evaluator: Evaluator) -> Floats:
        if self.levels is None:
            values = evaluator.numbers(self.node)
            return values if values.ndim == 2 else values[:, None]
        found = _labels(self.node, evaluator).spelt_as(self.levels)
        if unknown := sorted(set(found.levels) - set(self.levels)):
            raise InputError(
                f"{label(self.node)!r} has the level {quoted(unknown)}, which the fit has not seen. "
                f"The known levels are {quoted(self.levels, 20)}. Recode or remove those rows."
            )
        codes = recode(found.codes, found.levels, self.levels)
        return 1.0 * (codes[:, None] == np.arange(self.contrast, len(self.levels)))


@dataclass(frozen=True)
class Block:
    """The columns of one term: every product of its factors' columns, less those at the positions ``left_out``."""

    factors: tuple[Factor, ...]
    free: bool
    left_out: tuple[int, ...] = ()
    bundle: str | None = None

    @property
    def name(self) -> str:
        return ":".join(factor.name for factor in self.factors)

    @cached_property
    def width(self) -> int:
        return math.prod(len(factor.labels()) for factor in self.factors) - len(self.left_out)

    def labels(self) -> list[str]:
        products, left_out = itertools.product(*(factor.labels() for factor in self.factors)), set(self.left_out)
        return [":".join(parts) for position, parts in enumerate(products) if position not in left_out]

    def values(self, evaluator: Evaluator) -> Floats:
        product, *others = (factor.values(evaluator) for factor in self.factors)
        for other in others:
            with np.errstate(over="ignore", invalid="ignore"):
                product = np.hstack([column[:, None] * other for column in product.T] or [product])
            if not np.isfinite(product).all():
                raise InputError(f"The product {self.name} overflows. Rescale its columns.")
        return np.delete(product, self.left_out, axis=1) if self.left_out else product


@dataclass(frozen=True)
class Recipe:
    blocks: tuple[Block, ...]
    offsets: tuple[Node, ...]
    memory: Memory

    @classmethod
    def learn(cls, formula: Formula, columns: Columns, *, intercept: bool = True) -> Self:
        """Decide what is categorical and how it is coded. The transforms learn on the first call of ``matrix``."""
        evaluator = Evaluator(columns, {})
        nodes = dict.fromkeys(node for term in formula.terms for node in term.factors)
        levels = {node: _learn_levels(node, evaluator) for node in nodes}
        present = {frozenset(term.factors) for term in formula.terms} | ({frozenset[Node]()} if intercept else set())

        def factors(term: tuple[Node, ...]) -> Iterator[Factor]:
            # A level is the baseline only where the rest of the term is in the model to stand for it.
            for node in term:
                yield Factor(node, levels[node], levels[node] is not None and frozenset(term) - {node} in present)

        blocks = tuple(Block(tuple(factors(term.factors)), term.free, (), term.bundle) for term in formula.terms)
        return cls(blocks, formula.offsets, evaluator.memory)

    def columns(self) -> list[str]:
        nodes = [*(factor.node for block in self.blocks for factor in block.factors), *self.offsets]
        return list(dict.fromkeys(name for node in nodes for name in columns_in(node)))

    def labels(self) -> list[str]:
        return [name for block in self.blocks for name in block.labels()]

    def free(self) -> Bools:
        return np.array([block.free for block in self.blocks], bool).repeat([block.width for block in self.blocks])

    def bundles(self) -> list[Ints]:
        """Positions of the columns of each grouped() term."""
        found: dict[str, list[int]] = {}
        for block, end in zip(self.blocks, itertools.accumulate(block.width for block in self.blocks), strict=True):
            if block.bundle and block.width:
                found.setdefault(block.bundle, []).extend(range(end - block.width, end))
        return [np.array(columns) for columns in found.values()]

    def matrix(self, columns: Columns) -> tuple[Floats, Floats]:
        """The design matrix and the offset, in the data's own units."""
        evaluator = Evaluator(columns, self.memory)
        X, start = np.empty((columns.n_rows, sum(block.width for block in self.blocks)), order="F"), 0
        for block in self.blocks:
            values = block.values(evaluator)
            X[:, start : start + values.shape[1]] = values
            start += values.shape[1]
        return X, sum(map(evaluator.numbers, self.offsets), np.zeros(columns.n_rows))

    def without(self, unwanted: Bools) -> Self:
        """The recipe less these columns. A term that loses all of its own is no longer read from new data."""
        blocks, start = [], 0
        for block in self.blocks:
            own = unwanted[start : start + block.width]
            start += len(own)
            if not own.all():
                blocks.append(replace(block, left_out=tuple(np.flatnonzero(own).tolist())) if own.any() else block)
        return replace(self, blocks=tuple(blocks))

    def to_json(self) -> dict[str, Any]:
        blocks = [
            {own.name: getattr(block, own.name) for own in fields(block)}
            | {"factors": [vars(factor) | {"node": unparse(factor.node)} for factor in block.factors]}
            for block in self.blocks
        ]
        return {"blocks": blocks, "offsets": [unparse(node) for node in self.offsets], "memory": self.memory}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        def factor(node: str, levels: Sequence[str] | None, contrast: bool) -> Factor:
            return Factor(parse_expression(node), None if levels is None else tuple(levels), contrast)

        blocks = tuple(
            Block(
                tuple(factor(**own) for own in block["factors"]),
                block["free"],
                tuple(block["left_out"]),
                block.get("bundle"),
            )
            for block in stored["blocks"]
        )
        return cls(blocks, tuple(map(parse_expression, stored["offsets"])), stored["memory"])


def _labels(node: Node, evaluator: Evaluator) -> Labels:
    inner = node.arguments[0] if isinstance(node, Call) else node
    if isinstance(inner, Column):
        return evaluator.columns.labels(inner.name)
    return to_labels(pd.Series(evaluator.numbers(inner)), label(inner))


def _learn_levels(node: Node, evaluator: Evaluator) -> tuple[str, ...] | None:
    match node:
        case Column(name) if evaluator.columns.holds_labels(name):
            levels, n = _labels(node, evaluator).levels, evaluator.columns.n_rows
            if len(levels) == n > 2 or len(levels) > max(n / 2, 20):
                raise InputError(
                    f"Column {name!r} has {len(levels):,} different labels in {n:,} rows, like an identifier. "
                    f"Exclude it with '- {unparse(node)}' in the formula, or use C({unparse(node)}) for a factor."
                )
            return levels
        case Call("C", _, ()):
            return _labels(node, evaluator).levels
        case Call("C", _, ((_, Constant(value)),)):
            levels, baseline = _labels(node, evaluator).levels, label_of(value)
            if baseline not in levels:
                raise InputError(f"{label(node)}: the baseline must be one of the levels {quoted(levels, 20)}.")
            return (baseline, *(level for level in levels if level != baseline))
    return None
