"""Read a table's columns as numbers or as labels, and find what is missing."""

import numbers
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
from pandas.api import types

from hsstan.arrays import Bools, Floats, Ints, blocks
from hsstan.design.notation import is_number
from hsstan.design.scaling import is_constant
from hsstan.errors import InputError, quoted, suggestion
from hsstan.labels import label_of

# Such as "<0.1", "1,5", "12%", "$3" or a date: not numbers, but hardly the names of groups either.
_NEARLY_NUMBER = re.compile(
    r"(?=(?s:.{,100})\Z)"  # longer text is no number, and would take minutes to tell
    r"[<>=≤≥~$€£(\s]*[-+\u2212]?[$€£]?[\d.,]*\d([\d.,'\s]*|[\d\s:T]*([-/.][\d\s:T]+){2})[%$€£)\s]*"
)


@dataclass(frozen=True)
class Labels:
    """A categorical column. ``codes`` index ``levels``; -1 is missing."""

    codes: Ints
    levels: tuple[str, ...]

    def spelt_as(self, known: Collection[str]) -> "Labels":
        """Give a level the spelling of the one known level that it stands for.

        A reader makes 1 of 01 and True of TRUE, but only in a column with no other words. So two files can differ.
        """
        if not (unknown := set(self.levels).difference(known)):
            return self
        meanings = [_meaning(level) for level in known]
        counts, spellings = Counter(meanings), dict(zip(meanings, known, strict=True))
        # Both spellings in one column are two levels.
        counts.update(map(_meaning, set(self.levels) - unknown))
        texts = [
            spellings[_meaning(level)] if level in unknown and counts[_meaning(level)] == 1 else level
            for level in self.levels
        ]
        levels = tuple(dict.fromkeys(texts))
        return Labels(recode(self.codes, texts, levels), levels)


def _meaning(level: str) -> tuple[Decimal | str, ...]:
    """Of each part of a combination a:b. Decimal tells apart identifiers that are too long for a float."""

    def part(text: str) -> Decimal | str:
        if re.fullmatch(r"[-+]?(?>\d+[.,]?\d*|[.,]\d+)", text):
            return Decimal(text.replace(",", "."))
        return text.lower() if text.lower() in ("true", "false") else " ".join(text.split())

    return tuple(map(part, level.split(":")))


class Columns:
    """Some columns of a table. Each is converted when first asked for, as numbers or as labels."""

    def __init__(self, table: pd.DataFrame, names: Sequence[str]) -> None:
        require_columns(names, table.columns.tolist())
        self.n_rows = len(table)
        self._table = table
        self._positions = {name: position for position, name in enumerate(table.columns)}
        dtypes = table.dtypes.tolist()
        plain = [name for name in names if dtypes[self._positions[name]].kind in "biuf"]
        self._numbers: dict[str, Floats] = {}
        # Taking 20,000 columns from pandas one by one takes seconds. But a long one comes alone, and is not copied.
        for part in blocks(len(plain), len(table)):
            positions = [self._positions[name] for name in plain[part]]
            chosen = table.iloc[:, positions] if len(positions) > 1 else table.iloc[:, positions[0]]
            block = chosen.to_numpy(float, na_value=np.nan).reshape(len(table), len(positions))
            self._numbers |= zip(plain[part], block.T, strict=True)
        self._plain = frozenset(plain)
        for name in plain:
            # Once in double precision, the rounding noise of a single-precision constant would pass for data.
            values, dtype = self._numbers[name], dtypes[self._positions[name]]
            if dtype.kind == "f" and dtype.itemsize == 4 and len(values) and is_constant(values, dtype):
                self._numbers[name] = np.full_like(values, values[0])
        self._labels: dict[str, Labels] = {}

    def missing(self, name: str) -> Bools:
        return np.isnan(self._numbers[name]) if name in self._plain else self.labels(name).codes < 0

    def labels(self, name: str) -> Labels:
        if name not in self._labels:
            self._labels[name] = to_labels(self._series(name), name)
        return self._labels[name]

    def numbers(self, name: str) -> Floats:
        if name not in self._numbers:
            labels = self.labels(name)
            values = _parsed(labels.levels)
            if np.isnan(values).any():
                words = [level for level, value in zip(labels.levels, values, strict=True) if np.isnan(value)]
                remedy = (
                    "Their commas could mark decimals or thousands. Write them with a decimal point and no thousands "
                    "separator, or on the command line give --decimal '.' or --decimal ','."
                    if all("," in word and is_number(word) for word in words)
                    else "Write plain numbers with no unit, or leave blanks."
                )
                raise InputError(
                    f"Column {name!r} has values that are not numbers: {quoted(words, 4)}. {remedy} "
                    "For a predictor that names groups, use C() in the formula."
                )
            self._numbers[name] = np.append(values, np.nan)[labels.codes]
        return self._numbers[name]

    def holds_labels(self, name: str) -> bool:
        """Whether the column names groups. One that is mostly numbers does not, and ``numbers`` says what is wrong."""
        if name in self._plain:
            return False
        series = self._series(name)
        if isinstance(series.dtype, pd.CategoricalDtype):
            return True
        if types.infer_dtype(series).startswith(("date", "time", "period")):
            raise InputError(
                f"Column {name!r} holds dates or times. Convert it to numbers, such as days since a start, "
                f"or leave it out with '- `{name}`'."
            )
        levels = self.labels(name).levels
        numeric = ~np.isnan(_parsed(levels)) | np.array([bool(_NEARLY_NUMBER.fullmatch(text)) for text in levels], bool)
        return bool(2 * numeric.sum() < len(levels))

    def _series(self, name: str) -> pd.Series:
        return self._table.iloc[:, self._positions[name]]


def require_columns(wanted: Iterable[str], present: Collection[str]) -> None:
    counts = Counter(present)
    wanted = list(dict.fromkeys(wanted))
    if absent := [name for name in wanted if name not in counts]:
        hint = suggestion(absent[0], counts) or f" Its columns are {quoted(present)}."
        raise InputError(f"The data have no column {quoted(absent)}.{hint}")
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise InputError(f"The data have more than one column named {quoted(repeated)}. Rename or remove the copies.")


def to_labels(values: pd.Series, name: str) -> Labels:
    """Levels are those that occur: in a Categorical's own order, else numbers by size and then text in sorted order."""
    try:
        codes, uniques = pd.factorize(values, sort=isinstance(values.dtype, pd.CategoricalDtype))
    except (TypeError, NotImplementedError):
        raise InputError(f"Column {name!r} holds lists or other objects. Give it one number or label a row.") from None
    found = np.asarray(uniques)  # unlike an Index, this prints a single-precision 0.1 as 0.1
    texts = [label_of(value) for value in found]
    order: Iterable[int] = range(len(texts))
    if not isinstance(values.dtype, pd.CategoricalDtype):
        keys = [
            (0, value) if isinstance(value, numbers.Real | Decimal) else (1, text)
            for value, text in zip(found, texts, strict=True)
        ]
        order = sorted(order, key=keys.__getitem__)
    levels = tuple(dict.fromkeys(texts[index] for index in order if texts[index]))
    return Labels(recode(codes, texts, levels), levels)


def recode(codes: Ints, old: Sequence[str], new: Sequence[str]) -> Ints:
    """Codes into ``old`` as codes into ``new``; -1 for a level that it lacks."""
    position = {level: index for index, level in enumerate(new)}
    return np.array([*(position.get(level, -1) for level in old), -1])[codes]


def _parsed(levels: Sequence[str]) -> Floats:
    """Each level as a number, or NaN. Python's own parser, since it rounds correctly."""

    def parse(text: str) -> float:
        try:
            return np.nan if "_" in text else float({"true": "1", "false": "0"}.get(text.lower(), text))
        except ValueError:
            return np.nan

    return np.array([parse(text.replace("\N{MINUS SIGN}", "-")) for text in levels], float)
