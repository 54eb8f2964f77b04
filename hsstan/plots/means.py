"""The figure of many shrunk means."""

import math

import pandas as pd
from matplotlib.axes import Axes

from hsstan.arrays import Floats
from hsstan.plots.canvas import GUIDE, canvas


def plot_means(observed: Floats, table: pd.DataFrame, unit: float, label: str, level: float, ax: Axes | None) -> Axes:
    """``unit`` is a typical sd, or the rate that gives one count."""
    ax, ends = canvas(ax), [min(observed.min(), 0), max(observed.max(), 0)]
    if ends[1] - ends[0] > 100 * unit:  # or else the rows that are shrunk would all be one dot
        decade = 10.0 ** round(math.log10(3 * unit))
        ax.set_xscale("symlog", linthresh=decade)
        ax.set_yscale("symlog", linthresh=decade)
    ax.plot(ends, ends, linestyle="--", label="No shrinkage", **GUIDE)
    signal = table["signal"].to_numpy()
    for name, colour, chosen in (("Noise", "C0", ~signal), ("Signal", "C3", signal)):
        if chosen.any():
            own = table[chosen]
            ax.vlines(observed[chosen], own["lower"], own["upper"], color=colour, alpha=0.25, linewidth=0.8)
            ax.plot(observed[chosen], own["mean"], ".", color=colour, markersize=4, label=name)
    ax.set(xlabel=label, ylabel=f"Posterior mean and {level:.0%} interval")
    ax.legend(frameon=False, loc="upper left")
    return ax
