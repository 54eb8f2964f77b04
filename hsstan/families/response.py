"""The response as the table has it, and the checks that several families make of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hsstan.arrays import Bools, Floats, Ints
from hsstan.errors import InputError, listing, quoted
from hsstan.labels import label_of

MOST_CLASSES = 100
SEVERAL = "+"  # the wrapper of y1 + y2
_LARGEST_COUNT = 1e12  # beyond this, rounding swamps the differences in a log likelihood


@dataclass(frozen=True)
class Response:
    """Numbers, or else each row's position in ``levels``. ``Surv`` and ``Trials`` have a column for each part."""

    name: str
    values: Floats
    levels: tuple[str, ...] | None = None
    ordered: bool = False
    wrapper: str | None = None
    parts: tuple[str, ...] = ()
    index: pd.Index | None = None
    weights: Floats | float = 1.0

    def numbers(self, family: str) -> Floats:
        """The one column of numbers that ``family`` needs."""
        self._require_one_column(family)
        if self.levels is None:
            return self.values
        try:  # two values are read as labels even where they are text for numbers, or booleans
            return np.array([{"False": 0, "True": 1}.get(level, level) for level in self.levels], float)[
                self.values.astype(int)
            ]
        except ValueError:
            raise InputError(
                f"A {family} response must be numbers, but {self.name!r} holds the labels {quoted(self.levels)}. "
                "Convert it to numbers, or use family='bernoulli', 'ordinal' or 'categorical' for classes."
            ) from None

    def classes(self, family: str) -> tuple[tuple[str, ...], Ints]:
        """The values that occur, and each row's position among them."""
        self._require_one_column(family)
        values, codes = np.unique(self.values, return_inverse=True)
        return self.levels or tuple(map(label_of, values)), codes

    def few_classes(self, family: str) -> tuple[tuple[str, ...], Ints]:
        classes, codes = self.classes(family)
        if len(classes) > MOST_CLASSES or len(classes) > max(len(codes) / 2, 10):
            raise InputError(
                f"{self.name!r} has {len(classes):,} classes in {len(codes):,} rows ({quoted(classes, 4)}), too many "
                f"for the {family} family, which takes up to {MOST_CLASSES} and two rows a class. "
                "Merge some, or give numbers to a family for numbers."
            )
        return classes, codes

    def pair(self, family: str, wrapper: str, usage: str) -> tuple[Floats, Floats]:
        if not self.parts or self.wrapper not in (wrapper, None):
            raise InputError(
                f"The {family} family needs two columns, but the response is {self.name}. "
                f"Write {wrapper}({usage}) ~ ..., or give fit_matrix a y with those two columns."
            )
        return self.values[:, 0], self.values[:, 1]

    def rows(self, chosen: Bools) -> list[object]:
        return list((np.flatnonzero(chosen) if self.index is None else self.index[chosen]).tolist())

    def refuse(self, bad: Bools, values: Floats, rule: str, remedy: str, part: int = 0) -> None:
        """Raise an error that names the column and the rows, if any of them is bad."""
        if not bad.any():
            return
        pairs = zip(values[bad], self.rows(bad), strict=True)
        found = listing((f"{label_of(value)} in row {row!r}" for value, row in pairs), 5)
        raise InputError(f"{rule}, but {self.parts[part] if self.parts else self.name!r} is {found}. {remedy}")

    def require_counts(self, values: Floats, remedy: str, part: int = 0) -> None:
        bad = (values < 0) | (values != values.round()) | (values > _LARGEST_COUNT)
        self.refuse(bad, values, f"A count is a whole number from 0 to {_LARGEST_COUNT:g}", remedy, part)

    def _require_one_column(self, family: str) -> None:
        if self.parts:
            suits = {"Surv": "'cox' or 'weibull'", "Trials": "'binomial'", None: "'cox', 'weibull' or 'binomial'"}
            raise InputError(
                f"The {family} family needs one column, but the response {self.name} has two. "
                f"Use family={suits[self.wrapper]}."
            )
