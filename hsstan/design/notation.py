"""Numbers as spreadsheets write them, such as 1,234.5, 1.234,5 and (12.50). A file has one decimal mark."""

import re
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

MARKS = (".", ",")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN_CHARACTERS = _FULL_WIDTH | {ord("\N{MINUS SIGN}"): ord("-"), ord("\N{RIGHT SINGLE QUOTATION MARK}"): ord("'")}
_CURRENCY = re.compile(r"\s*([$€£¥])\s*")
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_CODE = re.compile(r"0\d+|\d{16,}")  # an identifier, which would lose digits as a number
_UNSIGNED = {
    mark: re.compile(
        rf"(?=[{mark}]?\d)"
        # Groups of three, or in India of two before the last.
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[{other}'\s])\d{{3}}(?:(?P=gap)\d{{3}})*"
        rf"|[1-9]\d?(?:{re.escape(other)}\d\d)+[{other}]\d{{3}})"
        rf"(?P<fraction>[{mark}]\d*)?"
    )
    for mark, other in (MARKS, MARKS[::-1])
}
_SCIENTIFIC = {mark: re.compile(rf"(?>\d+[{mark}]?\d*|[{mark}]\d+)[eE][-+]?\d+") for mark in MARKS}


def plain_number(cell: str, mark: str) -> str | None:
    """The number as Python writes it, or None if the cell is no number under that decimal mark.

    >>> plain_number("(1.234,5)", ","), plain_number("$1,234", "."), plain_number("1,5", ".")
    ('-1234.5', '1234', None)
    """
    text = _CURRENCY.sub("", cell.translate(_PLAIN_CHARACTERS), count=1).strip()
    if negative := _NEGATIVE.fullmatch(text):
        sign, text = "-", negative[1] or negative[2]
    else:
        sign, text = (text[0], text[1:]) if text.startswith(("-", "+")) else ("", text)
    if found := _UNSIGNED[mark].fullmatch(text):
        return sign + re.sub(r"\D", "", found["whole"]) + (found["fraction"] or "").replace(mark, ".")
    return sign + text.replace(mark, ".") if _SCIENTIFIC[mark].fullmatch(text) else None


def is_number(cell: str) -> bool:
    return any(plain_number(cell, mark) for mark in MARKS)


def is_ambiguous(cell: str) -> bool:
    """Such as 1,234."""
    point, comma = (plain_number(cell, mark) for mark in MARKS)
    return bool(point and comma and point != comma)


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove. 1,5 shows a comma, and 1,234 shows nothing. Nor does 10.100.0.1."""
    marked = (cell for cell in set(cells) if "," in cell or cell.count(".") == 1)
    readings = ([mark for mark in MARKS if plain_number(cell, mark)] for cell in marked)
    return {marks[0] for marks in readings if len(marks) == 1}


def mostly_numbers(cells: Collection[str]) -> bool:
    return 2 * sum(map(is_number, cells)) > len(cells)


def texts_in(column: pd.Series) -> list[str]:
    return [cell for cell in column.unique() if isinstance(cell, str)]


def with_plain_numbers(column: pd.Series, mark: str | None) -> pd.Series:
    """Rewrite the numbers of a column that is mostly numbers. With no mark, any that need one stay as they are."""
    texts = texts_in(column)
    plain = {text: number for text in texts if (number := plain_number(text, mark or "."))}
    if not plain or 2 * (len(texts) - len(plain)) > column.nunique() or _is_unclear(plain, mark):
        return column
    if marks_shown(texts) - {mark} or _may_name_groups([str(cell) for cell in column.dropna().unique()]):
        return column
    rewritten = column.astype(object).map(lambda cell: plain.get(cell, cell))
    only_numbers = all(cell in plain or isinstance(cell, int | float) for cell in column.dropna().unique())
    return pd.to_numeric(rewritten) if only_numbers and not any(map(_CODE.fullmatch, plain)) else rewritten


def _may_name_groups(cells: Sequence[str]) -> bool:
    """Such as (1), (2) and (3), the grades 1 and 1-, or the age bands 0- and 5-."""
    dashed = [cell.strip().endswith("-") for cell in cells]
    whole = all(re.fullmatch(r"\s*\d+[-+]?\s*", cell) for cell in cells)
    return all(re.fullmatch(r"\(\d+\)", cell) for cell in cells) or all(dashed) or (any(dashed) and whole)


def _is_unclear(numbers: Collection[str], mark: str | None) -> bool:
    currencies = {symbol for text in numbers for symbol in _CURRENCY.findall(text)}
    return len(currencies) > 1 or (mark is None and any(map(is_ambiguous, numbers)))
