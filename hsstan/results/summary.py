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


def coefficient_table(record: Record, level: float, *, per_sd: bool, exponentiate: bool) -> pd.DataFrame:
    check_level(level)
    model, beta = record.model, record.posterior["beta"]
    if exponentiate and model.family.has_sigma and not model.response.startswith("log("):
        raise InputError(
            f"exponentiate=True gives ratios, but the effects on {model.response!r} are differences. Leave it out."
        )

    def summarise(draws: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return describe(np.exp(draws) if exponentiate else draws, level)

    unit = record.sd if per_sd else np.ones_like(record.sd)
    parts = [summarise(beta[..., part] * unit[part]) for part in blocks(len(unit), beta[..., 0].size)]
    values = np.hstack([summarise(record.posterior["intercept"][..., None]), *parts])
    table = pd.DataFrame(values.T, pd.Index([INTERCEPT, *model.terms], name="term"), ["mean", "sd", "lower", "upper"])
    return table.assign(shrinkage=np.append(0, record.shrinkage))


def mixing_columns(record: Record) -> dict[str, Floats]:
    parts = (record.posterior["intercept"][..., None], record.posterior["beta"])
    mixing = [measure_mixing(draws) for draws in parts]
    return {
        "ess_bulk": np.concatenate([part.ess_bulk for part in mixing]),
        "ess_tail": np.concatenate([ess_tail(draws) for draws in parts]),
        "r_hat": np.concatenate([part.r_hat for part in mixing]),
    }


def largest_terms(record: Record, count: int) -> list[int]:
    """Positions of the terms with the largest mean effect per sd, largest first."""
    size = np.abs(record.posterior["beta"].mean(axis=(0, 1))) * record.sd
    return [int(position) for position in np.argsort(-size, kind="stable")[:count]]
