"""A regression's record as the groups of a file, and back. ``docs/results.md`` describes the format."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from hsstan.design.grouping import Grouping, GroupRows
from hsstan.design.numeric import Selection
from hsstan.design.recipe import Recipe
from hsstan.families import FAMILIES
from hsstan.priors import PRIORS, BasePriors
from hsstan.results.encoding import (
    index_arrays,
    pop_index,
    sparse_arrays,
    sparse_from,
)
from hsstan.results.files import Stored, tagged, untagged, write_file
from hsstan.results.groups import draw_groups
from hsstan.results.record import Data, Model, Record


def write(record: Record, path: Path) -> None:
    constants = data_arrays(record) | {
        "sd": ("term", record.sd),
        "shrinkage": (tuple(record.model.axes["beta"]), record.shrinkage),
    }
    groups = draw_groups(record) | {
        "observed_data": xr.Dataset({"y": constants.pop("y")}),
        "constant_data": xr.Dataset(constants),
    }
    groups |= {f"table_{number}": xr.Dataset(data_arrays(table)) for number, table in enumerate(record.tables)}
    write_file(path, groups, model_to_json(record.model), record.diagnostics, record.moments)


def data_arrays(data: Data) -> dict[str, Any]:
    arrays = {"offset": ("row", data.offset), "weights": ("row", data.weights)} | index_arrays(data.index)
    arrays["y"] = ("row", "part")[: data.y.ndim], data.y
    for number, own in enumerate(data.groups):
        arrays |= {f"Z_{number}": (("row", f"Z_{number}_column"), own.Z), f"level_{number}": ("row", own.codes)}
    if isinstance(data.X, np.ndarray):
        return arrays | {"X": (("row", "term"), data.X)}
    return arrays | sparse_arrays(data.X, "X_")


def data_from(arrays: dict[str, Any], model: Model) -> Data:
    n, X = len(arrays["offset"]), arrays.get("X")
    if X is None:
        X = sparse_from(sparse.csc_array, arrays, (n, len(model.terms)), "X_")
    groups = tuple(GroupRows(arrays[f"Z_{i}"], arrays[f"level_{i}"]) for i in range(len(model.groupings)))
    return Data(X, arrays["y"], arrays["offset"], arrays.get("weights", np.ones(n)), groups, pop_index(arrays))


def from_file(stored: Stored) -> Record:
    """Each format only added to the one before, and what an earlier one lacks has a default."""
    arrays, model = stored.arrays, model_from_json(stored.model)
    constants, diagnostics = arrays("constant_data"), stored.diagnostics
    return Record(
        **vars(data_from(constants | arrays("observed_data"), model)),
        model=model,
        sd=constants["sd"],
        posterior=arrays("posterior"),
        stats={name: values.astype(float) for name, values in arrays("sample_stats").items()},
        shrinkage=constants["shrinkage"],
        diagnostics=diagnostics,
        moments=stored.moments,
        tables=tuple(data_from(arrays(f"table_{number}"), model) for number in range(len(diagnostics.tables))),
    )


def model_to_json(model: Model) -> dict[str, Any]:
    return {field.name: getattr(model, field.name) for field in fields(model)} | {
        "recipe": model.recipe.to_json(),
        "groupings": [grouping.to_json() for grouping in model.groupings],
        "family": tagged(model.family),
        "prior": tagged(model.prior),
        "base_priors": asdict(model.base_priors),
    }


def recipe_from(stored: dict[str, Any], columns: list[str]) -> Recipe | Selection:
    return Recipe.from_json(stored) if "blocks" in stored else Selection.from_json(stored, columns)


def model_from_json(stored: dict[str, Any]) -> Model:
    family, prior, recipe, columns = (stored[name] for name in ("family", "prior", "recipe", "matrix_columns"))
    restored: dict[str, Any] = {
        "recipe": recipe_from(recipe, columns),
        "family": untagged(family, FAMILIES),
        "prior": untagged(prior, PRIORS),
        "base_priors": BasePriors(**stored["base_priors"]),
        "matrix_columns": columns and tuple(columns),
        "groupings": tuple(map(Grouping.from_json, stored.get("groupings", ()))),
        "notes": tuple(stored["notes"]),
    }
    return Model(**stored | restored)
