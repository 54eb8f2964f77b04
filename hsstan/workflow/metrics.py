"""R^2, AUC and concordance. A row counts as often as its weight."""

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints
from hsstan.errors import check_level
from hsstan.families import Bernoulli, Binomial, Categorical, Family, Ordinal, Quantile, Survival
from hsstan.results.record import Record
from hsstan.results.summary import COLUMNS, describe
from hsstan.workflow.scores import Scorer

_DRAWS, _CELLS = (40, 1000), 2e6


def measure(family: Family, y: Floats, weights: Floats, prediction: Floats, *, held_out: bool) -> dict[str, float]:
    """Those that suit the family: of held-out predictions, or else of one posterior draw's."""
    if isinstance(family, Survival):
        # A row that is censored at the time of an event outlived it.
        order = 2 * np.unique(y[:, 0], return_inverse=True)[1] + (y[:, 1] == 0)
        return {"concordance": concordance(order, prediction, weights * y[:, 1], weights)}
    if isinstance(family, Ordinal | Categorical):
        codes, accuracy = y.astype(int), float(np.average(prediction.argmax(axis=1) == y, weights=weights))
        if isinstance(family, Ordinal):
            expected = prediction @ np.arange(len(family.classes))
            return {"concordance": concordance(codes, -expected, weights, weights), "accuracy": accuracy}
        each = [_auc(prediction[:, code], weights * (y == code), weights * (y != code)) for code in np.unique(codes)]
        return {"auc": float(np.mean(each)), "accuracy": accuracy}
    if isinstance(family, Quantile):  # Koenker and Machado (1999)
        gaps = y - np.array([prediction, np.full(len(y), family.location(y, 0 * y, weights))])
        loss, constant = np.average(gaps * (family.q - (gaps < 0)), axis=1, weights=weights)
        return {"r2": 1 - loss / constant if constant else np.nan, "check_loss": loss}
    if isinstance(family, Binomial):
        y, weights = Binomial.shares(y), weights * y[:, 1]
    unit = np.ptp(y) or 1.0  # squares of the raw values could overflow
    error = float(np.average(((y - prediction) / unit) ** 2, weights=weights))
    if held_out:
        r2 = 1 - error / spread if (spread := _variance(y / unit, weights)) else np.nan
    else:  # Gelman, Goodrich, Gabry and Vehtari (2019)
        explained = _variance(prediction / unit, weights)
        r2 = explained / (explained + _variance((y - prediction) / unit, weights))
    if isinstance(family, Bernoulli | Binomial):
        accuracy = float(np.average(np.where(prediction > 0.5, y, 1 - y), weights=weights))
        return {"auc": _auc(prediction, weights * y, weights * (1 - y)), "accuracy": accuracy, "r2": r2}
    return {"r2": r2, "rmse": unit * error**0.5}


def posterior_metrics(record: Record, level: float) -> pd.DataFrame:
    """Those of each draw on the fitted rows, summarised."""
    check_level(level)
    record, scorer, found = record.thinned(int(np.clip(_CELLS / len(record.y), *_DRAWS))), Scorer.of(record), []
    for table in record.parts:
        predictions = scorer.all_draws(table, table).prediction
        found += [measure(scorer.family, table.y, table.weights, own, held_out=False) for own in predictions]
    draws = pd.DataFrame(found)
    return pd.DataFrame(describe(draws.to_numpy()[None], level).T, draws.columns.rename("metric"), COLUMNS)


def _variance(values: Floats, weights: Floats) -> float:
    return float(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))


def _auc(risk: Floats, events: Floats, others: Floats) -> float:
    both = np.append(events, others)
    return concordance(np.repeat([0, 1], len(risk)), np.tile(risk, 2), both, both)


def concordance(order: Ints, risk: Floats, first: Floats, second: Floats) -> float:
    """The share of pairs with ``order_i < order_j`` that have ``risk_i > risk_j``, where a tie counts half.

    A pair has the weight ``first_i second_j``. It is counted at the highest bit in which its orders differ,
    so the cost is O(n log^2 n).

    >>> concordance(np.arange(3), np.array([3.0, 1, 2]), np.ones(3), np.ones(3))
    0.6666666666666666
    """
    n, ranks, agreeing, pairs = len(risk), np.unique(risk, return_inverse=True)[1], 0.0, 0.0
    for bit in range(int(order.max()).bit_length()):
        later, starts = (order >> bit) & 1 == 1, (order >> (bit + 1)) * n
        keys = (starts + ranks)[later]
        by_key = keys.argsort()
        totals = np.append(0, second[later][by_key].cumsum())
        none, lower, not_higher, every = (
            totals[keys.searchsorted((starts + rank)[~later], sorter=by_key)] for rank in (0, ranks, ranks + 1, n)
        )
        agreeing += first[~later] @ ((lower + not_higher) / 2 - none)
        pairs += first[~later] @ (every - none)
    return float(agreeing / pairs) if pairs else np.nan


def kaplan_meier(y: Floats, weights: Floats, times: Floats) -> tuple[Floats, Floats]:
    """Survival past each of ``times``, and its standard error by Greenwood's formula."""
    distinct, codes = np.unique(y[:, 0], return_inverse=True)
    events, at_risk = np.bincount(codes, weights * y[:, 1]), np.bincount(codes, weights)[::-1].cumsum()[::-1]
    survival = np.append(1, np.cumprod(1 - events / at_risk))
    variance = np.append(0, np.cumsum(events / (at_risk * np.maximum(at_risk - events, 1e-12))))
    at = distinct.searchsorted(times, side="right")
    return survival[at], survival[at] * np.sqrt(variance[at])
