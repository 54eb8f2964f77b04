"""A record of several tasks as the groups of a file, and back."""

from dataclasses import asdict
from pathlib import Path

import xarray as xr

from hsstan.results.encoding import (
    index_arrays,
    pop_index,
)
from hsstan.results.files import Stored, with_tuples, write_file
from hsstan.results.multitask import Approximation, Hyperparameters, MultitaskModel, MultitaskRecord, TaskData
from hsstan.results.storage import recipe_from

_AXES = {
    "sigma": "task",
    "movement": "task",
    "strained": "task",
    "loadings": ("shrunk", "factor"),
    "cavities": ("sharer", "shrunk", "moment"),
}


def write(record: MultitaskRecord, path: Path) -> None:
    data = record.data
    rows = {"X": (("row", "term"), data.X), "codes": ("row", data.codes)} | index_arrays(data.index)
    found = {name: (_AXES.get(name, ("task", "term")), values) for name, values in vars(record.found).items()}
    groups = {
        "observed_data": xr.Dataset({"y": ("row", data.y)}),
        "constant_data": xr.Dataset(rows | {"scale": ("term", data.scale)}),
        "approximation": xr.Dataset(found),
    }
    model = vars(record.model) | {"recipe": record.model.recipe.to_json(), "learned": asdict(record.learned)}
    write_file(path, groups, model, None, None, "multitask")


def from_file(stored: Stored) -> MultitaskRecord:
    model, data = with_tuples(stored.model), stored.arrays("constant_data") | stored.arrays("observed_data")
    learned = Hyperparameters(**with_tuples(model.pop("learned")))
    model["recipe"], data["index"] = recipe_from(model["recipe"], model["matrix_columns"]), pop_index(data)
    return MultitaskRecord(
        MultitaskModel(**model), TaskData(**data), learned, Approximation(**stored.arrays("approximation"))
    )
