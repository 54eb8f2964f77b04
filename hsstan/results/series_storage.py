"""A time series' record as ArviZ's groups and those of a file, and back."""

import io
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hsstan.design.recipe import Recipe
from hsstan.priors import BasePriors, Horseshoe
from hsstan.priors.dynamic import DoubleGamma, DynamicHorseshoe
from hsstan.results.axes import Axes
from hsstan.results.files import Stored, write_file
from hsstan.results.groups import dataset, stats_dataset
from hsstan.results.series import SeriesModel, SeriesRecord

_PRIORS: dict[str, Any] = {prior.name: prior for prior in (DynamicHorseshoe, DoubleGamma, Horseshoe)}


def draw_groups(record: SeriesRecord) -> dict[str, xr.Dataset]:
    """``time`` counts the distinct times from 0."""
    time: Any = {"time": range(len(record.clock.times))}
    moving: Axes = {"term": record.model.labels(moving=True)}
    axes = {"beta": time | moving, "tau": moving, "phi": moving, "noise": time}
    axes["constant"] = {"constant_term": record.model.labels(moving=False)}
    return {"posterior": dataset(record.posterior, axes), "sample_stats": stats_dataset(record.stats)}


def write(record: SeriesRecord, path: Path) -> None:
    model = record.model
    ends = {name: ([f"{name}_{axis}" for axis in range(x.ndim)], x) for name, x in record.ends.items()}
    # Parquet keeps an index's type: its time zone, its period or its levels.
    index = (
        record.index.map(str)
        if record.index.inferred_type.startswith("mixed") and record.index.nlevels == 1
        else record.index
    )
    labels = {name: (f"{name}_byte", _to_bytes(own)) for name, own in (("index", index), ("times", record.times))}
    groups = draw_groups(record) | {
        "observed_data": xr.Dataset({"y": ("row", record.y)}),
        "constant_data": xr.Dataset({"X": (("row", "column"), record.X), "offset": ("row", record.offset), **labels}),
        "ends": xr.Dataset(ends),
    }
    described = {field.name: getattr(model, field.name) for field in fields(model)} | {
        "recipe": model.recipe.to_json(),
        "prior": {"name": model.prior.name, "options": asdict(model.prior)},
        "base_priors": asdict(model.base_priors),
    }
    write_file(path, groups, described, record.diagnostics, record.moments, "series")


def _to_bytes(index: pd.Index) -> np.ndarray:
    return np.frombuffer(pd.DataFrame({"row": np.zeros(len(index), bool)}, index).to_parquet(), np.uint8)


def from_file(stored: Stored) -> SeriesRecord:
    model, constants = stored.model, stored.arrays("constant_data")
    restored = {
        "recipe": Recipe.from_json(model["recipe"]),
        "prior": _PRIORS[model["prior"]["name"]](**model["prior"]["options"]),
        "base_priors": BasePriors(**model["base_priors"]),
        "moving": tuple(model["moving"]),
        "spans": tuple(model["spans"]),
    }
    labels: dict[str, Any] = {
        name: pd.read_parquet(io.BytesIO(constants[name].tobytes())).index for name in ("index", "times")
    }
    return SeriesRecord(
        **constants | labels,
        y=stored.arrays("observed_data")["y"],
        model=SeriesModel(**model | restored),
        posterior=stored.arrays("posterior"),
        stats={name: values.astype(float) for name, values in stored.arrays("sample_stats").items()},
        ends=stored.arrays("ends"),
        diagnostics=stored.diagnostics,
        moments=stored.moments,
    )
