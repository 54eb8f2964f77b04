"""A fitted network as the groups of a file, and back."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import xarray as xr

from hsstan.deep.belief.layers import Layer
from hsstan.deep.belief.record import BeliefRecord, Settings
from hsstan.results.files import Stored, write_file

KIND = "belief_network"
_LAYER_AXES = {"mean": ("draw", "child", "parent"), "covariance": ("draw", "child", "parent", "other_parent")}
_TRAINING_AXES = {"history": ("check", "part"), "on": ("unit",), "influence": ("unit",)}


def write(record: BeliefRecord, path: Path) -> None:
    model = vars(record) | {"settings": asdict(record.settings)}
    groups = {"training": xr.Dataset({name: (axes, model.pop(name)) for name, axes in _TRAINING_AXES.items()})}
    for number, layers in enumerate(zip(*model.pop("networks"), strict=True)):
        parts = zip(_LAYER_AXES.items(), zip(*layers, strict=True), strict=True)
        arrays = {name: (axes, np.array(values)) for (name, axes), values in parts if values[0] is not None}
        groups[f"layer_{number}"] = xr.Dataset(arrays)
    write_file(path, groups, model, None, None, KIND)


def from_file(stored: Stored) -> BeliefRecord:
    model = stored.model
    settings, layers = Settings(**model.pop("settings")), []
    for number in range(len(settings.hidden) + 1):
        arrays = stored.arrays(f"layer_{number}")
        layers.append(list(map(Layer, *(arrays[name] for name in _LAYER_AXES if name in arrays))))
    model |= {"columns": tuple(model["columns"]), "networks": tuple(zip(*layers, strict=True))}
    return BeliefRecord(settings, **model, **stored.arrays("training"))
