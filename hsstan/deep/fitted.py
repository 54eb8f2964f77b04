"""What a trained network keeps, and its file. It holds none of the rows that it was trained on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jax
import xarray as xr

from hsstan.arrays import Floats, Ints
from hsstan.deep.data import Inputs, Outcome
from hsstan.deep.scales import Params
from hsstan.families import FAMILIES
from hsstan.results.files import Stored, tagged, untagged, with_tuples, write_file
from hsstan.results.storage import recipe_from

KIND = "network"
_PLAIN = ("converged", "seed", "n_rows", "subjects", "full_weights", "temperature", "group_name")


@dataclass(frozen=True)
class Fitted:
    inputs: Inputs
    outcome: Outcome
    params: Params  # NumPy arrays, with a first axis for the members
    history: Floats
    counts: Ints  # the ways left to prune it: the inputs that each layer would keep
    losses: Floats  # of each, in log likelihood for a row
    converged: bool
    seed: int
    n_rows: int
    subjects: tuple[str, ...]
    full_weights: tuple[int, ...]  # of each layer, before any was pruned and with constant columns
    temperature: float
    group_name: str

    def write(self, path: Path, estimator: str, options: dict[str, Any]) -> None:
        leaves, shape = jax.tree.flatten(self.params)
        arrays = dict(enumerate(leaves)) | {
            "history": self.history,
            "counts": self.counts,
            "losses": self.losses,
            "centre": self.inputs.centre,
            "scale": self.inputs.scale,
        }
        variables = {
            f"array_{name}": ([f"axis_{name}_{k}" for k in range(own.ndim)], own) for name, own in arrays.items()
        }
        model = {name: getattr(self, name) for name in _PLAIN} | {
            "estimator": estimator,
            "options": options,
            "recipe": self.inputs.recipe.to_json(),
            "columns": self.inputs.columns,
            "outcome": vars(self.outcome) | {"family": tagged(self.outcome.family)},
            "params": jax.tree.unflatten(shape, range(len(leaves))),
        }
        write_file(path, {"arrays": xr.Dataset(variables)}, model, None, None, KIND)

    @classmethod
    def read(cls, stored: Stored) -> Self:
        model = stored.model
        outcome = with_tuples(model["outcome"])
        arrays = {name.removeprefix("array_"): own for name, own in stored.arrays("arrays").items()}
        recipe = recipe_from(model["recipe"], model["columns"])
        return cls(
            Inputs(recipe, tuple(model["columns"]), arrays["centre"], arrays["scale"]),
            Outcome(**outcome | {"family": untagged(outcome["family"], FAMILIES)}),
            jax.tree.map(lambda number: arrays[str(number)], model["params"]),
            arrays["history"],
            arrays["counts"],
            arrays["losses"],
            **with_tuples({name: model[name] for name in _PLAIN}),
        )
