"""Save a fit as one netCDF file, and read it back. ``docs/results.md`` describes the format."""

import json
import os
import tempfile
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from hsstan.convergence import Diagnostics
from hsstan.design.grouping import Grouping, GroupRows
from hsstan.design.numeric import Selection
from hsstan.design.recipe import Recipe
from hsstan.errors import InputError
from hsstan.families import FAMILIES, Family
from hsstan.mixing import Moments
from hsstan.priors import PRIORS, BasePriors, Prior
from hsstan.results.groups import draw_groups
from hsstan.results.record import Data, Model, Record
from hsstan.version import __version__

FORMAT_VERSION = 4
_SPARSE_PARTS = ("data", "indices", "indptr")


def write(record: Record, path: Path) -> None:
    """Write beside ``path`` and rename, so that a failure leaves any earlier file as it was."""
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"Cannot save to {str(path)!r}. Give a file name in a folder that exists.")
    constants = _data_arrays(record) | {
        "sd": ("term", record.sd),
        "shrinkage": (tuple(record.model.axes["beta"]), record.shrinkage),
    }
    attributes = {
        "hsstan_format": FORMAT_VERSION,
        "hsstan_version": __version__,
        "model": json.dumps(_model_to_json(record.model), default=float),
        "diagnostics": json.dumps(asdict(record.diagnostics), default=int),
    }
    groups = draw_groups(record) | {
        "/": xr.Dataset(attrs=attributes),
        "observed_data": xr.Dataset({"y": constants.pop("y")}),
        "constant_data": xr.Dataset(constants),
    }
    groups |= {f"table_{number}": xr.Dataset(_data_arrays(table)) for number, table in enumerate(record.tables)}
    if record.moments:
        groups["moments"] = xr.Dataset({name: ("coefficient", values) for name, values in vars(record.moments).items()})
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".hsstan-") as folder:
        partial = Path(folder, "fit.nc")
        xr.DataTree.from_dict(groups).to_netcdf(partial, engine="h5netcdf")
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(path)


def _data_arrays(data: Data) -> dict[str, Any]:
    index = data.index.to_numpy() if data.index.dtype.kind in "iu" else np.array([*map(str, data.index)], object)
    arrays: dict[str, Any] = {"offset": ("row", data.offset), "index": ("row", index), "weights": ("row", data.weights)}
    arrays["y"] = ("row", "part")[: data.y.ndim], data.y
    for number, own in enumerate(data.groups):
        arrays |= {f"Z_{number}": (("row", f"Z_{number}_column"), own.Z), f"level_{number}": ("row", own.codes)}
    if isinstance(data.X, np.ndarray):
        return arrays | {"X": (("row", "term"), data.X)}
    return arrays | {f"X_{part}": (f"{part}_entry", getattr(data.X, part)) for part in _SPARSE_PARTS}


def read(path: Path) -> Record:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    try:
        with xr.open_datatree(path, engine="h5netcdf", mask_and_scale=False) as tree:
            if tree.attrs["hsstan_format"] <= FORMAT_VERSION:
                return _record(tree)
            writer = tree.attrs["hsstan_version"]
    except PermissionError:
        raise
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{str(path)!r} is not a whole fit saved by hsstan ({type(error).__name__}: {error}). "
            "If it was copied, copy it again."
        ) from error
    raise InputError(f"{str(path)!r} was saved by hsstan {writer}, in a newer format. Upgrade hsstan to open it.")


def _record(tree: xr.DataTree) -> Record:
    """Each format only added to the one before, and what an earlier one lacks has a default."""

    def arrays(group: str) -> dict[str, Any]:
        return {str(name): variable.to_numpy() for name, variable in tree.children[group].data_vars.items()}

    constants, model = arrays("constant_data"), _model_from_json(json.loads(tree.attrs["model"]))
    diagnostics = json.loads(tree.attrs["diagnostics"])
    judged = tuple(Diagnostics(**own | {"tables": ()}) for own in diagnostics.pop("tables", ()))

    def data(stored: dict[str, Any]) -> Data:
        n, X = len(stored["offset"]), stored.get("X")
        if X is None:
            X = sparse.csc_array(tuple(stored[f"X_{part}"] for part in _SPARSE_PARTS), shape=(n, len(constants["sd"])))
            X.check_format()  # products do not check their indices
        groups = tuple(GroupRows(stored[f"Z_{i}"], stored[f"level_{i}"]) for i in range(len(model.groupings)))
        weights = stored.get("weights", np.ones(n))
        return Data(X, stored["y"], stored["offset"], weights, groups, pd.Index(stored["index"]))

    return Record(
        **vars(data(constants | arrays("observed_data"))),
        model=model,
        sd=constants["sd"],
        posterior=arrays("posterior"),
        stats={name: values.astype(float) for name, values in arrays("sample_stats").items()},
        shrinkage=constants["shrinkage"],
        diagnostics=Diagnostics(**diagnostics, tables=judged),
        moments=Moments(**arrays("moments")) if "moments" in tree.children else None,
        tables=tuple(data(arrays(f"table_{number}")) for number in range(len(judged))),
    )


def _model_to_json(model: Model) -> dict[str, Any]:
    def tagged(value: Family | Prior | None) -> dict[str, Any] | None:
        return None if value is None else {"name": value.name, "options": asdict(value)}

    return {field.name: getattr(model, field.name) for field in fields(model)} | {
        "recipe": model.recipe.to_json(),
        "groupings": [grouping.to_json() for grouping in model.groupings],
        "family": tagged(model.family),
        "prior": tagged(model.prior),
        "base_priors": asdict(model.base_priors),
    }


def _model_from_json(stored: dict[str, Any]) -> Model:
    family, prior, recipe, columns = (stored[name] for name in ("family", "prior", "recipe", "matrix_columns"))
    restored: dict[str, Any] = {
        "recipe": Recipe.from_json(recipe) if "blocks" in recipe else Selection.from_json(recipe, columns),
        "family": FAMILIES[family["name"]](**family["options"]),
        "prior": prior and PRIORS[prior["name"]](**prior["options"]),
        "base_priors": BasePriors(**stored["base_priors"]),
        "matrix_columns": columns and tuple(columns),
        "groupings": tuple(map(Grouping.from_json, stored.get("groupings", ()))),
        "notes": tuple(stored["notes"]),
    }
    return Model(**stored | restored)
