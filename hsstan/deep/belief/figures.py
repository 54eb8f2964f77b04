"""The figures of a fitted network."""

import numpy as np
from matplotlib.axes import Axes

from hsstan.deep.belief.record import ACTIVE, BeliefRecord
from hsstan.plots.canvas import canvas


def plot_units(record: BeliefRecord, ax: Axes | None) -> Axes:
    ax = canvas(ax)
    for layer, own in record.units["influence"].groupby("layer"):
        ax.plot(np.arange(len(own)) + 1, np.sort(own)[::-1], ".-", label=f"Layer {layer}")
    ax.axhline(ACTIVE, color="0.6", linewidth=0.8, linestyle="--", label="Active above this")
    ax.set(xlabel="Hidden units, by rank", ylabel="Influence on a child's log odds")
    ax.legend(frameon=False)
    return ax


def plot_training(record: BeliefRecord, ax: Axes | None) -> Axes:
    ax, (depths, iterations, bounds) = canvas(ax), record.history.T
    for depth in np.unique(depths):
        label = f"{depth:.0f} hidden layer{'s' * int(depth > 1)}"
        ax.plot(iterations[depths == depth], bounds[depths == depth], ".-", label=label)
    ax.set(xlabel="Iteration", ylabel=f"Bound, in nats a {record.watched} row")
    ax.legend(frameon=False)
    return ax
