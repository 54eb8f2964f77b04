"""Figures of a trained network."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hsstan.arrays import Floats
from hsstan.plots.canvas import GUIDE, canvas, literal, row_canvas


def plot_units(effects: list[Floats], ax: Axes | None) -> Axes:
    """Each hidden layer has a row for each member."""
    ax = canvas(ax)
    for depth, layer in enumerate(effects):
        ranked = np.sort(layer, axis=1)[:, ::-1].clip(1e-8)
        lines = ax.plot(1 + np.arange(ranked.shape[1]), ranked.T, ".-", color=f"C{depth}", linewidth=0.8, markersize=4)
        lines[0].set_label(f"Layer {depth + 1}")
    ax.set(yscale="log", xlabel="Hidden unit, by rank", ylabel="Effect on the standardised output")
    ax.legend(frameon=False)
    return ax


def plot_relevance(relevance: pd.Series, ax: Axes | None) -> Axes:
    ax = row_canvas(ax, len(relevance))
    ax.barh(range(len(relevance)), relevance, tick_label=[literal(name) for name in relevance.index])
    ax.set(xlabel="Relevance")
    return ax


def plot_training(history: pd.Series, ax: Axes | None) -> Axes:
    ax = canvas(ax)
    ax.plot(history)
    ax.set(xlabel="Step", ylabel="Objective for each row")
    return ax


def plot_influences(influences: pd.Series, least_active: float, ax: Axes | None) -> Axes:
    """Of a belief network's units, by layer and unit."""
    ax = canvas(ax)
    for layer, own in influences.groupby("layer"):
        ax.plot(1 + np.arange(len(own)), np.sort(own)[::-1], ".-", label=f"Layer {layer}")
    ax.axhline(least_active, linestyle="--", label="Active above this", **GUIDE)
    ax.set(xlabel="Hidden unit, by rank", ylabel="Influence on a child's log odds")
    ax.legend(frameon=False)
    return ax


def plot_bounds(history: Floats, watched: str, ax: Axes | None) -> Axes:
    """Of a belief network's training. Each row has the layers so far, the iterations so far and the bound."""
    ax, (depths, iterations, bounds) = canvas(ax), history.T
    for depth in np.unique(depths):
        label = f"{depth:.0f} hidden layer{'s' * int(depth > 1)}"
        ax.plot(iterations[depths == depth], bounds[depths == depth], ".-", label=label)
    ax.set(xlabel="Iteration", ylabel=f"Bound, in nats a {watched} row")
    ax.legend(frameon=False)
    return ax
