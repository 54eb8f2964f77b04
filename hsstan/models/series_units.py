"""From a time series' rows to the standardised model that engines take, and from its draws back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsstan.arrays import Bools, Floats, Ints
from hsstan.design.scaling import Scaling, is_constant
from hsstan.engines.segment import Draws
from hsstan.engines.series.problem import Hierarchy, Series, Space, Trace, variances_of
from hsstan.families import Gaussian
from hsstan.priors import Horseshoe
from hsstan.priors.dynamic import DoubleGamma, DynamicHorseshoe
from hsstan.results.series import SeriesData, SeriesModel, with_intercept

ENDS = ("theta", "states", "log_variances")
_FIRST_SD = 10.0  # of the first level and slope


@dataclass(frozen=True)
class Standardised:
    """The state has the intercept first, and then the moving terms. ``slopes`` takes it to the terms' effects."""

    series: Series
    slopes: Floats  # (entry of the state, term)
    y_centre: float
    y_scale: float
    moving: Bools

    def effects(self, states: Floats) -> Floats:
        """Of the intercept and each term, in the data's units."""
        return states @ self.slopes + self.y_centre * np.eye(1, len(self.moving))[0]

    def rows(self, X: Floats) -> Floats:
        """What multiplies the state, for rows with these columns."""
        return with_intercept(X) @ self.slopes.T / self.y_scale

    def report(self, rng: np.random.Generator, trace: Trace, stats: dict[str, Floats]) -> Draws:
        own, effects = self.series.hierarchy, self.effects(trace.states)
        level, phi, sd = self.series.processes(trace.theta)
        units = np.abs(np.diagonal(self.series.space.loadings @ self.slopes[:, self.moving]))
        posterior = {
            "beta": effects[..., self.moving],
            "sigma": self.y_scale * np.exp(level[:, -1] / 2),
            "tau": np.exp(level[:, :-1] / 2).clip(1e-150) * (self.y_scale if self.series.space.drift else units),
        }
        if not self.moving.all():
            posterior["constant"] = effects[:, 0, ~self.moving]
        if own.persistent:
            posterior["phi"] = phi[:, :-1]
        if own.volatile:
            noise = self.y_scale * np.sqrt(variances_of(trace.log_variances[:, -1]))
            posterior |= {"noise": noise, "noise_phi": phi[:, -1], "noise_sd": sd[:, -1]}
        ends = trace.theta, trace.states[:, [0, -1]], trace.log_variances[..., [0, -1]].swapaxes(1, 2)
        return Draws(posterior, stats | dict(zip(ENDS, ends, strict=True)), {}, self.y_scale)


def standardise_series(model: SeriesModel, data: SeriesData) -> Standardised:
    rows = np.flatnonzero(data.observed)
    positions = data.clock.positions(data.times[rows])
    rows, grid, moving = rows[positions.argsort(kind="stable")], data.clock.grid, np.array(model.moving)
    y, _, y_centre, y_scale = Gaussian().rescale(data.y[rows], data.offset[rows], np.ones(len(rows)))
    if not model.order:  # which shrinks towards zero, not towards the mean
        y, y_centre = y + y_centre / y_scale, 0.0

    centre, scale = _scaling(data.X[rows], model.spans)
    entries = np.append(0, 1 + np.argsort(~moving[1:], kind="stable"))  # the term of each entry of the state
    X = ((with_intercept(data.X[rows]) - centre) / scale)[:, entries]
    slopes = np.diag(y_scale / scale)
    slopes[1:, 0] = -y_scale * centre[1:] / scale[1:]
    slopes, loadings = slopes[entries], _loadings(moving, centre / scale)[:, entries]
    variances = np.append(_FIRST_SD, np.full(len(moving) - 1, model.base_priors.free_scale)) ** 2
    if model.order == 2:  # the steps are in a second entry, the slope
        X, slopes = np.pad(X, ((0, 0), (0, 1))), np.pad(slopes, ((0, 1), (0, 0)))
        loadings, variances = np.eye(2)[1:], variances.repeat(2)

    space = Space(
        X=np.ascontiguousarray(X),
        y=y,
        starts=np.append(np.sort(positions).searchsorted(grid), len(y)),
        gaps=np.diff(grid, prepend=-1) if model.order else np.ones(len(grid)),
        loadings=np.ascontiguousarray(loadings),
        keep=float(model.order > 0),
        drift=model.order == 2,
    )
    shrunk = np.flatnonzero(~np.append(True, model.recipe.free())[entries])
    hierarchy = _hierarchy(model, shrunk, variances, len(grid), len(y))
    return Standardised(Series(space, hierarchy), slopes, y_centre, y_scale, moving)


def _scaling(X: Floats, spans: Sequence[float]) -> tuple[Floats, Floats]:
    """The centre and the scale of the intercept and each column."""
    centre, scale, varies = X[0].copy(), np.array(spans, float) / 2, ~is_constant(X)
    columns = Scaling.of(X[:, varies], np.ones(len(X)))
    centre[varies], scale[varies] = columns.centre, columns.scale
    return np.append(0, centre), np.append(1, scale)


def _loadings(moving: Bools, distances: Floats) -> Floats:
    """The direction of each moving term's steps. ``distances`` are those of the columns' means from zero, in sds."""
    loadings = np.eye(len(moving))
    if not moving[0]:
        # The columns are centred, so the state's intercept must follow each step for the true one to stay put.
        loadings[:, 0] = distances
        loadings /= np.hypot(distances, 1)[:, None]
    return loadings[moving]


def _hierarchy(model: SeriesModel, shrunk: Ints, variances: Floats, T: int, n: int) -> Hierarchy:
    prior, p, gamma = model.prior, sum(model.moving), isinstance(model.prior, DoubleGamma)
    global_scale = Horseshoe().resolve_global_scale(n, len(shrunk)) if len(shrunk) else 1.0
    return Hierarchy(
        p=p,
        shrunk=shrunk,
        variances=variances,
        nested=gamma or model.formula is not None,
        gamma=gamma,
        persistent=isinstance(prior, DynamicHorseshoe),
        volatile=bool(model.volatility),
        constants=np.ones(2) if isinstance(prior, Horseshoe) else np.array([*vars(prior).values()], float),
        log_units=np.array([-np.log(T * p), 2 * np.log(global_scale)]),
        sigma_scale=float(model.base_priors.sigma_scale),
    )
