"""Coefficient intervals."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hsstan.labels import shortened


def plot_coefficients(effects: pd.DataFrame, total: int, axis_label: str, ax: Axes | None) -> Axes:
    """``effects`` has the columns mean, lower, upper and free, and holds the largest of ``total`` terms, in order."""
    if ax is None:
        _, ax = plt.subplots(figsize=(6.4, 1.3 + 0.25 * len(effects)), layout="constrained")
    heights = np.arange(len(effects))
    ax.axvline(0, color="0.6", linewidth=0.8)
    for free, name, colour, marker in ((False, "shrunk", "C0", "o"), (True, "free", "C1", "s")):
        rows = (effects["free"] == free).to_numpy()
        if rows.any():
            ax.hlines(heights[rows], effects["lower"][rows], effects["upper"][rows], color=colour)
            ax.plot(effects["mean"][rows], heights[rows], marker, color=colour, markersize=5, label=name)
    if effects["free"].nunique() == 2:
        ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderpad=0)
    # A $ in a user's name would otherwise start a formula.
    ax.set_yticks(heights, [shortened(name) for name in effects.index], parse_math=False)
    ax.set_xlabel(axis_label, parse_math=False)
    ax.set_ylim(len(effects) - 0.4, -0.6)
    if len(effects) < total:
        ax.set_title(f"The {len(effects)} largest of {total:,} effects", loc="left")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
