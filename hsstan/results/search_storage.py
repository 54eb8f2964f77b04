"""The record of a model search as the groups of a file, and back. ``docs/search.md`` describes them."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from hsstan.design.recipe import Recipe
from hsstan.machine import require_memory
from hsstan.results.encoding import (
    index_arrays,
    pop_index,
    sparse_arrays,
    sparse_from,
)
from hsstan.results.files import Stored, write_file
from hsstan.results.groups import dataset
from hsstan.results.search import SearchModel, SearchRecord

KIND = "search"
_DENSE = {
    "X": ("row", "term"),
    "offset": ("row",),
    "inclusion": ("term",),
    "mean": ("coefficient",),
    "sigma": ("draw",),
    "scores": ("model",),
    "found_at": ("incumbent",),
    "incumbent_scores": ("incumbent",),
}
_SPARSE = ("draws", "listed", "incumbents", "path")


def draw_groups(record: SearchRecord) -> dict[str, xr.Dataset]:
    """The draws are in random order, as one chain."""
    require_memory(16 * np.prod(record.draws.shape, dtype=float), "Holding these draws", "Use summary() instead.")
    draws = record.draws.toarray()[None]
    variables = {"beta": draws[..., 1:], "intercept": draws[..., 0], "sigma": record.sigma[None]}
    return {"posterior": dataset(variables, {"beta": {"term": record.model.recipe.labels()}})}


def write(record: SearchRecord, path: Path) -> None:
    dense = {name: (axes, getattr(record, name)) for name, axes in _DENSE.items()}
    groups = {KIND: xr.Dataset(dense | index_arrays(record.index))}
    for name in _SPARSE:
        own = getattr(record, name)
        groups[name] = xr.Dataset(sparse_arrays(own) | {"shape": ("axis", np.array(own.shape))})
    write_file(path, groups, vars(record.model) | {"recipe": record.model.recipe.to_json()}, None, None, KIND)


def from_file(stored: Stored) -> SearchRecord:
    described, arrays = stored.model, stored.arrays(KIND)
    restored: dict[str, Any] = {"recipe": Recipe.from_json(described["recipe"]), "notes": tuple(described["notes"])}
    for name in _SPARSE:
        own = stored.arrays(name)
        arrays[name] = sparse_from(sparse.csr_array, own, own["shape"])
    return SearchRecord(SearchModel(**described | restored), pop_index(arrays), **arrays)
