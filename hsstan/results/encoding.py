"""Row labels and sparse matrices as the plain arrays of a file, and back."""

import io
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

Compressed = TypeVar("Compressed", sparse.csc_array, sparse.csr_array)

_SPARSE_PARTS = ("data", "indices", "indptr")
_PARQUET_OBJECTS = ("string", "floating", "boolean", "date", "time")  # as pandas infers them


def index_to_bytes(index: pd.Index) -> np.ndarray:
    """Parquet keeps an index's type: its time zone, its period or its levels."""
    levels = [_storable(index.get_level_values(number)) for number in range(index.nlevels)]
    index = pd.MultiIndex.from_arrays(levels) if isinstance(index, pd.MultiIndex) else levels[0]
    return np.frombuffer(pd.DataFrame({"row": np.zeros(len(index), bool)}, index).to_parquet(), np.uint8)


def _storable(level: pd.Index) -> pd.Index:
    if isinstance(level, pd.CategoricalIndex):
        level = pd.Index(level.tolist(), name=level.name, tupleize_cols=False)
    level = level.infer_objects()
    if level.dtype == object and pd.api.types.infer_dtype(level) not in _PARQUET_OBJECTS:
        level = level.map(str)
    return level if level.name is None else level.rename(str(level.name))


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
