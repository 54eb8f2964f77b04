"""Everything that a regression of several responses knows, as plain values, and the tables made from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, blocks
from hsstan.convergence import Diagnostics
from hsstan.design.design import replay
from hsstan.design.grouping import INTERCEPT
from hsstan.design.recipe import Recipe
from hsstan.design.tables import as_table
from hsstan.errors import check_choice, check_level, seed_or
from hsstan.labels import shortened
from hsstan.mixing import Moments, flat_draws
from hsstan.priors import BasePriors, Horseshoe, Prior
from hsstan.results import graph
from hsstan.results.summary import COLUMNS, describe, mixing_of
from hsstan.results.text import Account, describe_sampling, formula_fact, noted, rows_used

_SHOWN = 10


@dataclass(frozen=True)
class ResponsesModel:
    formula: str
    responses: tuple[str, ...]
    recipe: Recipe
    prior: Prior | None  # of the effects, or None when every term is free
    global_scale: float
    base_priors: BasePriors
    standardize: bool
    missing: str
    n_dropped: int
    seed: int
    notes: tuple[str, ...] = ()
    method: str = "gibbs"

    @cached_property
    def terms(self) -> list[str]:
        return self.recipe.labels()


@dataclass(frozen=True)
class ResponsesData:
    X: Floats
    Y: Floats
    index: pd.Index


@dataclass(frozen=True)
class ResponsesRecord(ResponsesData):
    """In the data's own units, except the scales of the priors. ``posterior["beta"]`` ends in (term, response).

    ``means`` has a graph's, and the ``shrinkage`` of each effect.
    """

    model: ResponsesModel
    posterior: dict[str, Floats]
    stats: dict[str, Floats]
    means: dict[str, Floats]
    diagnostics: Diagnostics
    moments: Moments | None = None

    @cached_property
    def graph(self) -> graph.GraphRecord:
        own, draws = self.model, self.posterior
        model = graph.GraphModel(
            own.responses, Horseshoe(), None, True, len(self.Y), own.n_dropped, own.method, own.seed
        )
        posterior = {"beta": draws["off_diagonal"], "diagonal": draws["diagonal"], "tau": draws["edge_tau"]}
        means = {name: values for name, values in self.means.items() if name != "shrinkage"}
        return graph.GraphRecord(model, posterior, self.stats, means, self.diagnostics)

    @property
    def n_draws(self) -> int:
        return self.posterior["intercept"][..., 0].size

    def draws(self, name: str) -> Floats:
        """With the chains one after another."""
        return self.posterior[name].reshape(self.n_draws, *self.posterior[name].shape[2:])

    @cached_property
    def intercepts(self) -> Floats:
        return self.moments.mean[: self.Y.shape[1]] if self.moments else self.draws("intercept").mean(axis=0)

    @cached_property
    def effects(self) -> Floats:
        """Their means, with the axes (term, response)."""
        q = self.Y.shape[1]
        return self.moments.mean[q:].reshape(-1, q) if self.moments else self.draws("beta").mean(axis=0)

    @cached_property
    def standardised_effects(self) -> Floats:
        return self.effects * self.X.std(axis=0, ddof=1)[:, None] / self.Y.std(axis=0, ddof=1)


def effect_table(record: ResponsesRecord, level: float, *, per_sd: bool) -> pd.DataFrame:
    check_level(level)
    model, q = record.model, record.Y.shape[1]
    draws = np.dstack([record.posterior["intercept"], flat_draws(record.posterior["beta"])])
    values = np.hstack([describe(draws[..., part], level) for part in blocks(draws.shape[2], record.n_draws)])
    if record.moments:
        values[:2] = record.moments.mean, record.moments.sd
    if per_sd:
        values[:, q:] *= record.X.std(axis=0, ddof=1).repeat(q)
    index = pd.MultiIndex.from_product([[INTERCEPT, *model.terms], model.responses], names=["term", "response"])
    table = pd.DataFrame(values.T, index, COLUMNS).assign(shrinkage=np.append(np.zeros(q), record.means["shrinkage"]))
    by_response = np.arange(len(table)).reshape(-1, q).T.ravel()
    return table.assign(**mixing_of(draws, record.moments)).iloc[by_response].swaplevel()


class Predictions:
    """Of new rows, or else of the fitted ones."""

    def __init__(self, record: ResponsesRecord, data: Any, kind: str, missing: str | None, seed: int | None) -> None:
        check_choice("kind", kind, ("mean", "response", "link"))
        self._record, self._noisy, self._seed = record, kind == "response", seed_or(seed, record.model.seed)
        self._X, self._positions, self.index = record.X, np.arange(len(record.X)), record.index
        if data is not None:
            table = as_table(data)
            found = replay(record.model.recipe, table, missing or record.model.missing)
            self._X, self._positions, self.index = np.asarray(found.X), np.flatnonzero(found.complete), table.index

    def parts(self) -> Iterator[tuple[np.ndarray, Floats, Floats]]:
        """For each block of complete rows: their positions, their means, and draws of (draw, row, response)."""
        record, rng = self._record, np.random.default_rng(self._seed)
        roots = np.linalg.cholesky(self._correlation()).swapaxes(1, 2) if self._noisy else None
        for part in blocks(len(self._X), record.posterior["intercept"].size):
            draws = record.draws("intercept")[:, None] + self._X[part] @ record.draws("beta")
            means = record.intercepts + self._X[part] @ record.effects
            if roots is not None:
                draws += rng.standard_normal(draws.shape) @ roots * record.draws("sigma")[:, None]
            yield self._positions[part], means, draws

    def _correlation(self) -> Floats:
        """Of the noise, for each draw."""
        record, q = self._record, self._record.Y.shape[1]
        precision, (i, j), sigma = np.empty((record.n_draws, q, q)), record.graph.model.pairs, record.draws("sigma")
        precision[:, i, j] = precision[:, j, i] = record.draws("off_diagonal")
        precision[:, range(q), range(q)] = record.draws("diagonal")
        return np.linalg.inv(precision * sigma[:, None] * sigma[..., None]).astype(float)


def account(record: ResponsesRecord) -> Account:
    model, q, free = record.model, record.Y.shape[1], int(record.model.recipe.free().sum())
    edges = graph.edge_table(record.graph, graph.EDGE_LEVEL)
    effects = f"{model.prior.describe(f'{model.global_scale:.3g}')}; " if model.prior else ""
    columns = f"{len(model.terms) - free:,} shrunk and {free:,} free columns"
    facts = [
        formula_fact(model.formula),
        ("Data", f"{rows_used(len(record.Y), model.n_dropped)}; {q} responses; {columns}"),
        ("Priors", f"{effects}a graphical horseshoe on the residuals' precision"),
        ("Edges", f"{len(edges):,} of {q * (q - 1) // 2:,} pairs of responses are tied, given the predictors"),
        ("Sampling", describe_sampling(record)),
    ]
    largest = np.argsort(-np.abs(record.standardised_effects).ravel(), kind="stable")[:_SHOWN]
    labels = [f"{shortened(model.responses[at % q], 24)} ~ {shortened(model.terms[at // q], 24)}" for at in largest]
    table = pd.DataFrame(describe(flat_draws(record.posterior["beta"])[..., largest], 0.9).T, labels, COLUMNS)
    table["mean"] = record.effects.ravel()[largest]
    caption = f"The {len(largest)} largest of {record.effects.size:,} effects (ranked in sds), with 90% intervals:"
    tables = [(caption, table), *graph.strongest(edges.head(5), "ties between residuals")]
    return Account(facts, tables, [record.diagnostics.verdict(), *noted(model.notes)])
