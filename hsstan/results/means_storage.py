"""A record of many means as ArviZ's groups and those of a file, and back."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from hsstan.priors import PRIORS
from hsstan.quadrature.shared import Grid
from hsstan.results.encoding import (
    index_from_bytes,
    index_to_bytes,
)
from hsstan.results.files import Stored, tagged, untagged, write_file
from hsstan.results.groups import independent_count, independent_dataset
from hsstan.results.means import CountsModel, MeansModel, MeansRecord

KINDS = {model.kind: model for model in (MeansModel, CountsModel)}


def draw_groups(record: MeansRecord) -> dict[str, xr.Dataset]:
    n, rng = len(record.y), np.random.default_rng(record.model.seed)
    count = independent_count(n)
    theta, shared = np.empty((count, n)), np.empty((count, 2))
    for numbers, point, means in record.rows.draws(record.grid, count, rng):
        theta[numbers], shared[numbers] = means * record.units, np.exp(point)
    learned = zip(record.model.hyperparameters, shared.T, record.grid.axes, strict=False)
    variables = {"theta": theta} | {name: values for name, values, axis in learned if len(axis) > 1}
    axes: Any = {"theta": {"row": range(n) if record.index is None else record.index.to_flat_index()}}
    posterior = independent_dataset(variables, axes)
    return {"posterior": posterior, "observed_data": xr.Dataset({"y": ("row", record.y)}, {"row": posterior["row"]})}


def write(record: MeansRecord, path: Path) -> None:
    model, (first, second) = record.model, record.grid.axes
    constants = {"scale": ("row", record.scale)}
    if record.index is not None:
        constants["index"] = "index_byte", index_to_bytes(record.index)
    grid = {"first": ("i", first), "second": ("j", second), "log_density": (("i", "j"), record.grid.log_density)}
    groups = {
        "observed_data": xr.Dataset({"y": ("row", record.y)}),
        "constant_data": xr.Dataset(constants),
        "grid": xr.Dataset(grid),
    }
    described = asdict(model)
    if isinstance(model, MeansModel):
        described["prior"] = tagged(model.prior)
    write_file(path, groups, described, None, None, model.kind)


def from_file(stored: Stored) -> MeansRecord:
    model, constants, grid = stored.model, stored.arrays("constant_data"), stored.arrays("grid")
    if "prior" in model:
        model["prior"] = untagged(model["prior"], PRIORS)
    return MeansRecord(
        KINDS[stored.kind](**model),
        stored.arrays("observed_data")["y"],
        constants["scale"],
        index_from_bytes(constants["index"]) if "index" in constants else None,
        Grid((grid["first"], grid["second"]), grid["log_density"]),
    )
