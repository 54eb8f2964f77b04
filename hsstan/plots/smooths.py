"""The curves of ``s()`` terms, with their bands."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hsstan.arrays import Floats, spaced
from hsstan.plots.canvas import canvas, divided, literal

_MOST_TICKS = 300  # of the rug


class Panel(NamedTuple):
    name: str
    nonlinear: float
    curves: dict[str, pd.DataFrame]  # by class. Each has the columns mean, lower, upper and null, by x.
    x: Floats  # in the fitted rows


def plot_smooths(panels: Sequence[Panel], total: int, axis_label: str, ax: Axes | None) -> Axes:
    """Several panels share the place of ``ax`` and one vertical scale, so that their sizes compare."""
    across = len(panels) if len(panels) < 4 else math.ceil(math.sqrt(len(panels)))
    down, inches = math.ceil(len(panels) / across), np.clip(9 / across, 1.6, 3)
    size = (0.5 + 0.85 * inches * down, 0.5 + inches * across) if len(panels) > 1 else ()
    axes = divided(canvas(ax, *size), down, across, len(panels), share="y")
    for at, (own, panel) in enumerate(zip(axes, panels, strict=True)):
        _draw(own, panel, "medium" if across < 4 else "small")
        if at % across:
            own.tick_params(labelleft=False)
    axes[(down - 1) // 2 * across].set_ylabel(textwrap.fill(literal(axis_label, 70), 35))
    axes[0].legend(frameon=False, fontsize="small" if across < 4 else "x-small")
    if len(panels) < total and ax is None:
        axes[0].figure.suptitle(f"The {len(panels)} of {total:,} smooth terms that depart most from their null shape")
    return axes[0]


def _draw(ax: Axes, panel: Panel, size: str) -> None:
    for number, (name, curve) in enumerate(panel.curves.items()):
        ax.fill_between(curve.index, curve["lower"], curve["upper"], color=f"C{number}", alpha=0.25, linewidth=0)
        ax.plot(curve["mean"], color=f"C{number}", label=literal(name) or "mean")
        ax.plot(curve["null"], "--", color="0.35", linewidth=0.9, label=None if number else "null shape")
    ticks = np.sort(panel.x)[spaced(len(panel.x), _MOST_TICKS)]
    ax.plot(ticks, np.zeros_like(ticks), "|", color="0.4", alpha=0.4, transform=ax.get_xaxis_transform())
    ax.set_xlabel(literal(panel.name, 24), fontsize=size, labelpad=1)
    ax.set_title(f"nonlinear {panel.nonlinear:.2f}", loc="left", fontsize=size, pad=2)
    ax.tick_params(labelsize=size)
