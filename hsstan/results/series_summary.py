"""Tables and the printed account of a trend or of moving effects."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, blocks
from hsstan.errors import check_level, check_positive
from hsstan.labels import shortened
from hsstan.mixing import measure_mixing
from hsstan.results.series import SeriesRecord, with_intercept
from hsstan.results.summary import COLUMNS, describe, interval
from hsstan.results.text import Account, formula_fact

BAND = ["mean", "lower", "upper"]
STATUSES = ["zero", "constant", "moving"]
_CHANGE = (0.5, 0.5, 0.1)  # of sigma, for each order
_PRESENT, _MOVES = 2.0, 3.0  # standard errors. A path picks where to move, so chance takes it further.
_SHOWN = 20


def band(draws: Floats, level: float) -> Floats:
    """The columns ``BAND``, for draws with the axes (draw, time)."""
    check_level(level)
    parts = blocks(draws.shape[1], len(draws))
    return np.hstack([np.vstack([draws[:, part].mean(axis=0), interval(draws[:, part], level)]) for part in parts]).T


def path_table(record: SeriesRecord, level: float) -> pd.DataFrame:
    beta, labels = record.draws("beta"), record.model.labels(moving=True)
    values = np.hstack([band(beta[..., term], level) for term in range(len(labels))])
    return pd.DataFrame(values, record.clock.times, pd.MultiIndex.from_product([labels, BAND], names=["term", None]))


def parameter_table(record: SeriesRecord, level: float) -> pd.DataFrame:
    check_level(level)
    terms, labels, draws = record.model.labels(moving=True), [], []
    for name in filter(record.posterior.__contains__, ("sigma", "tau", "phi", "noise_phi", "noise_sd")):
        draws.append(np.atleast_3d(record.posterior[name]))
        labels += [f"{name}[{term}]" for term in terms] if name in ("tau", "phi") and record.model.formula else [name]
    return pd.DataFrame(describe(np.dstack(draws), level).T, pd.Index(labels, name="parameter"), COLUMNS)


def effect_table(record: SeriesRecord, level: float) -> pd.DataFrame:
    """An effect counts by how far it shifts the response, in standard errors of a mean of all the rows."""
    check_level(level)
    model, beta, moving = record.model, record.posterior["beta"], np.array(record.model.moving)
    means, spreads = np.zeros((2, *beta.shape[:2], len(moving)))
    means[..., moving], means[..., ~moving] = beta.mean(axis=2), record.posterior.get("constant", 0)
    X = with_intercept(record.X)
    for chain, own in enumerate(beta):
        # A moving intercept is judged at the columns' means: at zero, it would echo every slope.
        paths = np.dstack([own @ X[:, moving].mean(axis=0), own[..., 1:]]) if moving[0] else own
        # By its sd, an effect would move whenever one outlier was put down to it.
        spreads[chain][:, moving] = np.abs(paths - np.median(paths, axis=1, keepdims=True)).mean(axis=1)
    sd, error = np.append(1, X[:, 1:].std(axis=0)), record.posterior["sigma"][..., None] / len(X) ** 0.5
    moves = spreads * (sd if moving[0] else np.sqrt((X**2).mean(axis=0))) > _MOVES * error
    present = np.abs(means) * sd > _PRESENT * error
    shares = np.array([own.mean(axis=(0, 1)) for own in (~moves & ~present, ~moves & present, moves)])
    table = pd.DataFrame(describe(means, level).T, pd.Index(model.terms, name="term"), COLUMNS)
    mixing = measure_mixing(means)
    table[STATUSES] = shares.T
    return table.assign(status=np.array(STATUSES)[shares.argmax(axis=0)], ess_bulk=mixing.ess_bulk, r_hat=mixing.r_hat)


def change_probabilities(record: SeriesRecord, size: float | None) -> "pd.Series[float]":
    if size is not None:
        check_positive("size", size)
    order, trend, clock = record.model.order, record.draws("beta")[..., 0], record.clock
    gaps, shares = np.diff(clock.grid), np.zeros(trend.shape[1])
    limits = _CHANGE[order] * record.draws("sigma") if size is None else np.full(len(trend), size)
    for part in blocks(*trend.shape):
        changes = np.diff(trend[part]) if order else trend[part]
        changes = np.diff(changes / gaps) if order == 2 else changes
        shares[min(order, 1) :][: changes.shape[1]] += (np.abs(changes) > limits[part, None]).sum(axis=0) / len(trend)
    return pd.Series(shares, clock.times).reindex(record.times, fill_value=0.0).set_axis(record.index).rename("change")


def account(record: SeriesRecord) -> Account:
    model, times, diagnostics = record.model, record.clock.times.astype(str), record.diagnostics
    options = ", ".join(f"{name} {value:g}" for name, value in asdict(model.prior).items() if value is not None)
    facts = [
        formula_fact(model.formula) if model.formula else ("Trend", f"of order {model.order}"),
        (
            "Data",
            f"{record.observed.sum():,} values of {model.response} at {len(times):,} times, {times[0]} to {times[-1]}",
        ),
        (
            "Prior",
            f"{type(model.prior).__name__}({options})" + (", with stochastic volatility" if model.volatility else ""),
        ),
        (
            "Sampling",
            f"{model.method}, {diagnostics.chains} chains of {diagnostics.iterations:,} draws, seed {model.seed}",
        ),
    ]
    if model.formula:
        table = effect_table(record, 0.9)
        shown = table.nsmallest(_SHOWN, "zero").sort_values("moving", ascending=False, kind="stable")
        table = shown.iloc[:, :-2]
        caption = f"{len(table)} of {len(model.terms)} effects, averaged over time, with 90% intervals:"
        table = table.round(dict.fromkeys(STATUSES, 2)).rename(shortened).rename_axis(None)
        return Account(facts, [(caption, table)], [diagnostics.verdict()])
    changes = change_probabilities(record, None).set_axis(record.times.astype(str))
    likely = changes[~changes.index.duplicated()].nlargest(3)
    listed = ", ".join(f"{time} ({share:.2f})" for time, share in likely[likely > 0.1].items()) or "none above 0.1"
    remarks = [f"The likeliest change points, with their probabilities: {listed}.", diagnostics.verdict()]
    return Account(
        facts, [("Parameters, with 90% intervals:", parameter_table(record, 0.9).rename_axis(None))], remarks
    )
