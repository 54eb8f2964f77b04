"""What every figure shares."""

from typing import Any, Literal

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from hsstan.errors import InputError
from hsstan.labels import shortened

GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8}  # the style of a line of reference


def canvas(ax: Axes | None, height: float = 3.8, width: float = 6.4) -> Axes:
    if ax is None:
        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def row_canvas(ax: Axes | None, rows: int) -> Axes:
    """With rows at the heights 0, 1, ..., from the top down."""
    ax = canvas(ax, 1.3 + 0.25 * rows)
    ax.set_ylim(rows - 0.4, -0.6)
    return ax


def divided(ax: Axes, down: int, across: int, count: int, *, share: Literal["x", "y"]) -> list[Axes]:
    """The leading ``count`` panels of a grid in the room of ``ax``, which becomes the first."""
    if count == 1:
        return [ax]
    if (place := ax.get_subplotspec()) is None:
        raise InputError(f"This figure divides a subplot into {count} panels. Pass ax= from plt.subplots().")
    grid, shared = place.subgridspec(down, across), {f"share{share}": ax}
    ax.set_subplotspec(grid[0])
    return [ax, *(canvas(ax.figure.add_subplot(grid[at], **shared)) for at in range(1, count))]


def legend_above(ax: Axes, **options: Any) -> None:
    """For a figure with no corner that is sure to be empty."""
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderpad=0, **options)


def literal(name: str, width: int = 40) -> str:
    r"""A user's name, in which a $ would otherwise start a formula.

    >>> print(literal("cost $"))
    cost \$
    """
    return shortened(name, width).replace("$", r"\$")
