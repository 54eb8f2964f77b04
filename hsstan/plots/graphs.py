"""Figures of a matrix, and of a network."""

import networkx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from hsstan.plots.canvas import canvas, legend_above, literal

_MOST_NAMED = 60
_COLOURS = {"positive": "#b2182b", "negative": "#2166ac"}  # the ends of the heat map


def plot_heat_map(table: pd.DataFrame, meaning: str, ax: Axes | None) -> Axes:
    ax, values = canvas(ax, float(np.clip(1.8 + 0.2 * len(table), 3, 6))), table.to_numpy()
    reach = np.nanmax(np.abs(values)) or 1
    image = ax.imshow(values, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=meaning)
    for axis, names, angle in ((ax.xaxis, table.columns, 90), (ax.yaxis, table.index, 0)):
        shown = range(0, len(names), -(-len(names) // 30))
        axis.set_ticks(shown, [literal(names[at], 20) for at in shown], rotation=angle, fontsize="small")
    return ax


def plot_network(network: networkx.Graph, ax: Axes | None) -> Axes:
    """Among many columns, those with no edge are left out."""
    ax, alone = canvas(ax, 5.5), set(networkx.isolates(network)) if len(network) > _MOST_NAMED / 2 else set()
    linked = networkx.Graph(network)
    linked.remove_nodes_from(alone)
    ax.set_axis_off()
    left_out = f"; {len(alone):,} columns have none" if alone else ""
    ax.set_title(f"{network.number_of_edges():,} edges{left_out}", loc="left")
    if not linked:
        return ax
    places = _layout(linked)
    ax.add_collection(_edges(linked, places))
    x, y = np.transpose(list(places.values()))
    ax.scatter(x, y, s=float(np.clip(2000 / len(linked), 6, 60)), color="0.25", zorder=2)
    for name, place in places.items() if len(linked) <= _MOST_NAMED else ():
        ax.annotate(literal(name, 16), tuple(place), (0, 6), textcoords="offset points", ha="center", fontsize="small")
    ax.margins(0.08)
    keys = [Line2D([], [], color=colour, label=sign) for sign, colour in _COLOURS.items()]
    legend_above(ax, handles=keys)
    return ax


def _edges(network: networkx.Graph, places: dict[str, np.ndarray]) -> LineCollection:
    """A line's colour is the sign of the partial correlation, and its width the size."""
    edges = list(network.edges(data="partial_correlation"))
    lines = [[places[source], places[target]] for source, target, _ in edges]
    colours = [_COLOURS["positive" if value > 0 else "negative"] for *_, value in edges]
    sizes = np.abs([value for *_, value in edges])
    widths = 0.3 + 3 * sizes / sizes.max(initial=0)
    return LineCollection(lines, colors=colours, linewidths=widths, alpha=0.7 if len(edges) < 500 else 0.2)


def _layout(network: networkx.Graph) -> dict[str, np.ndarray]:
    """Strong edges are short. Parts that no path joins lie a little further apart than any that one does."""
    lengths = dict(networkx.shortest_path_length(network, weight=lambda _, __, edge: 1 / (0.2 + edge["weight"] ** 0.5)))
    far = 1.2 * max(length for row in lengths.values() for length in row.values()) or 1
    return networkx.kamada_kawai_layout(network, {a: {b: lengths[a].get(b, far) for b in network} for a in network})
