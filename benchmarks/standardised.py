"""hsstan's default model, restated for the peers without using hsstan."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special, stats

from benchmarks.cases import Model

QUANTILE = 0.75
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Standardised:
    table: pd.DataFrame
    formula: str  # hsstan's, for the table
    family: str
    X: Floats
    y: Floats
    second: Floats | None  # the totals, or whether each time is an event
    offset: Floats | None
    group: NDArray[np.intp] | None
    intercept_location: float
    global_scale: float
    x_scale: Floats
    y_scale: float

    @property
    def binary(self) -> bool:
        return self.family == "logit"


def standardise(table: pd.DataFrame, model: Model | None = None) -> Standardised:
    family, exposure, group = model or Model("logit" if table.iloc[:, 0].nunique() == 2 else "gaussian")
    wrapper = {"binomial": "Trials", "weibull": "Surv", "cox": "Surv"}.get(family)
    responses = list(table.columns[: 2 if wrapper else 1])
    left = ", ".join(f"`{name}`" for name in responses)
    formula = f"{wrapper}({left}) ~ ." if wrapper else f"{left} ~ ."
    formula += f" + offset(log({exposure}))" * bool(exposure) + f" + (1 | {group})" * bool(group)

    predictors = table.drop(columns=[*responses, *filter(None, (exposure, group))])
    X = np.hstack([pd.get_dummies(predictors[[name]], drop_first=True).to_numpy(float) for name in predictors])
    x_scale = np.array([np.ptp(x) / 2 if len(set(x)) == 2 else x.std(ddof=1) for x in X.T])
    second = table[responses[1]].to_numpy(float) if wrapper else None
    offset = np.log(table[exposure].to_numpy()) if exposure else None
    y, y_scale, location, information = _response(family, table.iloc[:, 0], second, offset)
    n, p = X.shape
    nonzero = min(p / 2, n / 10)
    global_scale = float(nonzero / (p - nonzero) / np.sqrt(n * information))
    codes = pd.factorize(table[group])[0] if group else None
    X = (X - X.mean(0)) / x_scale
    return Standardised(table, formula, family, X, y, second, offset, codes, location, global_scale, x_scale, y_scale)


def _response(
    family: str, response: pd.Series, second: Floats | None, offset: Floats | None
) -> tuple[Floats, float, float, float]:
    """The response, its scale, the centre of the intercept's prior, and one row's information."""
    classes = family in ("logit", "probit", "ordinal", "categorical")
    y = np.unique(response, return_inverse=True)[1] * 1.0 if classes else response.to_numpy(float)
    mean, sd = y.mean(), y.std(ddof=1)
    shares = np.bincount(y.astype(int)) / len(y) if classes else np.empty(0)
    log_rate = np.log(mean / (1 if offset is None else np.exp(offset).mean())) if mean > 0 else np.nan
    match family:
        case "gaussian" | "student_t":
            return (y - mean) / sd, sd, 0.0, 1.0
        case "quantile":
            return (y - mean) / sd, sd, (np.quantile(y, QUANTILE) - mean) / sd, QUANTILE * (1 - QUANTILE)
        case "logit":
            return y, 1.0, special.logit(mean), y.var()
        case "probit":
            return y, 1.0, special.ndtri(mean), stats.norm.pdf(special.ndtri(mean)) ** 2 / y.var()
        case "binomial":
            share = y.sum() / second.sum()
            return y, 1.0, special.logit(share), second.mean() * share * (1 - share)
        case "poisson":
            return y, 1.0, log_rate, mean
        case "negative_binomial" | "gamma":
            return y, 1.0, log_rate, mean**2 / y.var()
        case "ordinal":
            return y, 1.0, 0.0, (1 - (shares**3).sum()) / 3
        case "categorical":
            return y, 1.0, 0.0, (shares * (1 - shares)).mean()
    y = y / np.exp(np.log(y).mean())
    return y, 1.0, np.log(second.sum() / y.sum()), second.mean()
