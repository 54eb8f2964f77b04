"""Row labels and sparse matrices as the plain arrays of a file, and back."""

import io
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

Compressed = TypeVar("Compressed", sparse.csc_array, sparse.csr_array)

_SPARSE_PARTS = ("data", "indices", "indptr")


def index_to_bytes(index: pd.Index) -> np.ndarray:
    """Parquet keeps an index's type: its time zone, its period or its levels."""
    levels = [_storable(index.get_level_values(number)) for number in range(index.nlevels)]
    index = pd.MultiIndex.from_arrays(levels) if isinstance(index, pd.MultiIndex) else levels[0]
    return _parquet(index)


def _storable(level: pd.Index) -> pd.Index:
    """As it is, if it comes back from Parquet; or else as text."""
    if isinstance(level, pd.CategoricalIndex):
        level = pd.Index(level.tolist(), name=level.name, tupleize_cols=False)
    level = level if level.name is None else level.rename(str(level.name))
    with suppress(Exception):  # each type that Arrow lacks has an error of its own
        if index_from_bytes(_parquet(level)).equals(level):
            return level
    return pd.Index([*map(str, level)], name=level.name)


def _parquet(index: pd.Index) -> np.ndarray:
    return np.frombuffer(pd.DataFrame({"row": np.zeros(len(index), bool)}, index).to_parquet(), np.uint8)


def index_from_bytes(stored: np.ndarray) -> pd.Index:
    return pd.read_parquet(io.BytesIO(stored.tobytes())).index


def index_arrays(index: pd.Index) -> dict[str, Any]:
    """Integers or text, which any program reads; and the index itself."""
    plain = index.to_numpy() if index.dtype.kind in "iu" and not index.hasnans else np.array([*map(str, index)], object)
    return {"index": ("row", plain), "index_parquet": ("index_byte", index_to_bytes(index))}


def pop_index(arrays: dict[str, Any]) -> pd.Index:
    """Before format 7 there was only the plain one."""
    plain, whole = arrays.pop("index"), arrays.pop("index_parquet", None)
    return pd.Index(plain) if whole is None else index_from_bytes(whole)


def sparse_arrays(matrix: sparse.csc_array | sparse.csr_array, prefix: str = "") -> dict[str, Any]:
    return {prefix + part: (f"{part}_entry", getattr(matrix, part)) for part in _SPARSE_PARTS}


def sparse_from(kind: type[Compressed], arrays: dict[str, Any], shape: Any, prefix: str = "") -> Compressed:
    data, indices, starts = (arrays[prefix + part] for part in _SPARSE_PARTS)
    matrix = kind((data, indices, starts), shape=tuple(shape))
    matrix.check_format()  # products do not check their indices
    return matrix
