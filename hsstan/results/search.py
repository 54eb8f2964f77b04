"""The record of a model search, and the tables made from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from hsstan.arrays import Floats, Ints, blocks
from hsstan.design.design import replay
from hsstan.design.grouping import INTERCEPT
from hsstan.design.recipe import Recipe
from hsstan.design.tables import as_table
from hsstan.errors import check_choice, check_flag, check_level, listing, seed_or
from hsstan.labels import shortened
from hsstan.results.summary import COLUMNS, describe, interval
from hsstan.results.text import Account, formula_fact, noted, rows_used

ALGORITHMS = {
    "fbmp": "fast Bayesian matching pursuit",
    "sss": "shotgun stochastic search",
    "fmoss": "fast mode-oriented stochastic search",
}
_MOST_ERROR = 0.03  # the standard error of an inclusion probability
_SHOWN, _MODELS_SHOWN = 10, 5


@dataclass(frozen=True, kw_only=True)
class SearchModel:
    formula: str
    recipe: Recipe
    algorithm: str
    average: str  # enumerated, sampled or visited
    inclusion: float | None  # None if it is integrated out
    variance_ratio: float  # of the slab to the noise
    noise_variance: float | None  # None if it is integrated out
    learned_ratio: bool
    max_terms: int
    intercept: bool
    standardize: bool
    missing: str
    n_dropped: int
    seed: int
    evaluations: int  # by the search itself
    steps: int  # of the sampler
    error: float  # the largest standard error of an inclusion probability
    covered: float | None  # the posterior probability of the listed models
    notes: tuple[str, ...]

    @property
    def converged(self) -> bool:
        return self.error <= _MOST_ERROR

    def verdict(self) -> str:
        if self.average == "enumerated":
            return "The average is exact: it covers every model."
        if self.average == "visited":
            return "The average covers only the listed models, so it overstates certainty."
        error = f"{self.steps:,} steps, inclusion probabilities have standard errors of up to {self.error:.3f}."
        if self.converged:
            return f"The average samples all models. After {error}"
        return f"Not converged: after {error} Raise max_steps, or leave out columns that are nearly copies of others."


@dataclass(frozen=True)
class SearchRecord:
    """In the data's own units. Coefficients are the intercept and then every term."""

    model: SearchModel
    index: pd.Index
    X: Floats
    offset: Floats
    inclusion: Floats
    mean: Floats  # of the coefficients
    sigma: Floats  # for each draw
    scores: Floats  # of the listed models, best first
    found_at: Ints  # for each incumbent
    incumbent_scores: Floats
    draws: sparse.csr_array  # of the coefficients
    listed: sparse.csr_array  # 1 for each searched term of each model
    incumbents: sparse.csr_array  # the same
    path: sparse.csr_array  # the coefficients' means, given each incumbent


def labels_of(record: SearchRecord, models: sparse.csr_array) -> list[tuple[str, ...]]:
    """With the free terms, in the formula's order."""
    labels, free = record.model.recipe.labels(), np.flatnonzero(record.model.recipe.free()).tolist()
    rows = np.split(models.indices, models.indptr[1:-1])
    return [tuple(labels[column] for column in sorted(free + own.tolist())) for own in rows]


def model_table(record: SearchRecord) -> pd.DataFrame:
    terms, weights = labels_of(record, record.listed), special.softmax(record.scores)
    table = pd.DataFrame({"terms": terms, "size": np.diff(record.listed.indptr), "score": record.scores})
    return table.assign(weight=weights, probability=weights * (record.model.covered or np.nan)).rename_axis("rank")


def trace_table(record: SearchRecord) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "evaluations": record.found_at,
            "score": record.incumbent_scores,
            "size": np.diff(record.incumbents.indptr),
            "terms": labels_of(record, record.incumbents),
            "stage": np.where(record.found_at <= record.model.evaluations, "search", "average"),
        }
    )


def term_table(record: SearchRecord, level: float, *, per_sd: bool = False) -> pd.DataFrame:
    check_level(level)
    check_flag("per_sd", per_sd)
    values = _described(record, np.arange(len(record.mean)), level)
    if per_sd:
        values[1:] *= record.X.std(axis=0, ddof=1)[:, None]
    table = pd.DataFrame(values, pd.Index([INTERCEPT, *record.model.recipe.labels()], name="term"), COLUMNS)
    return table.assign(inclusion=np.append(1.0, record.inclusion)).iloc[int(not record.model.intercept) :]


def _described(record: SearchRecord, coefficients: Ints, level: float) -> Floats:
    draws, parts = record.draws.tocsc(), blocks(len(coefficients), len(record.sigma))
    values = np.hstack([describe(draws[:, coefficients[part]].toarray()[None], level) for part in parts])
    values[0] = record.mean[coefficients]
    return values.T


def predict(
    record: SearchRecord, data: Any, kind: str, level: float, missing: str | None, seed: int | None
) -> pd.DataFrame:
    check_choice("kind", kind, ("mean", "response", "link"))
    check_level(level)
    seed = seed_or(seed, record.model.seed)
    X, offset, positions, index = record.X, record.offset, np.arange(len(record.X)), record.index
    if data is not None:
        table = as_table(data)
        found = replay(record.model.recipe, table, missing or record.model.missing)
        X, offset, positions, index = np.asarray(found.X), found.offset, np.flatnonzero(found.complete), table.index
    values, rng = np.full((len(index), 3), np.nan), np.random.default_rng(seed)
    for part in blocks(len(X), len(record.sigma)):
        rows = np.column_stack([np.ones(len(X[part])), X[part]])
        draws = record.draws @ rows.T
        if kind == "response":
            draws += record.sigma[:, None] * rng.standard_normal(draws.shape)
        values[positions[part]] = np.column_stack([rows @ record.mean, *interval(draws, level)]) + offset[part, None]
    return pd.DataFrame(values, index, ["mean", "lower", "upper"])


def leading_terms(record: SearchRecord, count: int) -> Ints:
    """The searched ones that are most likely to be in."""
    searched = np.flatnonzero(~record.model.recipe.free())
    return searched[np.argsort(-record.inclusion[searched], kind="stable")[:count]]


def account(record: SearchRecord) -> Account:
    model, labels, shown = record.model, record.model.recipe.labels(), leading_terms(record, _SHOWN)
    terms = pd.DataFrame(_described(record, shown + 1, 0.9), [shortened(labels[at]) for at in shown], COLUMNS)
    terms["inclusion"] = [f"{value:.2f}" for value in record.inclusion[shown]]
    share, free = "probability" if model.covered else "weight", set(np.array(labels, object)[model.recipe.free()])
    best = model_table(record).head(_MODELS_SHOWN)
    named = [shortened(listing([term for term in own if term not in free], 7), 70) or "(none)" for own in best["terms"]]
    tables = [
        ("The likeliest terms, with their effects averaged over models and 90% intervals:", terms),
        ("The best models" + ", besides the free terms" * bool(free) + ":", best[["size", share]].set_axis(named)),
    ]
    return Account([*_facts(record)], tables, [model.verdict(), *noted(model.notes)])


def _facts(record: SearchRecord) -> Iterator[tuple[str, str]]:
    model, free = record.model, record.model.recipe.free()
    yield formula_fact(model.formula)
    columns = f"{(~free).sum():,} searched and {free.sum():,} free columns"
    yield "Data", f"{rows_used(len(record.X), model.n_dropped)}; {columns}"
    priors = [
        f"inclusion probability {f'{model.inclusion:.3g}' if model.inclusion else 'integrated out'}",
        f"slab variance {model.variance_ratio:.3g} x that of the noise" + " (learned)" * model.learned_ratio,
        f"noise variance {f'{model.noise_variance:.3g}' if model.noise_variance else 'integrated out'}",
    ]
    scale = ", on standardised columns" if model.standardize else ", on unscaled columns"
    yield "Priors", "; ".join(priors) + scale + ", with no intercept" * (not model.intercept)
    yield "Size", f"{record.inclusion[~free].sum():,.1f} searched terms on average; noise sd {record.sigma.mean():.3g}"
    yield "Search", f"{ALGORITHMS[model.algorithm]}, {model.evaluations:,} evaluations, seed {model.seed}"
