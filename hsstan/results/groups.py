"""A fit as ArviZ's groups of xarray datasets."""

from typing import Any

import numpy as np
import xarray as xr

from hsstan.arrays import Floats
from hsstan.results.prediction import empty_draws, linear_predictors, new_rows, noise_scale, prediction_draws
from hsstan.results.record import Record

_STAT_TYPES: dict[str, type] = {"diverging": bool, "reached_max_treedepth": bool, "n_steps": int, "tree_depth": int}


def _dataset(variables: dict[str, Any], last: str = "", labels: Any = None) -> xr.Dataset:
    """Each variable has the axes (chain, draw), and perhaps ``last``."""
    chains, draws = next(iter(variables.values())).shape[:2]
    coords = {"chain": np.arange(chains), "draw": np.arange(draws)} | ({last: labels} if last else {})
    data = {name: (tuple(coords)[: values.ndim], values) for name, values in variables.items()}
    return xr.Dataset(data, coords, {"inference_library": "hsstan"})


def draw_groups(record: Record) -> dict[str, xr.Dataset]:
    stats: dict[str, Any] = {name: values.astype(_STAT_TYPES.get(name, float)) for name, values in record.stats.items()}
    terms = np.array(record.model.terms, object)
    return {"posterior": _dataset(record.posterior, "term", terms), "sample_stats": _dataset(stats)}


def row_groups(record: Record, seed: int | None) -> dict[str, xr.Dataset]:
    """The response is named ``y`` whatever its column is called, since netCDF forbids many names."""
    rows, positions = new_rows(record, None, None), np.arange(len(record.y))
    log_likelihood = empty_draws(record, len(record.y))
    for block, eta in linear_predictors(record, rows):
        log_likelihood[:, block] = record.model.family.log_likelihood(record.y[block], eta, noise_scale(record))

    def by_chain(values: Floats) -> xr.Dataset:
        return _dataset({"y": values.reshape(*record.posterior["intercept"].shape, -1)}, "row", positions)

    return {
        "log_likelihood": by_chain(log_likelihood),
        "posterior_predictive": by_chain(prediction_draws(record, rows, "response", seed)),
        "observed_data": xr.Dataset({"y": ("row", record.y)}, {"row": positions}),
    }


def for_arviz(groups: dict[str, xr.Dataset]) -> Any:
    """An ``InferenceData`` under ArviZ 0.x, and a ``DataTree`` under 1.x."""
    import arviz

    return arviz.InferenceData(**groups) if arviz.__version__.startswith("0.") else xr.DataTree.from_dict(groups)
