"""The functions and arithmetic that a formula may use. What they learn from the data is kept for new rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hsstan.arrays import Bools, Floats
from hsstan.design.columns import Columns
from hsstan.design.scaling import is_constant
from hsstan.design.splines import Spline
from hsstan.design.syntax import Call, Chain, Column, Constant, Dot, Node, children, unparse
from hsstan.errors import InputError, quoted

MAX_DEGREE = 20
# What each scale(), center(), poly() and s() learned, by the text of the call.
Memory: TypeAlias = dict[str, list[float]]

_ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    "": np.positive,
    "-": np.negative,
    "I": np.positive,
    **{name: getattr(np, name) for name in ("abs", "cos", "exp", "log", "log10", "log1p", "log2", "sin", "sqrt")},
}
_OPERATORS: dict[str, Callable[[Floats, Floats], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_USAGE = {"C": "C(x) or C(x, baseline='a')", "poly": f"poly(x, 2), with a degree up to {MAX_DEGREE}"}
_OUTERMOST = (*_USAGE, "free", "grouped", "offset", "s")
_FUNCTIONS = sorted([*filter(str.isalnum, _ELEMENTWISE), "center", "scale", *_OUTERMOST], key=str.lower)


def check_expression(node: Node, *, may_be_factor: bool = False) -> None:
    """Refuse anything that ``Evaluator`` does not know, before it meets the data."""
    match node:
        case Call("C", (_,), () | (("baseline", Constant()),)) if may_be_factor:
            return check_expression(node.arguments[0])
        case Call("poly", (inner, _), ()) | Call("poly", (inner,), (("degree", _),)) if may_be_factor and degree(node):
            return check_expression(inner)
        case Call("s") if may_be_factor:
            return check_expression(Spline.read(node).of)
        case Call("|" | "||"):
            raise InputError(f"Add the group effect {unparse(node)} to the formula with '+', outside any function.")
        case Call("Surv" | "Trials"):
            raise InputError(
                f"Cannot use {unparse(node)}: write Surv(time, event) or Trials(successes, total) before '~'."
            )
        case Call(function) if function not in (*_FUNCTIONS, "", "-"):
            raise InputError(f"{function!r} is not an allowed function. A formula may use {', '.join(_FUNCTIONS)}.")
        case Call(function, arguments, keywords) if function in _OUTERMOST or arguments[1:] or keywords:
            usage = _USAGE.get(function, f"{function}(x)")
            place = ", and not inside another function" if function in _OUTERMOST else ""
            raise InputError(f"Cannot use {unparse(node)}: write it as {usage}{place}.")
        case Chain((Column(), Constant(str())), ("==" | "!=",)):
            return None
        case Dot() | Constant(str()) | Chain(_, (":", *_)):
            raise InputError(f"{unparse(node)} has no meaning inside a function. Put backticks around a column's name.")
        case Chain(_, (first, _, *_)) if first not in "+-*/":
            raise InputError(f"Write {unparse(node)} as a product of single comparisons, such as (a < b) * (b < c).")
    for child in children(node):
        check_expression(child)
    return None


def degree(call: Call) -> int:
    """The degree of a ``poly`` call, or 0 if it is not a valid one."""
    given = children(call)[-1]
    return int(given.value) if isinstance(given, Constant) and given.value in range(1, MAX_DEGREE + 1) else 0


@dataclass(frozen=True)
class Evaluator:
    """Evaluates expressions on rows with no missing value. A call that ``memory`` lacks is learned and added to it."""

    columns: Columns
    memory: Memory

    def numbers(self, node: Node) -> Floats:
        """One column, or several for ``poly`` and ``s``, after a check that every value is finite."""
        with np.errstate(all="ignore"):
            values = self._polynomial(node) if isinstance(node, Call) and node.function == "poly" else self._value(node)
        return _finite(values, node)

    def _value(self, node: Node) -> Floats:
        match node:
            case Column(name):
                return self.columns.numbers(name)
            case Constant(number):
                return np.full(self.columns.n_rows, float(number))
            case Call("s"):
                return self._spline(node)
            case Call("scale" | "center", (inner,)):
                return self._standardised(node, _finite(self._value(inner), inner))
            case Call(function, (inner,)):
                return _ELEMENTWISE[function](self._value(inner))
            case Chain((Column(name), Constant(str(level))), (operator,)):
                return 1.0 * (self._is_level(node, name, level) == (operator == "=="))
            case Chain((first, *rest), operators):
                result = self._value(first)
                for operator, operand in zip(operators, rest, strict=True):
                    other = self._value(operand)
                    # A comparison would otherwise turn an undefined value into 0.
                    result = np.where(np.isnan(result) | np.isnan(other), np.nan, _OPERATORS[operator](result, other))
                return result
        raise AssertionError(f"check_expression let {node} through")

    def _is_level(self, comparison: Node, name: str, level: str) -> Bools:
        labels = self.columns.labels(name).spelt_as([level])
        if level not in labels.levels and unparse(comparison) not in self.memory:  # new rows may well lack it
            raise InputError(f"{name!r} is never {level!r}. Compare it with one of {quoted(labels.levels)}.")
        self.memory[unparse(comparison)] = []
        return np.isin(labels.codes, [code for code, text in enumerate(labels.levels) if text == level])

    def _standardised(self, call: Call, x: Floats) -> Floats:
        if unparse(call) not in self.memory:
            # A constant column becomes exactly zero, so that its rounding noise is never scaled up.
            factor = 0.0 if is_constant(x) else 1 / _size(x, np.std, ddof=1) if call.function == "scale" else 1.0
            self.memory[unparse(call)] = [float(x.mean()), factor]
        mean, factor = self.memory[unparse(call)]
        return (x - mean) * factor

    def _spline(self, call: Call) -> Floats:
        spline = Spline.read(call)
        x = self.numbers(spline.of)
        if unparse(call) not in self.memory:
            self.memory[unparse(call)] = spline.learn(x)
        return spline.columns(x, self.memory[unparse(call)])

    def _polynomial(self, call: Call) -> Floats:
        """Orthonormal polynomials by their three-term recurrence, which replays on new rows."""
        x = _finite(self._value(call.arguments[0]), call.arguments[0])
        learning = unparse(call) not in self.memory
        if learning and (is_constant(x) or len(np.unique(x)) <= degree(call)):
            raise InputError(f"{unparse(call)} needs more than {degree(call)} distinct values. Lower the degree.")
        if learning:
            self.memory[unparse(call)] = [len(x) ** -0.5, float(x.mean())]
        learned = self.memory[unparse(call)]  # the constant and the centre, then a shift and a norm for each order
        x = x - learned[1]
        basis, norm = [np.zeros_like(x), np.full_like(x, learned[0])], 0.0
        for order in range(1, degree(call) + 1):
            if learning:
                learned.append(float(x @ basis[-1] ** 2))
            following = (x - learned[2 * order]) * basis[-1] - norm * basis[-2]
            if learning:
                learned.append(_size(following, np.linalg.norm))
            norm = learned[2 * order + 1]
            basis.append(following / norm)
        return np.column_stack(basis[2:])


def _size(x: Floats, measure: Callable[..., Any], **options: Any) -> float:
    """An sd or a norm whose squares cannot overflow or vanish. A power of two changes no digit."""
    power = np.frexp(np.abs(x).max())[1]
    return float(np.ldexp(measure(np.ldexp(x, -power), **options), power)) or math.nan


def _finite(values: Floats, node: Node) -> Floats:
    if not np.isfinite(values).all():
        count = (~np.isfinite(values)).reshape(len(values), -1).any(axis=1).sum()
        raise InputError(
            f"{unparse(node)} is infinite or undefined in {count:,} of {len(values):,} rows. "
            "Correct or remove those rows, or use another transform."
        )
    return values
