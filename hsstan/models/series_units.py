"""From a time series' rows to the standardised model that engines take, and from its draws back."""

from dataclasses import dataclass

import numpy as np

from hsstan.arrays import Bools, Floats, Ints
from hsstan.design.scaling import Scaling, is_constant
from hsstan.engines.series.problem import Hierarchy, Series, Space, Trace, variances_of
from hsstan.engines.store import Draws
from hsstan.families import Gaussian
from hsstan.priors import Horseshoe
from hsstan.priors.dynamic import DoubleGamma, DynamicHorseshoe
from hsstan.results.series import SeriesData, SeriesModel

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
        return np.column_stack([np.ones(len(X)), X]) @ self.slopes.T / self.y_scale

    def report(self, rng: np.random.Generator, trace: Trace, stats: dict[str, Floats]) -> Draws:
        own, (level, phi, sd), effects = (
            self.series.hierarchy,
            self.series.processes(trace.theta),
            self.effects(trace.states),
        )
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
    clock, moving, rows = data.clock, np.array(model.moving), np.flatnonzero(data.observed)
    grid, positions = clock.positions(clock.times), clock.positions(data.times[rows])
    rows, positions = rows[positions.argsort(kind="stable")], np.sort(positions)
    y, _, y_centre, y_scale = Gaussian().rescale(data.y[rows], data.offset[rows], np.ones(len(rows)))
    if not model.order:  # which shrinks towards zero, not towards the mean
        y, y_centre = y + y_centre / y_scale, 0.0
    centre, scale, varies = (
        np.append(0, data.X[rows[0]]),
        np.ones(len(moving)),
        np.append(False, ~is_constant(data.X[rows])),
    )
    columns = Scaling.of(data.X[rows][:, varies[1:]], np.ones(len(rows)))
    centre[varies], scale[varies] = columns.centre, columns.scale

    order = np.append(0, 1 + np.argsort(~moving[1:], kind="stable"))
    slopes, loadings = np.diag(y_scale / scale), np.eye(len(moving))
    slopes[1:, 0] = -y_scale * centre[1:] / scale[1:]
    if not moving[0]:
        # The columns are centred, so the state's intercept must follow each step for the true one to stay put.
        loadings[:, 0] = centre / scale
        loadings /= np.hypot(centre / scale, 1)[:, None]
    X = ((np.column_stack([np.ones(len(rows)), data.X[rows]]) - centre) / scale)[:, order]
    slopes, loadings, free = slopes[order], loadings[moving][:, order], np.append(True, model.recipe.free())[order]
    variances = np.append(_FIRST_SD, np.full(len(moving) - 1, model.base_priors.free_scale)) ** 2
    if model.order == 2:
        X, slopes, loadings, variances = (
            np.pad(X, ((0, 0), (0, 1))),
            np.pad(slopes, ((0, 1), (0, 0))),
            np.eye(2)[1:],
            variances.repeat(2),
        )
    gaps = np.diff(grid, prepend=-1) if model.order else np.ones(len(grid))
    starts, X, loadings = (
        np.append(positions.searchsorted(grid), len(y)),
        np.ascontiguousarray(X),
        np.ascontiguousarray(loadings),
    )
    space = Space(X, y, starts, gaps, loadings, float(model.order > 0), model.order == 2)
    hierarchy = _hierarchy(model, np.flatnonzero(~free), variances, len(grid), len(y))
    return Standardised(Series(space, hierarchy), slopes, y_centre, y_scale, moving)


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
