"""A fit as ArviZ's groups of xarray datasets."""

from typing import Any

import numpy as np
import xarray as xr

from hsstan.arrays import Floats
from hsstan.families import Binomial
from hsstan.results.axes import Axes
from hsstan.results.prediction import Request, empty_draws, prediction_draws
from hsstan.results.record import Record
from hsstan.results.rows import linear_predictors, new_rows, rows_of

_CHAINS, _MOST_DRAWS, _MOST_NUMBERS = 4, 1000, 2**25
_STAT_TYPES: dict[str, type] = {"diverging": bool, "reached_max_treedepth": bool, "n_steps": int, "tree_depth": int}
_FROM_THE_PRIOR = {
    "posterior": "prior",
    "sample_stats": "sample_stats_prior",
    "posterior_predictive": "prior_predictive",
}


def dataset(variables: dict[str, Any], axes: dict[str, Axes]) -> xr.Dataset:
    """Each variable has the axes (chain, draw), and then those that ``axes`` gives it."""
    chains, draws = next(iter(variables.values())).shape[:2]
    coords: dict[str, Any] = {"chain": np.arange(chains), "draw": np.arange(draws)}
    for axis, labels in (item for name in variables for item in axes.get(name, {}).items()):
        coords[axis] = np.array(labels, int if isinstance(labels, range) else object)
    data = {name: (("chain", "draw", *axes.get(name, ())), values) for name, values in variables.items()}
    return xr.Dataset(data, coords, {"inference_library": "hsstan"})


def independent_count(size: int) -> int:
    """How many independent draws of this many numbers to give ArviZ."""
    return _CHAINS * max(min(_MOST_DRAWS, _MOST_NUMBERS // size) // _CHAINS, 1)


def independent_dataset(draws: dict[str, Floats], axes: dict[str, Axes]) -> xr.Dataset:
    """They are split into chains because ArviZ's summaries expect several."""
    return dataset({name: values.reshape(_CHAINS, -1, *values.shape[1:]) for name, values in draws.items()}, axes)


def stats_dataset(stats: dict[str, Floats]) -> xr.Dataset:
    return dataset({name: values.astype(_STAT_TYPES.get(name, float)) for name, values in stats.items()}, {})


def draw_groups(record: Record) -> dict[str, xr.Dataset]:
    return {"posterior": dataset(record.posterior, record.model.axes), "sample_stats": stats_dataset(record.stats)}


def row_groups(record: Record, seed: int | None) -> dict[str, xr.Dataset]:
    """The response is named ``y`` whatever its column is called, since netCDF forbids many names."""
    family, request, n = record.model.family, Request.checked(record, "response", None, seed), len(record.y)
    rows, log_likelihood = new_rows(record, None, None, needs_totals=True), empty_draws(record, n)
    for own, values in zip(record.parts, np.split(log_likelihood, len(record.parts)), strict=True):
        for part, eta in linear_predictors(own, rows_of(own), request.seed):
            values[:, part] = own.weights[part] * family.log_likelihood(own.y[part], eta, own.parameters)

    def by_chain(values: Any) -> xr.Dataset:
        axes: Any = {"y": {"row": range(n)}}
        return dataset({"y": values.reshape(*record.posterior["beta"].shape[:2], n)}, axes)

    names = ("y", "total" if isinstance(family, Binomial) else "event")
    observed = {name: ("row", values) for name, values in zip(names, record.y.reshape(n, -1).T, strict=False)}
    return {
        "log_likelihood": by_chain(log_likelihood),
        "posterior_predictive": by_chain(prediction_draws(record, rows, request)),
        "observed_data": xr.Dataset(observed, {"row": np.arange(n)}),
    }


def by_source(record: Record, groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """ArviZ has other names for draws from the prior."""
    if not record.model.from_prior:
        return groups
    return {_FROM_THE_PRIOR.get(name, name): own for name, own in groups.items() if name != "log_likelihood"}


def for_arviz(groups: dict[str, xr.Dataset]) -> Any:
    """An ``InferenceData`` under ArviZ 0.x, and a ``DataTree`` under 1.x."""
    import arviz

    return arviz.InferenceData(**groups) if arviz.__version__.startswith("0.") else xr.DataTree.from_dict(groups)
