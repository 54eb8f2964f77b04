"""The figures of a model search."""

import pandas as pd
from matplotlib.axes import Axes

from hsstan.plots.canvas import GUIDE, canvas, literal, row_canvas


def plot_inclusion(inclusion: "pd.Series[float]", ax: Axes | None) -> Axes:
    ax, places = row_canvas(ax, len(inclusion)), range(len(inclusion))
    ax.barh(places, inclusion, height=0.6)
    ax.axvline(0.5, **GUIDE)
    ax.set_yticks(places, [literal(str(term)) for term in inclusion.index])
    ax.set(xlim=(0, 1), xlabel="Probability of being in the model")
    return ax


def plot_incumbents(trace: pd.DataFrame, evaluations: int, ax: Axes | None) -> Axes:
    """``evaluations`` is where the search ended."""
    ax, found_at, scores = canvas(ax), trace["evaluations"].tolist(), trace["score"].tolist()
    ax.step([*found_at, max(evaluations, found_at[-1])], [*scores, scores[-1]], where="post")
    ax.axvline(evaluations, **GUIDE)
    ax.set(xscale="log", xlabel="Models evaluated (the search ends at the grey line)", ylabel="Best score so far")
    return ax
