"""The design of a numeric or sparse matrix. It has no object for each column, so a million columns are cheap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from hsstan.arrays import Bools, Ints, blocks
from hsstan.design.missing import keep_rows
from hsstan.design.recipe import Block, Factor, Recipe
from hsstan.design.syntax import Column
from hsstan.errors import InputError
from hsstan.machine import require_memory
from hsstan.matrices import Matrix

Numeric = np.ndarray | sparse.csc_array  # of any real type


def as_numeric(X: Any) -> Numeric | None:
    """``X`` if it is plainly a matrix of numbers. Anything else is read as a table."""
    stored_sparsely = bool(sparse.issparse(X))
    if not (stored_sparsely or isinstance(X, np.ndarray)) or np.ma.isMaskedArray(X):
        return None
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        return None
    if not stored_sparsely:
        return np.asarray(X)
    columns = sparse.csc_array(X, dtype=X.dtype if X.dtype.kind == "f" else float, copy=True)
    columns.sum_duplicates()
    columns.eliminate_zeros()
    return columns


@dataclass(frozen=True)
class Selection:
    """The recipe of a numeric matrix: which of its columns are used, and which are free. Both are by position."""

    names: tuple[str, ...]
    free_columns: tuple[int, ...]
    left_out: tuple[int, ...] = ()
    grouped: tuple[tuple[int, ...], ...] = ()

    @property
    def kept(self) -> Ints:
        return np.delete(np.arange(len(self.names)), np.array(self.left_out, int))

    def labels(self) -> list[str]:
        return [self.names[column] for column in self.kept.tolist()]

    def free(self) -> Bools:
        return np.isin(self.kept, self.free_columns)

    def bundles(self) -> list[Ints]:
        position = np.full(len(self.names), -1)
        position[self.kept] = np.arange(len(self.kept))
        return [own[own >= 0] for own in (position[list(columns)] for columns in self.grouped) if own.max() >= 0]

    def without(self, unwanted: Bools) -> Self:
        return replace(self, left_out=(*self.left_out, *self.kept[unwanted].tolist()))

    def for_tables(self) -> Recipe:
        blocks = (
            Block((Factor(Column(name)),), bool(free)) for name, free in zip(self.labels(), self.free(), strict=True)
        )
        return Recipe(tuple(blocks), (), {})

    def complete_rows(self, X: Numeric, missing: str, least: int, absent: dict[str, Bools]) -> Bools:
        """``absent`` marks the missing values of columns that are not in ``X``."""
        incomplete, counts = _count_where(X, self.kept, np.isnan)
        named = {self.names[column]: count for column, count in counts.items()}
        for name, rows in absent.items():
            incomplete, named = incomplete | rows, named | ({name: int(rows.sum())} if rows.any() else {})
        return keep_rows(~incomplete, named, missing, least)

    def matrix(self, X: Numeric, rows: Bools, *, lean: bool = False) -> Matrix:
        """A copy in double precision. A ``lean`` one keeps single precision, and is ``X`` itself where that will do."""
        kept, positions = self.kept, np.flatnonzero(rows)
        if isinstance(X, sparse.csc_array):
            values: Matrix = sparse.csc_array(X[:, kept] if rows.all() else X[:, kept][positions], dtype=float)
        elif lean and X.dtype in (np.float32, float) and X.flags.c_contiguous and X.size == len(positions) * len(kept):
            values = X.view()
            values.flags.writeable = False
        else:
            dtype = np.dtype(np.float32 if lean and np.can_cast(X.dtype, np.float32) else float)
            job = f"A design of {len(positions):,} rows and {len(kept):,} columns"
            require_memory(dtype.itemsize * len(positions) * len(kept) + X.nbytes, job, "Use fewer rows or columns.")
            values = dense = np.empty((len(positions), len(kept)), dtype, order="C" if lean else "F")
            for part in blocks(len(positions), X.shape[1]):
                dense[part] = X[positions[part]].take(kept, axis=1)
        for column, count in _count_where(values, np.arange(len(kept)), np.isinf)[1].items():
            raise InputError(
                f"{self.names[kept[column]]} is infinite in {count:,} of {len(positions):,} rows. "
                "Correct or remove those rows."
            )
        return values

    def to_json(self) -> dict[str, Any]:
        """Less the names, which a stored fit has already."""
        return {"free_columns": self.free_columns, "left_out": self.left_out, "grouped": self.grouped}

    @classmethod
    def from_json(cls, stored: dict[str, Any], names: Sequence[str]) -> Self:
        grouped = tuple(map(tuple, stored.get("grouped", ())))
        return cls(tuple(names), tuple(stored["free_columns"]), tuple(stored["left_out"]), grouped)


def _count_where(X: Numeric, columns: Ints, test: np.ufunc) -> tuple[Bools, dict[int, int]]:
    """The rows in which ``test`` holds for any of these columns, and how often it does in each column."""
    rows, counts, wanted = np.zeros(X.shape[0], bool), np.zeros(X.shape[1], int), np.zeros(X.shape[1], bool)
    wanted[columns] = True
    if isinstance(X, sparse.csc_array):
        entries = np.flatnonzero(test(X.data))
        owners = np.searchsorted(X.indptr, entries, side="right") - 1
        rows[X.indices[entries[wanted[owners]]]] = True
        counts += np.bincount(owners, minlength=len(counts)) * wanted
    else:
        for part in blocks(*X.shape):
            if (found := test(X[part]) & wanted).any():
                rows[part], counts = found.any(axis=1), counts + found.sum(axis=0)
    return rows, {column: int(counts[column]) for column in np.flatnonzero(counts).tolist()}
