"""Figures of a trend and of moving effects."""

import pandas as pd
from matplotlib.axes import Axes

from hsstan.plots.canvas import GUIDE, canvas, divided, literal


def _axis(times: pd.Index) -> pd.Index:
    return times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times


def _draw_band(ax: Axes, band: pd.DataFrame, colour: str = "C0") -> None:
    ax.fill_between(_axis(band.index), band["lower"], band["upper"], color=colour, alpha=0.3, linewidth=0)
    ax.plot(_axis(band.index), band["mean"], color=colour, linewidth=1.2)


def plot_trend(
    y: "pd.Series[float]", trend: pd.DataFrame, forecast: pd.DataFrame | None, level: float, ax: Axes | None
) -> Axes:
    """Each is indexed by time."""
    ax = canvas(ax)
    ax.plot(_axis(y.index), y, ".", color="0.55", markersize=max(1.5, min(5, 60 / len(y) ** 0.5)), zorder=0)
    _draw_band(ax, trend.sort_index())
    if forecast is not None:
        _draw_band(ax, forecast, "C1")
    ax.set(xlabel=literal(str(y.index.name or "Time")), ylabel=f"{literal(str(y.name))} (trend and {level:.0%} band)")
    return ax


def plot_changes(shares: "pd.Series[float]", ax: Axes | None) -> Axes:
    ax = canvas(ax, 2.6)
    ax.vlines(_axis(shares.index), 0, shares)
    ax.set(xlabel=literal(str(shares.index.name or "Time")), ylabel="Probability of a change", ylim=(0, 1.02))
    return ax


def plot_paths(paths: pd.DataFrame, statuses: "pd.Series[str]", level: float, ax: Axes | None) -> Axes:
    """A panel for each term of ``statuses``, in the room of ``ax``. Returns the first."""
    columns = 1 if len(statuses) < 4 else 2 if len(statuses) < 9 else 4
    rows = -(-len(statuses) // columns)
    ax = canvas(ax, 0.8 + 1.7 * rows, 6.4 + 1.2 * (columns - 1))
    panels = divided(ax, rows, columns, len(statuses), share="x")
    for number, (panel, (term, status)) in enumerate(zip(panels, statuses.items(), strict=True)):
        panel.axhline(0, **GUIDE)
        _draw_band(panel, pd.DataFrame(paths[term]))
        panel.set_title(f"{literal(str(term), 24)}: {status}", loc="left", fontsize="medium")
        panel.set_ylabel(f"Effect, with {level:.0%} band" if number % columns == 0 else "", fontsize="small")
    return ax
