"""The figures of a model search."""

import pandas as pd
from matplotlib.axes import Axes

from hsstan.plots.canvas import canvas, literal


def plot_inclusion(inclusion: "pd.Series[float]", ax: Axes | None) -> Axes:
    ax, places = canvas(ax, 1.3 + 0.25 * len(inclusion)), range(len(inclusion))
    ax.barh(places, inclusion, height=0.6)
    ax.axvline(0.5, color="0.6", linewidth=0.8)
    ax.set_yticks(places, [literal(str(term)) for term in inclusion.index])
    ax.set(xlim=(0, 1), ylim=(len(inclusion) - 0.4, -0.6), xlabel="Probability of being in the model")
    return ax


def plot_incumbents(trace: pd.DataFrame, evaluations: int, ax: Axes | None) -> Axes:
    """``evaluations`` is where the search ended."""
    ax, found_at, scores = canvas(ax), trace["evaluations"].tolist(), trace["score"].tolist()
    ax.step([*found_at, max(evaluations, found_at[-1])], [*scores, scores[-1]], where="post")
    ax.axvline(evaluations, color="0.6", linewidth=0.8)
    ax.set(xscale="log", xlabel="Models evaluated (the search ends at the grey line)", ylabel="Best score so far")
    return ax
