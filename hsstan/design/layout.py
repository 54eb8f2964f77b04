"""Tell a file's rows of data from what surrounds them: titles, units, notes and totals."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hsstan.design.notation import is_number, mostly_numbers
from hsstan.labels import label_of

SAMPLE_ROWS = 200
_NOTE = re.compile(r"```|[#*] |(?:notes?|sources?|quelle)\s*:", re.IGNORECASE)
_NO_LABEL = re.compile(r"[-\N{EN DASH}]|\(.*\)|\[.*\]|units?", re.IGNORECASE)
_SUMMARY = re.compile(r"(?:(?:grand )?total[es]?|totaal|sum|summe|gesamt|mean|average|mittelwert):?", re.IGNORECASE)


def _filled(row: Sequence[str]) -> int:
    """The number of cells with text. Blanks before two or more such count too: they head an index."""
    filled = [position for position, cell in enumerate(row) if cell.strip()]
    return len(filled) + (filled[0] if len(filled) > 1 else 0)


def header_row(rows: list[list[str]]) -> int:
    """The first row that is about as full as the fullest, unless a fuller row of words follows: then it is a title."""
    fullest = max(map(_filled, rows), default=0)
    if not fullest:
        raise ValueError("it is empty")
    needed = max(min(2, fullest), min(0.75 * fullest, fullest - 1))
    header, *below = (index for index, row in enumerate(rows) if _filled(row) >= needed)
    for index in below:
        if any(map(is_number, rows[index])) or _filled(rows[index]) <= _filled(rows[header]):
            break
        header = index
    return header


def is_units(row: Sequence[str], below: list[list[str]], missing: Sequence[str]) -> bool:
    """A row with no number, which has words above a column of numbers, and no label above a column of labels."""
    if any(is_number(cell.lstrip("<>=≤≥~ ")) for cell in row):
        return False
    heads_numbers = False
    for position, cell in enumerate(map(str.strip, row)):
        column = {own[position].strip() for own in below if position < len(own)}.difference(missing)
        if cell in missing:
            continue
        if cell in column or not (mostly_numbers(column) or _NO_LABEL.fullmatch(cell)):
            return False
        heads_numbers = heads_numbers or mostly_numbers(column)
    return heads_numbers


def count_notes(body: pd.DataFrame) -> int:
    """The last rows that are remarks: they open as notes do, or are one cell of words where no label belongs."""
    count = 0
    while count < len(body) - 1 and _is_note(body.iloc[-1 - count].dropna(), body.iloc[: -1 - count]):
        count += 1
    return count


def _is_note(cells: pd.Series, above: pd.DataFrame) -> bool:
    if not (len(cells) and isinstance(text := cells.iloc[0], str)) or is_number(text):
        return False
    if any(is_number(label_of(cell)) for cell in cells) and len(cells) >= above[:SAMPLE_ROWS].count(axis=1).median():
        return False
    column = [label_of(cell) for cell in above[cells.index[0]].dropna().iloc[:SAMPLE_ROWS]]
    if text.strip() in column or (column and _NOTE.match(column[0])):
        return False
    is_sentence = len(text.split()) > 2 + min((len(cell.split()) for cell in column), default=0)
    stands_alone = len(cells) == 1 < above.shape[1] and cells.index[0] == above.iloc[0].first_valid_index()
    return bool(_NOTE.match(text)) or (stands_alone and (is_sentence or mostly_numbers(column)))


def ends_in_totals(body: pd.DataFrame) -> bool:
    """Whether the last row is named as a total or a mean, and has a number that bears that out."""
    names = [cell for cell in body.iloc[-1] if isinstance(cell, str) and not is_number(cell)] if len(body) > 2 else []
    if not (names and _SUMMARY.fullmatch(names[0].strip())):
        return False
    if body.iloc[:-1].isin(names[:1]).any(axis=None):  # a level of that name
        return False
    numbers = body.select_dtypes("number").dropna(axis=1, subset=body.index[-1:])
    last, above = numbers.iloc[-1], numbers.iloc[:-1]
    agrees = np.isclose(last, above.sum(), rtol=0.01) | np.isclose(last, above.mean(), 0, 0.1 * above.std())
    return bool(2 * agrees.sum() > len(agrees))
