"""Figures of the coefficients: intervals, shrinkage, model size and traces."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hsstan.arrays import Floats
from hsstan.labels import shortened
from hsstan.plots.canvas import GUIDE, canvas, legend_above, literal, row_canvas


def plot_coefficients(effects: pd.DataFrame, total: int, axis_label: str, ax: Axes | None) -> Axes:
    """``effects`` has the columns mean, lower, upper and free, and holds the largest of ``total`` terms, in order."""
    ax, heights = row_canvas(ax, len(effects)), np.arange(len(effects))
    ax.axvline(0, **GUIDE)
    for free, name, colour, marker in ((False, "shrunk", "C0", "o"), (True, "free", "C1", "s")):
        rows = (effects["free"] == free).to_numpy()
        if rows.any():
            ax.hlines(heights[rows], effects["lower"][rows], effects["upper"][rows], color=colour)
            ax.plot(effects["mean"][rows], heights[rows], marker, color=colour, markersize=5, label=name)
    if effects["free"].nunique() == 2:
        legend_above(ax)
    # A $ in a user's name would otherwise start a formula.
    ax.set_yticks(heights, [shortened(name) for name in effects.index], parse_math=False)
    ax.set_xlabel(axis_label, parse_math=False)
    if len(effects) < total:
        ax.set_title(f"The {len(effects)} largest of {total:,} effects", loc="left")
    return ax


def plot_shrinkage(shrinkage: "pd.Series[float]", top: int, ax: Axes | None) -> Axes:
    """From the least shrunk term. A log axis gives the leading ones room for their names, however many follow."""
    ax, ordered = canvas(ax, 4.2), shrinkage.sort_values(kind="stable")
    ranks, named = np.arange(1, len(ordered) + 1), min(top, len(ordered), 10)
    ax.plot(ranks, ordered, color="0.6", linewidth=1)
    ax.plot(ranks[:200], ordered.iloc[:200], "o", markersize=4)
    for rank, name, value in zip(ranks[:named], ordered.index, ordered, strict=False):
        # The names stand in a list, since neighbouring points are too close for them.
        place = 0.7, 0.04 + 0.062 * (named - rank)
        ax.text(*place, f"{rank}. {literal(name, 20)}  {value:.2f}", transform=ax.transAxes, fontsize="small")
    ax.set(xscale="log", xlabel="Rank of the term", ylabel="Shrinkage (0 is none, 1 is all the way to zero)")
    ax.set_ylim(-0.03, 1.03)
    ax.set_xlim(0.8, max(len(ordered) * 1.2, 6 * ranks[ordered < 0.65].max(initial=1) ** 1.45))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.tick_params(which="minor", labelbottom=False)
    ax.set_title(f"{(ordered < 0.5).sum():,} of {len(ordered):,} effects are shrunk by less than half", loc="left")
    return ax


def plot_model_size(prior: Floats, posterior: Floats, ax: Axes | None) -> Axes:
    """The axis is logarithmic above 1, since a prior can reach thousands of terms where the posterior has five."""
    ax, most = canvas(ax), max(np.quantile(prior, 0.99), posterior.max())
    edges = np.expm1(np.linspace(0, np.log1p(most), 41))
    for name, sizes, colour in (("prior", prior, "0.55"), ("posterior", posterior, "C0")):
        shares = np.histogram(sizes, edges)[0] / len(sizes)
        ax.stairs(shares, edges, fill=True, alpha=0.6, color=colour, label=f"{name} (median {np.median(sizes):,.1f})")
    ax.set_xscale("function", functions=(lambda x: np.log1p(np.maximum(x, -0.5)), np.expm1))
    ticks = [0, *(step * 10**power for power in range(8) for step in ((1, 2, 5) if most < 300 else (1, 3)))]
    ax.set_xticks(ticks := [tick for tick in ticks if tick <= most], [f"{tick:,}" for tick in ticks])
    ax.set(xlim=(0, most), xlabel="Effective number of non-zero effects", ylabel="Share of the draws")
    ax.legend(frameon=False)
    return ax


def plot_traces(traces: dict[str, Floats], ax: Axes | None) -> Axes:
    """One strip for each quantity, whose draws have the axes (chain, draw)."""
    ax = canvas(ax, 1 + 0.55 * len(traces))
    for height, draws in enumerate(traces.values()):
        scaled = (draws - draws.min()) / (np.ptp(draws) or 1) - 0.5
        for chain, values in enumerate(scaled):
            ax.plot(0.85 * values - height, color=f"C{chain}", linewidth=0.4, alpha=0.7)
    labels = [f"{literal(name, 28)}\n{draws.min():.3g} to {draws.max():.3g}" for name, draws in traces.items()]
    ax.set_yticks(-np.arange(len(traces)), labels, fontsize="small")
    ax.set(xlabel="Stored draw (one colour a chain)", xmargin=0, ymargin=0.01)
    return ax
