"""The records of a graph and of several responses as ArviZ's groups and those of a file, and back."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import xarray as xr

from hsstan.design.recipe import Recipe
from hsstan.priors import PRIORS, BasePriors
from hsstan.results.axes import Axes
from hsstan.results.encoding import (
    index_arrays,
    pop_index,
)
from hsstan.results.files import Stored, tagged, untagged, with_tuples, write_file
from hsstan.results.graph import GraphModel, GraphRecord
from hsstan.results.groups import dataset, stats_dataset
from hsstan.results.responses import ResponsesData, ResponsesModel, ResponsesRecord


def draw_groups(record: GraphRecord | ResponsesRecord) -> dict[str, xr.Dataset]:
    graph, posterior = record if isinstance(record, GraphRecord) else record.graph, record.posterior
    axes: dict[str, Axes] = {"off_diagonal": {"pair": graph.model.pair_labels()}}
    if isinstance(record, GraphRecord):
        posterior = {"off_diagonal" if name == "beta" else name: values for name, values in posterior.items()}
        axes["diagonal"] = {"variable": list(graph.model.names)}
    else:
        each: Axes = {"response": list(graph.model.names)}
        axes |= {"beta": {"term": record.model.terms} | each, "intercept": each, "sigma": each, "diagonal": each}
    return {"posterior": dataset(posterior, axes), "sample_stats": stats_dataset(record.stats)}


def write(record: GraphRecord | ResponsesRecord, path: Path) -> None:
    axes = {"shrinkage": ("term", "response")}
    means = {name: (axes.get(name, ("first", "second")), values) for name, values in record.means.items()}
    groups, kind = draw_groups(record) | {"means": xr.Dataset(means)}, "graph"
    if isinstance(record, ResponsesRecord):
        groups["constant_data"], kind = xr.Dataset(data_arrays(record)), "responses"
    write_file(path, groups, model_to_json(record.model), record.diagnostics, record.moments, kind)


def data_arrays(data: ResponsesData) -> dict[str, Any]:
    return {"X": (("row", "term"), data.X), "Y": (("row", "response"), data.Y)} | index_arrays(data.index)


def data_from(arrays: dict[str, Any]) -> ResponsesData:
    return ResponsesData(arrays["X"], arrays["Y"], pop_index(arrays))


def model_to_json(model: GraphModel | ResponsesModel) -> dict[str, Any]:
    found = {field.name: getattr(model, field.name) for field in fields(model)} | {"prior": tagged(model.prior)}
    if isinstance(model, GraphModel):
        return found
    return found | {"recipe": model.recipe.to_json(), "base_priors": asdict(model.base_priors)}


def _restored(stored: dict[str, Any]) -> dict[str, Any]:
    return with_tuples(stored) | {"prior": untagged(stored["prior"], PRIORS)}


def graph_model_from(stored: dict[str, Any]) -> GraphModel:
    return GraphModel(**_restored(stored))


def responses_model_from(stored: dict[str, Any]) -> ResponsesModel:
    parts: dict[str, Any] = {
        "recipe": Recipe.from_json(stored["recipe"]),
        "base_priors": BasePriors(**stored["base_priors"]),
    }
    return ResponsesModel(**_restored(stored) | parts)


def from_file(stored: Stored) -> GraphRecord | ResponsesRecord:
    posterior, stats = stored.arrays("posterior"), {name: 1.0 * x for name, x in stored.arrays("sample_stats").items()}
    rest = stats, stored.arrays("means"), stored.diagnostics, stored.moments
    if stored.kind == "graph":
        return GraphRecord(graph_model_from(stored.model), {"beta": posterior.pop("off_diagonal")} | posterior, *rest)
    data = data_from(stored.arrays("constant_data"))
    return ResponsesRecord(data.X, data.Y, data.index, responses_model_from(stored.model), posterior, *rest)
