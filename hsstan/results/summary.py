"""Tables of posterior means and intervals."""

import itertools
from collections.abc import Iterable

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, blocks
from hsstan.design.grouping import INTERCEPT
from hsstan.errors import InputError, check_choice, check_level, check_size
from hsstan.families import Family
from hsstan.mixing import Moments, ess_tail, flat_draws, measure_mixing
from hsstan.results.axes import GroupNames
from hsstan.results.record import Record

COLUMNS = ["mean", "sd", "lower", "upper"]


def interval(draws: Floats, level: float, *, discrete: bool = False) -> Floats:
    """The central interval over the first axis, as the rows (lower, upper)."""
    # Sorting neighbours in memory is vectorised, and several times as fast as numpy.quantile's selection.
    ordered, count = np.moveaxis(draws, 0, -1).copy(), len(draws)
    ordered.sort()
    shares = np.array([1 - level, 1 + level]) / 2
    places = np.ceil(shares * count) - 1 if discrete else shares * (count - 1)
    below, above = ordered[..., np.floor(places).astype(int)], ordered[..., np.ceil(places).astype(int)]
    with np.errstate(invalid="ignore"):
        bounds = np.where(below == above, below, below + places % 1 * (above - below))
    return np.moveaxis(np.where(np.isnan(ordered[..., -1:]), np.nan, bounds), -1, 0)


def describe(draws: Floats, level: float) -> Floats:
    """The rows ``COLUMNS``, for draws with the axes (chain, draw, ...)."""
    pooled = draws.reshape(draws.shape[0] * draws.shape[1], -1)
    return np.vstack([pooled.mean(axis=0), pooled.std(axis=0, ddof=1), interval(pooled, level)])


def describe_terms(record: Record, terms: list[int] | slice | None, level: float, *, per_sd: bool = False) -> Floats:
    """As ``describe``, for some coefficients or else the intercepts, with any running means and sds."""
    values = describe(record.intercepts if terms is None else record.coefficients[..., terms], level)
    if record.moments and (terms is not None or record.model.family.has_intercept):
        both = np.array([record.moments.mean, record.moments.sd])
        intercepts, coefficients = np.hsplit(both, [both.shape[1] - len(record.column_sds)])
        values[:2] = intercepts if terms is None else coefficients[:, terms]
    return values * record.column_sds[terms] if per_sd and terms is not None else values


def row_labels(record: Record) -> pd.Index:
    """Of the intercepts or thresholds, and then of the coefficients."""
    family, terms = record.model.family, record.model.terms
    if family.predictors:
        return pd.MultiIndex.from_product([[INTERCEPT, *terms], family.predictors], names=["term", "class"])
    return pd.Index([*intercept_labels(family), *terms], name="term")


def intercept_labels(family: Family) -> list[str]:
    if family.has_intercept:
        return family.name_coefficients([INTERCEPT])
    return [f"(Threshold {gap})" for gap in family.axes["thresholds"][1]]


def plain_labels(record: Record, positions: Iterable[int]) -> list[str]:
    """One text for each of these coefficients."""
    found = (divmod(position, record.n_predictors) for position in positions)
    return [record.model.family.name_coefficients([record.model.terms[term]])[own] for term, own in found]


def coefficient_table(record: Record, level: float, *, per_sd: bool, exponentiate: bool) -> pd.DataFrame:
    check_level(level)
    model, family = record.model, record.model.family
    if exponentiate and not (family.gives_ratios or (family.has_sigma and model.response.startswith("log("))):
        outcome = family.linear_name or repr(model.response)
        raise InputError(f"exponentiate=True gives ratios, but the effects on {outcome} are differences. Leave it out.")

    def summarise(terms: slice | None) -> Floats:
        if not exponentiate:
            return describe_terms(record, terms, level, per_sd=per_sd)
        draws = record.intercepts if terms is None else record.coefficients[..., terms]
        with np.errstate(over="ignore", invalid="ignore"):
            return describe(np.exp(draws * record.column_sds[terms] if per_sd and terms else draws), level)

    values = np.hstack([summarise(terms) for terms in (None, *blocks(len(record.column_sds), record.n_draws))])
    shrinkage = np.append(np.zeros(record.intercepts.shape[2]), record.shrinkage)
    return pd.DataFrame(values.T, row_labels(record), COLUMNS).assign(shrinkage=shrinkage)


def mixing_columns(record: Record) -> dict[str, Floats]:
    if record.tables and not record.moments:
        each = [mixing_columns(own) for own in record.parts]
        return {name: (np.max if name == "r_hat" else np.sum)([own[name] for own in each], axis=0) for name in each[0]}
    parts = (record.intercepts, record.coefficients)
    if record.diagnostics.pareto_k is not None or record.model.from_prior:  # such draws form no chains
        return dict.fromkeys(("ess_bulk", "ess_tail", "r_hat"), np.full(sum(x.shape[2] for x in parts), np.nan))
    stored = parts[: not record.model.family.has_intercept] if record.moments else parts
    found = [(mixing.ess_bulk, mixing.r_hat) for mixing in map(measure_mixing, stored)]
    ess, r_hat = np.hstack([*found, *([(record.moments.ess, record.moments.r_hat)] if record.moments else [])])
    return {"ess_bulk": ess, "ess_tail": np.concatenate([ess_tail(draws) for draws in parts]), "r_hat": r_hat}


def mixing_of(draws: Floats, moments: Moments | None) -> dict[str, Floats]:
    """For draws with the axes (chain, draw, quantity), or from their running sums if there are any."""
    if moments:
        return {"ess_bulk": moments.ess, "r_hat": moments.r_hat}
    found = measure_mixing(draws)
    return {"ess_bulk": found.ess_bulk, "r_hat": found.r_hat}


def exceedance_table(record: Record, size: float, *, per_sd: bool) -> pd.DataFrame:
    check_size("size", size)
    limits = size / (record.column_sds if per_sd else np.ones_like(record.column_sds))
    above, below = np.empty((2, len(limits)))
    for part in blocks(len(limits), record.n_draws):
        draws = record.coefficients[..., part]
        above[part], below[part] = (draws > limits[part]).mean(axis=(0, 1)), (draws < -limits[part]).mean(axis=(0, 1))
    columns = {"probability": above + below, "positive": above, "negative": below}
    return pd.DataFrame(columns, row_labels(record)[record.intercepts.shape[2] :])


def parameter_table(record: Record, level: float) -> pd.DataFrame:
    """The family's scalars, and the sds and correlations of group effects."""
    check_level(level)
    names = ["sigma", "nu", "shape", *(name for own in record.model.groupings for name in GroupNames.of(own)[1:])]
    labels, values = [], [np.empty((len(COLUMNS), 0))]
    for name in filter(record.posterior.__contains__, names):
        entries = itertools.product(*record.model.axes.get(name, {}).values())
        labels += [name + "".join(f"[{part}]" for part in entry) for entry in entries]
        values.append(describe(record.posterior[name], level))
    return pd.DataFrame(np.hstack(values).T, pd.Index(labels, name="parameter"), COLUMNS)


def group_table(record: Record, group: str, level: float) -> pd.DataFrame:
    check_level(level)
    groupings = {grouping.name: grouping for grouping in record.model.groupings}
    if not groupings:
        raise InputError("This fit has no group effects. Add a term such as (1 | site) to the formula.")
    check_choice("group", group, groupings)
    name = GroupNames.of(groupings[group]).effects
    draws, axes = flat_draws(record.posterior[name]), record.model.axes[name]
    values = np.hstack([describe(draws[..., part], level) for part in blocks(draws.shape[2], record.n_draws)])
    index = pd.MultiIndex.from_product(list(axes.values()), names=[axis.rpartition("_")[2] for axis in axes])
    return pd.DataFrame(values.T, index if len(axes) > 1 else index.get_level_values(0), COLUMNS)


def largest_terms(record: Record, count: int) -> list[int]:
    """Positions of the coefficients with the largest mean effect per sd, largest first."""
    sizes = (np.abs(record.means) * record.column_sds)[record.effects]
    return [int(position) for position in record.effects[np.argsort(-sizes, kind="stable")[:count]]]
