"""Figures that hold a model against its data."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.axes import Axes

from hsstan.arrays import Floats
from hsstan.plots.canvas import GUIDE, canvas, legend_above, literal

_MOST_TICKS = 30


def plot_calibration(curves: Mapping[str, pd.DataFrame], what: str, level: float, ax: Axes | None) -> Axes:
    """Each curve has the columns predicted, observed, lower and upper."""
    ax, lines = canvas(ax, 4.6, 5.2), []
    for number, curve in enumerate(curves.values()):
        ax.vlines(curve["predicted"], curve["lower"], curve["upper"], color=f"C{number}", alpha=0.5)
        lines += ax.plot(curve["predicted"], curve["observed"], "o-", color=f"C{number}", markersize=4, linewidth=1)
    limits = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.plot(limits, limits, zorder=0, **GUIDE)
    ax.set(xlim=limits, ylim=limits, xlabel=f"Held-out prediction: {literal(what, 45)}")
    ax.set_ylabel(f"Observed in each bin of rows, with {level:.0%} interval")
    if len(curves) > 1:
        ax.legend(lines, [literal(name, 20) for name in curves], frameon=False)
    return ax


def plot_frequency_check(
    table: pd.DataFrame, edges: Floats, classes: Sequence[str], name: str, source: str, level: float, ax: Axes | None
) -> Axes:
    """``table`` has a row for each bin, with the columns observed, mean, lower and upper."""
    ax, middles = canvas(ax), (edges[:-1] + edges[1:]) / 2
    ax.bar(middles, table["observed"], 0.9 * (edges[1] - edges[0]), color="0.8", label="observed")
    ax.vlines(middles, table["lower"], table["upper"])
    ax.plot(middles, table["mean"], "o", markersize=4, label=f"{source} predictive, with {level:.0%} interval")
    if classes:
        step = -(-len(classes) // _MOST_TICKS)
        crowded = sum(map(len, classes)) > 50
        ax.set_xticks(middles[::step], [literal(own, 16) for own in classes[::step]], rotation=90 * crowded)
    ax.set(xlabel=literal(name) + " (the end bars hold all beyond them)" * (not classes), ylabel="Share of the rows")
    legend_above(ax)
    return ax


def plot_survival_check(table: pd.DataFrame, source: str, level: float, ax: Axes | None) -> Axes:
    """``table`` has a row for each time, with the same columns."""
    ax = canvas(ax)
    ax.fill_between(table.index, table["lower"], table["upper"], alpha=0.3, linewidth=0)
    ax.plot(table["mean"], label=f"{source} mean of the rows' curves, with {level:.0%} interval")
    ax.step(table.index, table["observed"], where="post", color="0.1", linewidth=1, label="observed (Kaplan-Meier)")
    ax.set(xlabel="Time", ylabel="Survival", ylim=(0, 1.02))
    ax.legend(frameon=False)
    return ax
