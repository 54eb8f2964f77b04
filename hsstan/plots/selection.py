"""The curve of a variable selection."""

import pandas as pd
from matplotlib.axes import Axes

from hsstan.plots.canvas import GUIDE, literal, row_canvas


def plot_selection(table: pd.DataFrame, size: int | None, ax: Axes | None) -> Axes:
    """``table`` has a row for each size, with the columns term, elpd_diff and se_diff, and perhaps stability."""
    ax, sizes = row_canvas(ax, len(table)), table.index.to_numpy()
    ax.axvline(0, **GUIDE)
    ax.hlines(sizes, table["elpd_diff"] - table["se_diff"], table["elpd_diff"] + table["se_diff"])
    ax.plot(table["elpd_diff"], sizes, "o", markersize=5)
    if size is not None:
        ax.axhspan(size - 0.5, size + 0.5, color="C1", alpha=0.2, linewidth=0)
    shares = [f" ({share:.0%})" for share in table["stability"]] if "stability" in table else [""] * len(table)
    labels = [f"{at}. {literal(term, 30)}{share}" for at, term, share in zip(sizes, table["term"], shares, strict=True)]
    ax.set_yticks(sizes, ["0. no shrunk term", *labels[1:]])
    ax.set(xlabel="elpd less that of the whole fit, with one standard error")
    ax.set_ylabel("Term added" + " (stability)" * ("stability" in table))
    ax.set_title("No size predicts as well as the whole fit" if size is None else f"Suggested size: {size}", loc="left")
    return ax
