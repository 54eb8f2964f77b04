"""The table of a fit's ``s()`` terms, and their curves."""

import numpy as np
import pandas as pd

from hsstan.arrays import Floats
from hsstan.design.smooths import Smooth
from hsstan.errors import InputError
from hsstan.results.record import Record
from hsstan.results.summary import interval

_GRID = 120
_SMOOTHEST = 4  # columns that judge a term. Rougher ones stay shrunk even where it is plainly curved.


def smooth_table(record: Record) -> pd.DataFrame:
    if not (smooths := record.model.smooths):
        raise InputError("This fit has no smooth term. Add one such as s(x) to the formula.")
    escaped = 1 - record.shrinkage.reshape(len(record.sd), -1).mean(axis=1)
    means = record.means.reshape(len(record.sd), -1)
    rows = [
        {
            "toward": smooth.spline.toward,
            "k": smooth.spline.size,
            "nonlinear": escaped[smooth.shrunk[:_SMOOTHEST]].mean(),
            "edf": escaped[smooth.columns].sum(),
            "departure": np.linalg.norm(means[smooth.shrunk], axis=0).max(),  # the columns are orthogonal, with sd 1
        }
        for smooth in smooths
    ]
    return pd.DataFrame(rows, pd.Index([smooth.spline.name for smooth in smooths], name="term"))


def leading_smooths(record: Record, count: int) -> pd.DataFrame:
    """The rows of the terms that depart most from their null shapes, in the formula's order."""
    table = smooth_table(record)
    return table.iloc[np.sort(np.argsort(-table["departure"].to_numpy(), kind="stable")[:count])]


def curves(record: Record, smooth: Smooth, level: float) -> dict[str, pd.DataFrame]:
    """For each linear predictor, the whole term's ``mean``, ``lower`` and ``upper`` by x, and its ``null`` part.

    A curve averages to zero over the fitted rows.
    """
    x, columns = smooth.on_grid(_GRID)
    columns -= np.average(np.asarray(record.X[:, smooth.columns]), axis=0, weights=record.weights)
    beta = record.parameters["beta"][:, smooth.columns].reshape(record.n_draws, len(smooth.columns), -1)
    if record.model.family.predictors:  # the data say nothing of a curve that all classes share
        beta = beta - beta.mean(axis=2, keepdims=True)
    found, free = {}, len(smooth.null)
    for name, own in zip(record.model.family.predictors or [""], np.moveaxis(beta, 2, 0), strict=True):
        draws = own @ columns.T
        (lower, upper), null = interval(draws, level), columns[:, :free] @ own[:, :free].mean(axis=0)
        found[name] = pd.DataFrame({"mean": draws.mean(axis=0), "lower": lower, "upper": upper, "null": null}, x)
    return found


def fitted_values(record: Record, smooth: Smooth) -> Floats:
    """Of x, which need not be a column itself."""
    x, columns = smooth.on_grid(2)
    return np.interp(np.asarray(record.X[:, smooth.columns[0]]), columns[:, 0], x)
