"""Everything that a graph knows, as plain values, and the tables made from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hsstan.arrays import Bools, Floats, Ints, blocks
from hsstan.convergence import Diagnostics
from hsstan.errors import InputError, check_choice, check_level
from hsstan.labels import shortened
from hsstan.mixing import Moments
from hsstan.priors import Prior
from hsstan.results.record import PROJECTED
from hsstan.results.summary import COLUMNS, describe, mixing_of
from hsstan.results.text import Account, describe_sampling, rows_used

EDGE_LEVEL = 0.75  # at the published 50%, over a third of a small graph's edges are false
_SHOWN = 10


@dataclass(frozen=True)
class GraphModel:
    names: tuple[str, ...]
    prior: Prior
    tau: float | None  # where it was held fixed
    standardize: bool
    n_rows: int
    n_dropped: int
    method: str
    seed: int

    @cached_property
    def pairs(self) -> tuple[Ints, ...]:
        return np.triu_indices(len(self.names), 1)

    def pair_labels(self) -> list[str]:
        return [f"{self.names[i]} -- {self.names[j]}" for i, j in zip(*self.pairs, strict=True)]


@dataclass(frozen=True)
class GraphRecord:
    """In the data's own units, except ``tau``. ``posterior["beta"]`` has the precision's entry for each pair.

    ``means`` has matrices over every draw: ``precision``, ``partial_correlation`` and ``positive``, the share in
    which the latter is above 0. A projection has its estimates there, and ``positive`` is 1/2 where it has no edge.
    """

    model: GraphModel
    posterior: dict[str, Floats]
    stats: dict[str, Floats]
    means: dict[str, Floats]
    diagnostics: Diagnostics
    moments: Moments | None = None


def pair_means(precision: Floats) -> dict[str, Floats]:
    """What a record's ``means`` average, for draws of the matrix."""
    roots = np.sqrt(np.diagonal(precision, axis1=1, axis2=2))
    partial = 2 * np.eye(precision.shape[1]) - precision / roots[:, None] / roots[..., None]
    return {"precision": precision, "partial_correlation": partial, "positive": (precision < 0).astype(float)}


def matrix(record: GraphRecord, name: str) -> pd.DataFrame:
    values = record.means[name]
    return pd.DataFrame((values + values.T) / 2, list(record.model.names), list(record.model.names))


def is_edge(record: GraphRecord, level: float) -> Bools:
    """For each pair: whether the central interval at this level leaves out 0."""
    check_level(level)
    if record.model.method == PROJECTED and level != EDGE_LEVEL:
        raise InputError("A projection chooses its edges by their predictions, not by a level. Leave level= out.")
    return np.abs(2 * record.means["positive"][record.model.pairs] - 1) > level


def edge_table(record: GraphRecord, level: float) -> pd.DataFrame:
    chosen, names = is_edge(record, level), np.array(record.model.names, object)
    i, j = (ends[chosen] for ends in record.model.pairs)
    table = pd.DataFrame({"source": names[i], "target": names[j]})
    table["partial_correlation"] = record.means["partial_correlation"][i, j]
    if record.model.method != PROJECTED:
        table["probability"] = 0.5 + np.abs(record.means["positive"][i, j] - 0.5)
    return table.sort_values("partial_correlation", key=np.abs, ascending=False, kind="stable", ignore_index=True)


def pair_table(record: GraphRecord, kind: str, level: float) -> pd.DataFrame:
    check_choice("kind", kind, ("partial_correlation", "precision"))
    check_level(level)
    (i, j), entries, names = record.model.pairs, record.posterior["beta"], np.array(record.model.names, object)
    roots = np.sqrt(record.posterior["diagonal"])

    def described(part: slice) -> Floats:
        scale = 1.0 if kind == "precision" else -roots[..., i[part]] * roots[..., j[part]]
        return describe(entries[..., part] / scale, level)

    values = np.hstack([described(part) for part in blocks(len(i), entries[..., 0].size)])
    table = pd.DataFrame(values.T, pd.MultiIndex.from_arrays([names[i], names[j]], names=["source", "target"]), COLUMNS)
    table = table.assign(mean=record.means[kind][i, j], edge=is_edge(record, EDGE_LEVEL))
    return table if record.model.method == PROJECTED else table.assign(**mixing_of(entries, record.moments))


def account(record: GraphRecord) -> Account:
    model, edges = record.model, edge_table(record, EDGE_LEVEL)
    scale = "standardised columns" if model.standardize else "the columns' own units"
    if model.method == PROJECTED:
        rule, sampling = (
            "that either end needs for its predictions",
            f"a projection of each column's regression, seed {model.seed}",
        )
    else:
        rule, sampling = f"whose {EDGE_LEVEL:.0%} interval leaves out 0", describe_sampling(record)
    facts = [
        ("Data", f"{rows_used(model.n_rows, model.n_dropped)} of {len(model.names):,} columns"),
        ("Prior", f"{type(model.prior).__name__}{'' if model.tau is None else f' with tau {model.tau:g}'}, on {scale}"),
        ("Edges", f"{len(edges):,} of {len(model.pairs[0]):,} pairs, {rule}"),
        ("Sampling", sampling),
    ]
    return Account(facts, strongest(edges, "edges"), [record.diagnostics.verdict()])


def strongest(edges: pd.DataFrame, what: str) -> list[tuple[str, pd.DataFrame]]:
    shown = edges.head(_SHOWN)
    labels = [f"{shortened(source, 24)} -- {shortened(target, 24)}" for source, target in shown.iloc[:, :2].to_numpy()]
    return [(f"The strongest {what}:", shown.iloc[:, 2:].set_axis(labels))] * bool(len(edges))
