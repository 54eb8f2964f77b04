"""Parse a formula into a tree. Nothing in it is ever run as Python."""

import math
import re
from dataclasses import dataclass
from typing import NoReturn, TypeAlias

from hsstan.errors import InputError
from hsstan.labels import label_of, shortened

MAX_DEPTH, MAX_LENGTH = 30, 1_000_000
_IDENTIFIER = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""(?P<number>(?>\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))
        |(?P<name>{_IDENTIFIER})
        |`(?P<quoted>(?:[^`]|``)*)`
        |(?P<text>"[^"]*"|'[^']*')
        |(?P<symbol>\*\*|[<>=!]=|[-+*/:^()~,=<>|]|\.(?!\w))
        |(?P<other>[\w.]+|\S)""",
    re.VERBOSE,
)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
# Loosest first. A run of operators from one level is one flat node, so that 5,000 terms need no recursion.
_LEVELS = (COMPARISONS, ("+", "-"), ("*", "/"), (":",))


@dataclass(frozen=True)
class Column:
    name: str


@dataclass(frozen=True)
class Constant:
    value: float | str


@dataclass(frozen=True)
class Dot:
    pass


@dataclass(frozen=True)
class Call:
    """Parentheses are a call with no name, a minus sign is named ``-``, and a bar ``|``."""

    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[tuple[str, "Node"], ...] = ()


@dataclass(frozen=True)
class Chain:
    """Operands with an operator between each two."""

    operands: tuple["Node", ...]
    operators: tuple[str, ...]


Node: TypeAlias = Column | Constant | Dot | Call | Chain


def parse_formula(formula: str) -> tuple[Node, Node]:
    """The two sides of the ``~``."""
    if not isinstance(formula, str) or "~" not in formula:
        shown = repr(formula) if isinstance(formula, str) else f"a {type(formula).__name__}"
        raise InputError(f"The first argument must be a formula such as 'y ~ x1 + x2', not {shown}.")
    if len(formula) > MAX_LENGTH:
        raise InputError(
            f"The formula has {len(formula):,} characters, and the limit is {MAX_LENGTH:,}. "
            "Use '.' for the columns, or hsstan.fit_matrix."
        )
    parser = _Parser(formula, MAX_DEPTH)
    response = parser.expression()
    parser.expect("~")
    terms = parser.expression()
    parser.expect("end")
    return response, terms


def parse_expression(text: str) -> Node:
    """Of a stored recipe, which may nest deeper than its formula did: s() wraps its argument."""
    return _Parser(text, 2 * MAX_DEPTH).expression()


def unparse(node: Node) -> str:
    """The text that parses back to this tree.

    >>> unparse(parse_expression("log( `IL-6`+1 )"))
    'log(`IL-6` + 1)'
    """
    match node:
        case Column(name):
            return name if re.fullmatch(_IDENTIFIER, name) else f"`{name.replace('`', '``')}`"
        case Constant(str(text)):
            return f'"{text}"' if "'" in text else f"'{text}'"
        case Constant(number):
            return label_of(number)
        case Call("-", (operand,)):
            return f"-{unparse(operand)}"
        case Call("|" | "||" as bars, (effects, group)):
            return f"({unparse(effects)} {bars} {unparse(group)})"
        case Call(function, arguments, keywords):
            parts = [*map(unparse, arguments), *(f"{key}={unparse(value)}" for key, value in keywords)]
            return f"{function}({', '.join(parts)})"
        case Chain((first, *rest), operators):
            spaced = (operator if operator in "^:" else f" {operator} " for operator in operators)
            return unparse(first) + "".join(sign + unparse(part) for sign, part in zip(spaced, rest, strict=True))
    return "."


def label(node: Node) -> str:
    """What results call it: a column's own name, or else the expression's text."""
    return node.name if isinstance(node, Column) else unparse(node)


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Call):
        return (*node.arguments, *(value for _, value in node.keywords))
    return node.operands if isinstance(node, Chain) else ()


def columns_in(node: Node) -> list[str]:
    return [node.name] if isinstance(node, Column) else [name for child in children(node) for name in columns_in(child)]


class _Parser:
    def __init__(self, source: str, deepest: int) -> None:
        self._source, self._tokens = source, list(_TOKEN.finditer(source))
        self._kinds = [token[0].replace("**", "^") if token["symbol"] else token.lastgroup for token in self._tokens]
        self._kinds += ["end", "end"]
        self._at, self._depth, self._deepest = 0, 0, deepest

    def expression(self, level: int = 0) -> Node:
        if level == len(_LEVELS):
            return self._signed()
        operands, operators = [self.expression(level + 1)], []
        while (operator := self._kinds[self._at]) in _LEVELS[level]:
            self._at += 1
            operators.append(str(operator))
            operands.append(self.expression(level + 1))
        return Chain(tuple(operands), tuple(operators)) if operators else operands[0]

    def expect(self, kind: str) -> None:
        if not self._take(kind):
            self._fail("an operator or the end" if kind == "end" else repr(kind))

    def _take(self, kind: str) -> bool:
        found = self._kinds[self._at] == kind
        self._at += found
        return found

    def _signed(self) -> Node:
        self._depth += 1
        if self._depth > self._deepest:
            raise InputError(f"The formula nests more than {MAX_DEPTH} levels deep. Compute such a term as a column.")
        node: Node = Call("-", (self._signed(),)) if self._take("-") else self._atom()
        if self._take("^"):
            node = Chain((node, self._signed()), ("^",))
        self._depth -= 1
        return node

    def _atom(self) -> Node:
        if self._take("."):
            return Dot()
        if self._take("("):
            inner = self.expression()
            bars = "|" * self._take("|")
            bars += "|" * (bool(bars) and self._take("|"))
            parts = (inner, self.expression()) if bars else (inner,)
            self.expect(")")
            return Call(bars, parts)
        kind = self._kinds[self._at]
        if kind not in ("name", "quoted", "number", "text"):
            self._fail("a column, a number or a function")
        text = self._tokens[self._at][kind]
        self._at += 1
        if kind == "name" and self._take("("):
            return self._call(text)
        if kind in ("name", "quoted"):
            return Column(text.replace("``", "`"))
        if kind == "number" and math.isinf(float(text)):
            raise InputError(f"The number {shortened(text)} in the formula is infinite. Write one below 1e308.")
        return Constant(float(text) if kind == "number" else text[1:-1])

    def _call(self, function: str) -> Call:
        arguments, keywords = [], []
        while True:
            if self._kinds[self._at : self._at + 2] == ["name", "="]:
                key = self._tokens[self._at][0]
                self._at += 2
                keywords.append((key, self.expression()))
            else:
                arguments.append(self.expression())
            if not self._take(","):
                self.expect(")")
                return Call(function.removeprefix("np."), tuple(arguments), tuple(keywords))

    def _fail(self, wanted: str) -> NoReturn:
        if self._kinds[self._at] == "end":
            raise InputError(f"The formula ends where {wanted} should be: {self._source[-40:]!r}.")
        token = self._tokens[self._at]
        if token[0] == "|":
            raise InputError("Put a group effect in parentheses of its own, as in y ~ x + (1 | g).")
        start, shown = token.start(), shortened(token[0])
        raise InputError(
            f"The formula has {shown!r} where {wanted} should be, at character {start + 1}: "
            f"{self._source[max(start - 20, 0) : start + len(shown) + 20]!r}. "
            "Put backticks around a name that has spaces or symbols, or that starts with a digit."
        )
