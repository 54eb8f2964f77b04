"""Tables of posterior means and intervals."""

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, blocks
from hsstan.design.design import INTERCEPT
from hsstan.errors import InputError, check_level
from hsstan.mixing import ess_tail, measure_mixing
from hsstan.results.record import Record


def interval(draws: Floats, level: float, *, discrete: bool = False) -> Floats:
    """The central interval over the first axis, as the rows (lower, upper)."""
    return np.quantile(
        draws, [(1 - level) / 2, (1 + level) / 2], axis=0, method="inverted_cdf" if discrete else "linear"
    )


def describe(draws: Floats, level: float) -> Floats:
    """Rows (mean, sd, lower, upper) for draws with the axes (chain, draw, quantity)."""
    pooled = draws.reshape(-1, draws.shape[2])
    return np.vstack([pooled.mean(axis=0), pooled.std(axis=0, ddof=1), interval(pooled, level)])


def describe_terms(record: Record, terms: list[int] | slice | None, level: float, *, per_sd: bool = False) -> Floats:
    """As ``describe``, for some terms or else the intercept, with the running means and sds if there are any."""
    draws = record.posterior["intercept"][..., None] if terms is None else record.posterior["beta"][..., terms]
    values = describe(draws, level)
    if record.moments:
        values[:2] = [
            every[:1] if terms is None else every[1:][terms] for every in (record.moments.mean, record.moments.sd)
        ]
    return values * record.sd[terms] if per_sd and terms is not None else values


def coefficient_table(record: Record, level: float, *, per_sd: bool, exponentiate: bool) -> pd.DataFrame:
    check_level(level)
    model, beta = record.model, record.posterior["beta"]
    outcome = model.family.linear_name or repr(model.response)
    logarithmic = model.response.startswith("log(") if model.family.has_sigma else outcome.startswith("the log ")
    if exponentiate and not logarithmic:
        raise InputError(f"exponentiate=True gives ratios, but the effects on {outcome} are differences. Leave it out.")

    def summarise(terms: slice | None) -> Floats:
        if not exponentiate:
            return describe_terms(record, terms, level, per_sd=per_sd)
        draws = record.posterior["intercept"][..., None] if terms is None else beta[..., terms]
        with np.errstate(over="ignore", invalid="ignore"):
            return describe(np.exp(draws * record.sd[terms] if per_sd and terms else draws), level)

    values = np.hstack([summarise(terms) for terms in (None, *blocks(len(record.sd), beta[..., 0].size))])
    table = pd.DataFrame(values.T, pd.Index([INTERCEPT, *model.terms], name="term"), ["mean", "sd", "lower", "upper"])
    return table.assign(shrinkage=np.append(0, record.shrinkage))


def mixing_columns(record: Record) -> dict[str, Floats]:
    parts = (record.posterior["intercept"][..., None], record.posterior["beta"])
    if record.diagnostics.pareto_k is not None:  # the draws of an approximation form no chains
        return dict.fromkeys(("ess_bulk", "ess_tail", "r_hat"), np.full(1 + len(record.sd), np.nan))
    tail = np.concatenate([ess_tail(draws) for draws in parts])
    if record.moments:
        return {"ess_bulk": record.moments.ess, "ess_tail": tail, "r_hat": record.moments.r_hat}
    mixing = [measure_mixing(draws) for draws in parts]
    return {
        "ess_bulk": np.concatenate([part.ess_bulk for part in mixing]),
        "ess_tail": tail,
        "r_hat": np.concatenate([part.r_hat for part in mixing]),
    }


def largest_terms(record: Record, count: int) -> list[int]:
    """Positions of the terms with the largest mean effect per sd, largest first."""
    size = np.abs(record.means[1:]) * record.sd
    return [int(position) for position in np.argsort(-size, kind="stable")[:count]]
