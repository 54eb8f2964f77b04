"""Predictions of a time series, among its fitted times and beyond them."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints, blocks
from hsstan.engines.series.problem import variances_of
from hsstan.errors import InputError, check_choice, check_level, seed_or
from hsstan.models.series_units import Standardised, standardise_series
from hsstan.results.series import SeriesRecord, with_intercept
from hsstan.results.summary import interval

_MOST_TICKS = 10_000
Part = tuple[Ints, Floats, Floats, Floats]  # rows; their means; and draws of those and of the noise's sd


def predict_series(
    record: SeriesRecord, X: Floats, positions: Floats, kind: str, level: float, seed: int | None
) -> Floats:
    """The columns mean, lower and upper, for rows with these columns at these positions on the fit's clock."""
    check_choice("kind", kind, ("mean", "response"))
    check_level(level)
    seed = seed_or(seed, record.model.seed)
    rng, values = np.random.default_rng(seed), np.empty((len(X), 3))
    for parts in (_inside(record, X, positions), *(_beyond(rng, record, X, positions, end) for end in (1, 0))):
        for rows, means, draws, noise in parts:
            values[rows] = np.column_stack(
                [means, *interval(rng.normal(draws, noise) if kind == "response" else draws, level)]
            )
    return values


def _inside(record: SeriesRecord, X: Floats, positions: Floats) -> Iterator[Part]:
    """Between two fitted times, the effects are interpolated."""
    grid, beta, moving = record.clock.grid, record.draws("beta"), np.array(record.model.moving)
    inside = np.flatnonzero((positions >= 0) & (positions <= grid[-1]))
    if not (record.model.order or np.isin(positions[inside], grid).all()):
        raise InputError("Spikes say nothing of the times between them. Put such times in y as NaN, or use order=1.")
    for part in blocks(len(inside), beta[:, 0].size):
        rows = inside[part]
        after = grid.searchsorted(positions[rows]).clip(1)
        share = (positions[rows] - grid[after - 1]) / (grid[after] - grid[after - 1])
        own = with_intercept(X[rows])
        draws = (1 - share) * np.vecdot(beta[:, after - 1], own[:, moving]) + share * np.vecdot(
            beta[:, after], own[:, moving]
        )
        if not moving.all():
            draws += record.draws("constant") @ own[:, ~moving].T
        yield rows, draws.mean(axis=0), draws, record.noise_draws(after - (share < 0.5))


def _beyond(rng: np.random.Generator, record: SeriesRecord, X: Floats, positions: Floats, end: int) -> Iterator[Part]:
    """Run the prior on from the first time or the last. Its steps have no mean, so that is the path that takes none."""
    grid = record.clock.grid
    distances = positions - grid[-1] if end else -positions
    if not len(rows := np.flatnonzero(distances > 0)):
        return
    found, theta = standardise_series(record.model, record), record.draws("theta")
    space, state, h = found.series.space, record.draws("states")[:, end], record.draws("log_variances")[:, end]
    wanted: dict[Any, Any] = pd.Series(rows).groupby(distances[rows]).indices
    # The variances change as often as they did in the fit, whichever times are asked for.
    tick = max(grid[-1] / (len(grid) - 1), distances.max() / max(_MOST_TICKS, len(wanted)))
    ticks = set(np.arange(0, distances.max(), tick).tolist())
    centre, largest = state.mean(axis=0, keepdims=True), _largest_variances(record, found)
    for reached, distance in itertools.pairwise(sorted({*ticks, *wanted})):
        h, gap = found.series.next_log_variances(rng, theta, h) if reached in ticks else h, distance - reached
        steps = rng.normal(0, np.sqrt(np.minimum(variances_of(h[:, :-1]), largest) * (gap if space.keep else 1)))
        move = found.series.transition(gap if end else -gap).T
        state, centre = (space.keep * state + steps @ space.loadings) @ move, space.keep * centre @ move
        if distance in wanted:
            own, noise = rows[wanted[distance]], found.y_scale * np.sqrt(variances_of(h[:, -1:]))
            columns = with_intercept(X[own]).T
            yield own, (found.effects(centre) @ columns)[0], found.effects(state) @ columns, noise


def _largest_variances(record: SeriesRecord, found: Standardised) -> Floats:
    """By draw and moving term, the square of the largest fitted step, which bounds the variance of later ones.

    The prior has Cauchy tails, so within a few times it would take steps far larger than the whole series.
    """
    beta, order, gaps = record.draws("beta"), record.model.order, np.diff(record.clock.grid)[:, None]
    moves = found.series.space.loadings @ found.slopes[:, found.moving] if order < 2 else np.eye(1) * found.y_scale
    largest = np.empty((len(beta), beta.shape[2]))
    for part in blocks(len(beta), beta[0].size):
        changes = np.diff(beta[part], axis=1) if order else beta[part]
        changes = np.diff(changes / gaps, axis=1) if order == 2 else changes
        largest[part] = ((changes @ np.linalg.inv(moves)) ** 2 / (gaps[order - 1 :] if order else 1)).max(axis=1)
    return largest
