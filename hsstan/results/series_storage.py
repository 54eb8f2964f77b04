"""A time series' record as ArviZ's groups and those of a file, and back."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import xarray as xr

from hsstan.design.recipe import Recipe
from hsstan.priors import BasePriors, Horseshoe
from hsstan.priors.dynamic import DoubleGamma, DynamicHorseshoe
from hsstan.results.axes import Axes
from hsstan.results.encoding import index_from_bytes, index_to_bytes
from hsstan.results.files import Stored, tagged, untagged, write_file
from hsstan.results.groups import dataset, stats_dataset
from hsstan.results.series import SeriesData, SeriesModel, SeriesRecord

_PRIORS: dict[str, Any] = {prior.name: prior for prior in (DynamicHorseshoe, DoubleGamma, Horseshoe)}


def draw_groups(record: SeriesRecord) -> dict[str, xr.Dataset]:
    """``time`` counts the distinct times from 0."""
    time: Any = {"time": range(len(record.clock.times))}
    moving: Axes = {"term": record.model.labels(moving=True)}
    axes = {"beta": time | moving, "tau": moving, "phi": moving, "noise": time}
    axes["constant"] = {"constant_term": record.model.labels(moving=False)}
    return {"posterior": dataset(record.posterior, axes), "sample_stats": stats_dataset(record.stats)}


def write(record: SeriesRecord, path: Path) -> None:
    ends = {name: ([f"{name}_{axis}" for axis in range(x.ndim)], x) for name, x in record.ends.items()}
    constants = data_arrays(record)
    groups = draw_groups(record) | {
        "observed_data": xr.Dataset({"y": constants.pop("y")}),
        "constant_data": xr.Dataset(constants),
        "ends": xr.Dataset(ends),
    }
    write_file(path, groups, model_to_json(record.model), record.diagnostics, record.moments, "series")


def data_arrays(data: SeriesData) -> dict[str, Any]:
    labels = {name: (f"{name}_byte", index_to_bytes(getattr(data, name))) for name in ("index", "times")}
    return {"y": ("row", data.y), "X": (("row", "column"), data.X), "offset": ("row", data.offset), **labels}


def data_from(arrays: dict[str, Any]) -> SeriesData:
    labels: dict[str, Any] = {name: index_from_bytes(arrays[name]) for name in ("index", "times")}
    return SeriesData(**arrays | labels)


def model_to_json(model: SeriesModel) -> dict[str, Any]:
    return {field.name: getattr(model, field.name) for field in fields(model)} | {
        "recipe": model.recipe.to_json(),
        "prior": tagged(model.prior),
        "base_priors": asdict(model.base_priors),
    }


def model_from_json(stored: dict[str, Any]) -> SeriesModel:
    restored = {
        "recipe": Recipe.from_json(stored["recipe"]),
        "prior": untagged(stored["prior"], _PRIORS),
        "base_priors": BasePriors(**stored["base_priors"]),
        "moving": tuple(stored["moving"]),
        "spans": tuple(stored["spans"]),
    }
    return SeriesModel(**stored | restored)


def from_file(stored: Stored) -> SeriesRecord:
    return SeriesRecord(
        **vars(data_from(stored.arrays("constant_data") | stored.arrays("observed_data"))),
        model=model_from_json(stored.model),
        posterior=stored.arrays("posterior"),
        stats={name: values.astype(float) for name, values in stored.arrays("sample_stats").items()},
        ends=stored.arrays("ends"),
        diagnostics=stored.diagnostics,
        moments=stored.moments,
    )
