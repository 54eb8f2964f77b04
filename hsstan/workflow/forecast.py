"""Predictions of a time series, among its fitted times and beyond them."""

from collections.abc import Iterator

import numpy as np

from hsstan.arrays import Floats, Ints, blocks
from hsstan.engines.series.problem import variances_of
from hsstan.errors import check_choice, check_count, check_level
from hsstan.models.series_units import standardise_series
from hsstan.results.series import SeriesRecord
from hsstan.results.summary import interval

_MOST_STEPS = 200
Part = tuple[Ints, Floats, Floats, Floats]  # rows; their means; and draws of those and of the noise's sd


def predict_series(
    record: SeriesRecord, X: Floats, positions: Floats, kind: str, level: float, seed: int | None
) -> Floats:
    """The columns mean, lower and upper, for rows with these columns at these positions on the fit's clock."""
    check_choice("kind", kind, ("mean", "response"))
    check_level(level)
    check_count("seed", seed := record.model.seed if seed is None else seed, 0)
    rng, values = np.random.default_rng(seed), np.empty((len(X), 3))
    for parts in (_inside(record, X, positions), *(_beyond(rng, record, X, positions, end) for end in (1, 0))):
        for rows, means, draws, noise in parts:
            values[rows] = np.column_stack(
                [means, *interval(rng.normal(draws, noise) if kind == "response" else draws, level)]
            )
    return values


def _inside(record: SeriesRecord, X: Floats, positions: Floats) -> Iterator[Part]:
    """Between two fitted times, the effects are interpolated."""
    grid, beta, moving = record.clock.positions(record.clock.times), record.draws("beta"), np.array(record.model.moving)
    inside = np.flatnonzero((positions >= 0) & (positions <= grid[-1]))
    for part in blocks(len(inside), beta[:, 0].size):
        rows = inside[part]
        after = grid.searchsorted(positions[rows]).clip(1)
        share = (positions[rows] - grid[after - 1]) / (grid[after] - grid[after - 1])
        own = np.column_stack([np.ones(len(rows)), X[rows]])
        draws = (1 - share) * np.vecdot(beta[:, after - 1], own[:, moving]) + share * np.vecdot(
            beta[:, after], own[:, moving]
        )
        if not moving.all():
            draws += record.draws("constant") @ own[:, ~moving].T
        noise = (
            record.draws("noise")[:, after - (share < 0.5)]
            if record.model.volatility
            else record.draws("sigma")[:, None]
        )
        yield rows, draws.mean(axis=0), draws, noise


def _beyond(rng: np.random.Generator, record: SeriesRecord, X: Floats, positions: Floats, end: int) -> Iterator[Part]:
    """Run the prior on from the first time or the last. Its steps have no mean, so that is the path that takes none."""
    last = record.clock.positions(record.clock.times[-1:])[0]
    distances = positions - last if end else -positions
    if not (distances > 0).any():
        return
    found, theta = standardise_series(record.model, record), record.draws("theta")
    space, state, h = found.series.space, record.draws("states")[:, end].copy(), record.draws("log_variances")[:, end]
    centre, reached, order = state.mean(axis=0, keepdims=True), 0.0, np.argsort(distances, kind="stable")
    times, starts = np.unique(distances[order], return_index=True)
    for distance, rows in zip(times, np.split(order, starts[1:]), strict=True):
        if distance <= 0:
            continue
        # A long wait is taken in typical steps, so that the variances have as long to move as they would with rows.
        count = min(max(round(distance - reached), 1), _MOST_STEPS)
        for gap in [(distance - reached) / count] * count:
            h = found.series.next_log_variances(rng, theta, h)
            steps = rng.normal(0, np.sqrt(variances_of(h[:, :-1]) * (gap if space.keep else 1)))
            state, centre = space.keep * state + steps @ space.loadings, space.keep * centre
            for own in (state, centre) if space.drift else ():
                own[:, 0] += (gap if end else -gap) * own[:, 1]
        own, reached = np.column_stack([np.ones(len(rows)), X[rows]]).T, distance
        noise = found.y_scale * np.sqrt(variances_of(h[:, -1:]))
        yield rows, (found.effects(centre) @ own)[0], found.effects(state) @ own, noise
