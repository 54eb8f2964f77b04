"""Expand a formula's operators into a list of terms."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from hsstan.design.syntax import Call, Chain, Column, Constant, Dot, Node, columns_in, label, parse_formula
from hsstan.design.transforms import check_expression
from hsstan.errors import InputError
from hsstan.machine import require_memory

MAX_TERMS = 1_000_000  # of one crossing
MAX_MADE = 10_000_000  # by all the crossings and dots of a formula
MAX_FACTORS = 100


@dataclass(frozen=True)
class Term:
    """The product of its factors."""

    factors: tuple[Node, ...]
    free: bool = False
    bundle: str | None = None  # terms of one grouped() share a local scale


@dataclass(frozen=True)
class GroupTerm:
    """``(1 + slopes | by)``."""

    by: tuple[str, ...]
    intercept: bool
    slopes: tuple[Term, ...]
    correlated: bool


@dataclass(frozen=True)
class Formula:
    response: Node
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...] = ()
    groups: tuple[GroupTerm, ...] = ()
    weights: str | None = None
    moving: frozenset[frozenset[Node]] = frozenset()  # the factors of each term in tv(). The intercept has none.
    only_crossed: tuple[str, ...] = ()  # columns that '.' passed over, since a product names them

    def columns(self) -> list[str]:
        terms = [*self.terms, *(term for group in self.groups for term in group.slopes)]
        nodes = [self.response, *(factor for term in terms for factor in term.factors), *self.offsets]
        names = [name for node in nodes for name in columns_in(node)]
        names += [name for group in self.groups for name in group.by]
        return list(dict.fromkeys(names if self.weights is None else [*names, self.weights]))


# Keyed by the set of factors, since a:b is b:a.
_Terms: TypeAlias = dict[frozenset[Node], Term]


def expand(
    formula: str, columns: Sequence[str], weights: str | None = None, time: str | None = None, rows: int = 0
) -> tuple[Formula, list[str]]:
    """The formula's terms for a table with these columns and at least these rows, and every column that it names."""
    response, right = parse_formula(formula)
    match response:
        case Chain(parts, operators) if set(operators) == {"+"}:
            outcomes = parts
        case Call("Surv" | "Trials" as wrapper, parts, ()) if len(parts) == 2:
            outcomes = parts if wrapper == "Surv" else parts[:1]  # a total may be a predictor too
        case _:
            parts = outcomes = (response,)
    if any(isinstance(part, Chain | Constant | Dot) for part in parts) and not isinstance(response, Call):
        raise InputError(
            f"The left of '~' must be one column, a function of columns such as log(y) or I(a - b), "
            f"or several of those joined by '+', not {label(response)!r}."
        )
    for part in parts:
        check_expression(part)
    used = {*columns_in(response), *_used(right), weights, time}
    unused = [name for name in columns if name not in used]
    count = _Budget().count(right, len(unused))
    # Half of what the design will ask for, since the count may have a:b and b:a.
    require_memory(8.0 * rows * count, f"A design of {rows:,} rows and {count:,} terms", "Use fewer rows or terms.")
    expander = _Expander(unused)
    terms = expander.terms(right, top=True)
    slopes = {frozenset(term.factors) for group in expander.groups for term in group.slopes}
    if both := [part for part in outcomes if frozenset([part]) in terms or frozenset([part]) in slopes]:
        raise InputError(f"The response {label(both[0])!r} is also a predictor. Take it off the right of '~'.")
    if not (terms or expander.groups or expander.moving):
        raise InputError("The formula has no predictor. Name one, or use '.' for all other columns.")
    offsets, groups = (tuple(dict.fromkeys(expander.offsets)), tuple(dict.fromkeys(expander.groups)))
    found = Formula(response, tuple(terms.values()), offsets, groups, weights, frozenset(expander.moving))
    if any(frozenset([Column(name)]) in terms for name in unused):
        found = replace(found, only_crossed=_only_crossed(right, found.terms))
    return found, columns_in(response) + columns_in(right)


def _only_crossed(right: Node, terms: Sequence[Term]) -> tuple[str, ...]:
    """Those with no term of their own, unless the formula removes that."""
    crossed = [
        factor.name for term in terms if term.factors[1:] for factor in term.factors if isinstance(factor, Column)
    ]
    alone = {name for term in terms if crossed and not term.factors[1:] for name in columns_in(term.factors[0])}
    removed = Counter(columns_in(right)) - Counter(_used(right))
    return tuple(name for name in dict.fromkeys(crossed) if name not in alone and name not in removed)


def _used(node: Node) -> Iterator[str]:
    """Columns that ``.`` leaves out: those that the formula names, other than to remove them or as a group's slopes."""
    match node:
        case Chain(operands, operators):
            for operator, operand in zip(("+", *operators), operands, strict=True):
                if operator != "-":
                    yield from _used(operand)
        case Call("" | "free" | "grouped" | "tv", (inner,)) | Call("|" | "||", (_, inner)):
            yield from _used(inner)
        case _:
            yield from columns_in(node)


class _Budget:
    """The terms that a formula may yet make."""

    def __init__(self) -> None:
        self._left = MAX_MADE

    def spend(self, count: int) -> int:
        self._left -= count
        if self._left < 0:
            raise InputError(
                f"The formula's dots and crossings make over {MAX_MADE:,} terms, which passes the limit. "
                "Name the terms that you need."
            )
        return count

    def cross(self, left: int, right: int) -> int:
        if left * right > MAX_TERMS:
            raise InputError(
                f"The formula crosses {left:,} terms with {right:,}, which passes the limit of "
                f"{MAX_TERMS:,} products. Name the interactions that you need."
            )
        return self.spend(left * right)

    def count(self, node: Node, dot: int) -> int:
        """Its terms, if none is repeated. Making them could take a minute to reach a limit."""
        match node:
            case Dot():
                return self.spend(dot)
            case Call("" | "free" | "grouped" | "tv", (inner,)):
                return self.count(inner, dot)
            case Call("|" | "||", (effects, _)):
                self.count(effects, dot)
            case Chain((first, Constant(float(order))), ("^",)):
                size = base = self.count(first, dot)
                for length in range(2, min(int(order), base) + 1):
                    self.cross(size, base)
                    size += math.comb(base, length)
                return size
            case Chain((first, *rest), operators):
                size = self.count(first, dot)
                for operator, other in zip(operators, (self.count(own, dot) for own in rest), strict=True):
                    products = self.cross(size, other) if operator in "*:" else 0
                    size = {":": products, "-": max(size - other, 0)}.get(operator, size + other + products)
                return size
        return 1


class _Expander:
    def __init__(self, unused: list[str]) -> None:
        self._unused, self._budget = unused, _Budget()
        self.offsets: list[Node] = []
        self.groups: list[GroupTerm] = []
        self.moving: set[frozenset[Node]] = set()

    def terms(self, node: Node, *, top: bool = False) -> _Terms:
        match node:
            case Dot():
                return {frozenset([Column(name)]): Term((Column(name),)) for name in self._unused}
            case Call("", (inner,)):
                return self.terms(inner, top=top)
            case Call("free", (inner,), ()):
                return {key: Term(term.factors, free=True) for key, term in self.terms(inner, top=top).items()}
            case Call("grouped", (inner,), ()):
                name = label(node)
                return {
                    key: term if term.free else replace(term, bundle=name) for key, term in self.terms(inner).items()
                }
            case Call("|" | "||" as bars, (effects, by)) if top:
                intercept, slopes = self._varying(effects)
                self.groups += [GroupTerm(own, intercept, slopes, bars == "|") for own in _groups(by)]
                return {}
            case Call("offset", (inner,), ()) if top:
                check_expression(inner)
                self.offsets.append(inner)
                return {}
            case Call("tv", (inner,), ()) if top:
                added = inner.operands if isinstance(inner, Chain) and inner.operators[0] in ("+", "-") else (inner,)
                moving = self.terms(inner, top=True)
                self.moving |= {*moving, *([frozenset[Node]()] if Constant(1) in added else [])}
                return moving
            case Call("tv"):
                raise InputError(
                    f"{label(node)}: write tv(a + b), or tv(1 + a) to move the intercept too, and add it with '+'."
                )
            case Call("free" | "grouped" | "offset"):
                raise InputError(
                    f"{label(node)}: write free(a + b), grouped(a + b) or offset(a) with one argument, "
                    "and add an offset with '+'."
                )
            case Constant(1) if top:
                return {}
            case Constant(0 | 1) | Call("-", (Constant(1),)):
                raise InputError("The model always has one intercept. Take the '0' or '1' out of the formula.")
            case Constant() | Call("-"):
                raise InputError(
                    f"{label(node)} is not a term. Put backticks around a column's name, and arithmetic inside I()."
                )
            case Chain():
                return self._chain(node, top)
        check_expression(node, may_be_factor=True)
        return {frozenset([node]): Term((node,))}

    def _varying(self, node: Node) -> tuple[bool, tuple[Term, ...]]:
        """The left of a bar: whether it has an intercept, and its slopes."""
        if not (isinstance(node, Chain) and node.operators[0] in ("+", "-")):
            node = Chain((node,), ())
        intercept, slopes = True, _Terms()
        for sign, part in zip(("+", *node.operators), node.operands, strict=True):
            match sign, part:
                case ("+", Constant(0) | Call("-", (Constant(1),))) | ("-", Constant(1)):
                    intercept = False
                case "+", Constant(1):
                    pass
                case "+", _:
                    slopes |= self.terms(part)
                case _:
                    for key in self.terms(part):
                        slopes.pop(key, None)
        if not (intercept or slopes):
            raise InputError(f"({label(node)} | ...) has no effect to vary. Write (1 | g) or (0 + x | g).")
        return intercept, tuple(slopes.values())

    def _chain(self, chain: Chain, top: bool) -> _Terms:
        top = top and chain.operators[0] in ("+", "-")
        terms = self.terms(chain.operands[0], top=top)
        for operator, operand in zip(chain.operators, chain.operands[1:], strict=True):
            match operator, operand:
                case "+", _:
                    _add(terms, self.terms(operand, top=top))
                case "-", _:
                    removed = [terms.pop(key, None) for key in self.terms(operand)]
                    # A bare column may be absent already, since '.' skips those that are used elsewhere.
                    if not any(removed) and isinstance(operand, Call) and operand.function:
                        raise InputError(
                            f"{label(operand)} is not a term, so it cannot be removed. Name the column itself."
                        )
                case ":", _:
                    terms = self._cross(terms, self.terms(operand))
                case "*", _:
                    right = self.terms(operand)
                    _add(terms, right, self._cross(terms, right))
                case "^", Constant(float(order)) if order >= 1 and order.is_integer() and len(terms) > 1:
                    base = dict(terms)
                    for _ in range(min(int(order), len(base)) - 1):
                        _add(terms, self._cross(terms, base))
                case _:
                    raise InputError(
                        f"{operator!r} in {label(chain)} does not combine terms. For arithmetic write "
                        f"I({label(chain)}); for a name with that symbol in it, use backticks."
                    )
        return terms

    def _cross(self, left: _Terms, right: _Terms) -> _Terms:
        self._budget.cross(len(left), len(right))
        crossed: _Terms = {}
        for (left_key, a), (right_key, b) in itertools.product(left.items(), right.items()):
            _require_few(key := left_key | right_key)
            if (known := crossed.get(key)) is None:
                crossed[key] = Term(tuple(dict.fromkeys(a.factors + b.factors)), a.free and b.free)
            elif a.free and b.free:
                crossed[key] = replace(known, free=True)
        return crossed


def _require_few(parts: Collection[Node]) -> None:
    if len(parts) > MAX_FACTORS:
        raise InputError(f"A product or a group has over {MAX_FACTORS} parts, the limit. Compute it as a column.")


def _add(terms: _Terms, *more: _Terms) -> None:
    """A term that is free anywhere is free."""
    for key, term in itertools.chain.from_iterable(part.items() for part in more):
        known = terms.setdefault(key, term)
        if known.bundle and term.bundle and known.bundle != term.bundle:
            raise InputError(f"{':'.join(map(label, term.factors))} is in two grouped() terms. Keep it in one.")
        if term.free or (term.bundle and not known.free):
            terms[key] = replace(term, factors=known.factors)


def _groups(node: Node) -> list[tuple[str, ...]]:
    """The right of a bar: a/b is a and a:b."""
    match node:
        case Column(name):
            return [(name,)]
        case Call("" | "C", (inner,), ()):
            return _groups(inner)
        case Chain(operands, operators) if set(operators) in ({":"}, {"/"}):
            _require_few(operands)
            parts = [_groups(operand) for operand in operands]
            if all(len(own) == 1 for own in parts):
                nested = [tuple(dict.fromkeys(own)) for own in itertools.accumulate(own[0] for own in parts)]
                return nested if "/" in operators else nested[-1:]
    raise InputError(
        f"A group is a column, a:b, or a/b for b nested in a, not {label(node)}. "
        "For crossed groups, add (1 | a) + (1 | b)."
    )
