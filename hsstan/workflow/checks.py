"""The numbers behind the checks of a fit: calibration, replicated data and model size."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special

from hsstan.arrays import Floats, blocks
from hsstan.engines.forward import sample_prior
from hsstan.errors import check_level
from hsstan.families import Bernoulli, Binomial, Categorical, Family, Ordinal, Quantile, Survival
from hsstan.models.refit import reduced
from hsstan.plots import checks as plots
from hsstan.results.prediction import Request, prediction_draws
from hsstan.results.record import Record
from hsstan.results.rows import linear_predictors, new_rows
from hsstan.results.summary import interval
from hsstan.workflow.metrics import kaplan_meier
from hsstan.workflow.validation import Outcome

_REPLICATES, _CELLS = 400, 2e7
_MOST_BINS, _ROWS_A_BIN, _MOST_CLASSES, _BARS = 10, 15, 6, 30


def draw_calibration(outcome: Outcome, prediction: Floats, level: float, ax: Axes | None) -> Axes:
    check_level(level)
    family, y, weights, name = outcome.family, outcome.y, outcome.weights, outcome.name
    pairs, what = {"": (y, prediction)}, f"mean of {name}"
    if isinstance(family, Ordinal | Categorical):
        commonest = np.sort(np.argsort(-np.bincount(y.astype(int), weights), kind="stable")[:_MOST_CLASSES])
        pairs = {family.classes[code]: (1.0 * (y == code), prediction[:, code]) for code in commonest}
        what = "share of a class"
    elif isinstance(family, Binomial):
        pairs, weights, what = (
            {"": (Binomial.shares(y), prediction)},
            weights * y[:, 1],
            "share of successes",
        )
    elif isinstance(family, Bernoulli | Survival):
        what = f"share of {family.event!r}" if isinstance(family, Bernoulli) else f"risk by time {outcome.time:.3g}"
    elif isinstance(family, Quantile):
        what = f"{family.q:g} quantile of {name}"
    curves = {}
    for label, (values, predicted) in pairs.items():
        order = np.argsort(predicted, kind="stable")
        order = order[weights[order] > 0]
        bins = np.array_split(order, np.clip(len(order) // _ROWS_A_BIN, 2, _MOST_BINS))
        rows = [
            (np.average(predicted[own], weights=weights[own]), *_observed(outcome, values[own], weights[own], level))
            for own in bins
        ]
        curves[label] = pd.DataFrame(rows, columns=["predicted", "observed", "lower", "upper"])
    return plots.plot_calibration(curves, what, level, ax)


def _observed(outcome: Outcome, y: Floats, weights: Floats, level: float) -> tuple[float, float, float]:
    """What was predicted, as one bin of rows has it, with a confidence interval."""
    family, z, n = outcome.family, special.ndtri((1 + level) / 2), weights.sum()
    if isinstance(family, Quantile):
        shares = (family.q + z * np.sqrt(family.q * (1 - family.q) / n) * np.array([0, -1, 1])).clip(0, 1)
        return tuple(np.quantile(y, shares, weights=weights, method="inverted_cdf"))
    if isinstance(family, Survival):
        (survival,), (error,) = kaplan_meier(y, weights, np.array([outcome.time]))
        mean, n = 1 - survival, survival * (1 - survival) / error**2 if error else n
    else:
        mean = np.average(y, weights=weights)
    if family.has_classes or isinstance(family, Survival | Binomial):  # Wilson's interval
        middle, half = mean * n + z**2 / 2, z * np.sqrt(mean * (1 - mean) * n + z**2 / 4)
        return mean, (middle - half) / (n + z**2), (middle + half) / (n + z**2)
    half = z * np.sqrt(np.average((y - mean) ** 2, weights=weights) / max(n - 1, 1))
    return mean, mean - half, mean + half


def draw_replicates(record: Record, level: float, ax: Axes | None) -> Axes:
    """The response as it is, and as the model simulates it."""
    record, family = record.thinned(int(np.clip(_CELLS / len(record.y), 20, _REPLICATES))), record.model.family
    y, weights = np.concatenate([table.y for table in record.parts]), np.tile(record.weights, len(record.parts))
    rows, shares = new_rows(record, None, None, needs_totals=True), record.weights / record.weights.sum()
    source = "prior" if record.model.from_prior else "posterior"
    if isinstance(family, Survival):
        times = np.linspace(0, y[:, 0].max(), 101)
        curves = np.zeros((record.n_draws, len(times)))
        for part, eta in linear_predictors(record, rows, record.model.seed, len(times)):
            curves += shares[part] @ family.survival(times, eta, record.parameters)
        table = _bands(kaplan_meier(y, weights, times)[0], curves, level)
        return plots.plot_survival_check(table.set_axis(times), source, level, ax)
    draws = prediction_draws(record, rows, Request.checked(record, "response", None, None))
    if isinstance(family, Binomial):
        y, draws = Binomial.shares(y), draws / np.maximum(record.y[:, 1], 1)
    edges, classes = _bins(family, y)

    def histogram(values: Floats, weights: Floats) -> Floats:
        return np.histogram(values.clip(edges[0], edges[-1]), edges, weights=weights / weights.sum())[0]

    table = _bands(histogram(y, weights), np.array([histogram(own, shares) for own in draws]), level)
    name = "Share of successes" if isinstance(family, Binomial) else record.model.response
    return plots.plot_frequency_check(table, edges, classes, name, source, level, ax)


def _bands(observed: Floats, replicates: Floats, level: float) -> pd.DataFrame:
    lower, upper = interval(replicates, level)
    return pd.DataFrame({"observed": observed, "mean": replicates.mean(axis=0), "lower": lower, "upper": upper})


def _bins(family: Family, y: Floats) -> tuple[Floats, list[str]]:
    """Their edges, and their names if they are classes. The outermost hold everything beyond them."""
    if isinstance(family, Bernoulli | Ordinal | Categorical):
        classes = ["other", str(family.event)] if isinstance(family, Bernoulli) else list(family.classes)
        return np.arange(-0.5, len(classes), dtype=float), classes
    low, high = np.quantile(y, [0.005, 0.995])
    low, high = (low, high) if high > low else (y.min(), y.max())
    count = min(_BARS, 2 + round(len(y) ** 0.5))
    if family.has_sigma or (y % 1).any():
        return np.linspace(low, high, count + 1), []
    step = np.ceil((high - low + 1) / count)
    return np.arange(np.floor(low), high + 2 * step, step) - 0.5, []


def prior_sizes(record: Record) -> Floats:
    """Prior draws of the effective number of non-zeros, for these very columns."""
    _, problem, units, _ = reduced(record.model, record.parts[0])
    rng, width = np.random.default_rng(record.model.seed), record.means.size + problem.n_effects
    parts = blocks(int(np.clip(_CELLS / width, 100, 4000)), width)
    runs = (sample_prior(rng, problem, units.conversion(), part.stop - part.start) for part in parts)
    return np.concatenate([run.stats["effective_nonzero"][0] for run in runs])
