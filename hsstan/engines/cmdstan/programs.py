"""The two regression programs: their data, their starting points, and how their output becomes coefficients."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.engines.cmdstan.build import THREADED, TUNED, flatten
from hsstan.engines.cmdstan.executable import Guess, Runnable
from hsstan.engines.coordinates import Coordinates
from hsstan.engines.gaussian import Tall, Wide
from hsstan.engines.pilot import Pilot
from hsstan.engines.problem import Coefficients, Problem
from hsstan.priors.tables import tabulate

_LARGE, _DIGITS = 1e6, 10
_FUSED = ("bernoulli", "poisson")  # their files have a fused_lpdf


@dataclass(frozen=True)
class Program(Runnable):
    problem: Problem
    pilot: Pilot

    @property
    def threaded(self) -> bool:
        return False

    @property
    def flags(self) -> tuple[str, ...]:
        return THREADED if self.threaded else TUNED

    def _prior_data(self) -> dict[str, Any]:
        problem = self.problem
        hyper = list(problem.prior.constants.values())
        return asdict(problem.base) | {
            "observations": problem.observations,
            "global_scale": problem.global_scale,
            "n_hyper": len(hyper),
            "hyper": hyper,
            "n_scales": int(problem.scale_of.max(initial=-1)) + 1,
            "scale_of": problem.scale_of + 1,
        }

    def _scale_guesses(self) -> dict[str, Guess]:
        problem, pilot, prior = self.problem, self.pilot, self.problem.prior
        escaped, factors = pilot.escaped.sum(), [tabulate(law) for law in prior.local_factors]
        medians = [float(factor.at_score(0)) for factor in factors]
        log_sds, count = -0.5 * np.log(pilot.precision), problem.scale_of.max(initial=-1) + 1
        # The pilot's tau is the median prior sd. Under a tiny shape that is next to nothing, and the largest counts.
        log_tau = min(np.log(pilot.tau) - sum(medians), max(log_sds.max(initial=-np.inf), np.log(pilot.tau)) + 1)
        if not factors and count:
            log_tau = log_sds.mean()
        log_median = sum(medians) + (log_tau if prior.global_law else np.log(problem.global_scale * pilot.sigma))
        if prior.stretched:
            factors[-1] = factors[-1]._replace(quantiles=_unstretched(factors[-1].quantiles))
        local = [Guess(np.full(count, factor.at_score(0)), 0.95 * factor.sd()) for factor in factors]
        if local:
            # Doubtful effects start from their prior, so that each chain finds its own mode. Certain ones start
            # escaped: without them a chain on wide data can put all of y down to noise for hundreds of iterations.
            wanted = np.full(count, -np.inf)
            np.maximum.at(wanted, problem.scale_of[pilot.certain], (log_sds - log_median + medians[-1])[pilot.certain])
            certain, wanted = np.isfinite(wanted), np.maximum(wanted, medians[-1])
            start = np.minimum(_unstretched(wanted) if prior.stretched else wanted, factors[-1].quantiles[-1])
            local[-1] = Guess(start, local[-1].sd * np.where(certain, 2 / 3, 1))
        local += [Guess(np.empty(0), 1.0)] * 2
        noise_dof = max(problem.observations - escaped, 2)
        return {
            "log_lambda": local[0],
            "log_spread": local[1],
            "log_tau": Guess(np.array([log_tau] * bool(prior.global_law)), 1.45 / np.sqrt(escaped + 2.5)),
            "log_slab": Guess(np.log([pilot.slab] * bool(prior.slab)), 0.35),
            "log_sigma": Guess(np.log([pilot.sigma] * problem.family.has_sigma), (2 * noise_dof) ** -0.5),
        }

    def _scales(self, parameters: dict[str, Floats]) -> tuple[Floats, dict[str, Floats]]:
        """The shrunk coefficients' prior precisions, and the scales that this model has."""
        log_tau = parameters["log_tau"]
        if not log_tau.size:
            log_tau = np.log(self.problem.global_scale) + parameters["log_sigma"].sum(axis=1, keepdims=True)
        present = (parameters[name] for name in ("log_lambda", "log_spread") if parameters[name].size)
        factors = [factor[:, self.problem.scale_of] for factor in present]
        log_scales = sum(factors, log_tau + np.zeros_like(self.pilot.beta))
        if self.problem.prior.stretched and factors:
            precision = 1 / (np.exp(2 * (log_scales - np.exp(-5 - factors[-1]))) + 1e-60)
        else:
            precision = np.exp(-2 * log_scales)
        precision += np.exp(-2 * parameters["log_slab"]).sum(axis=1, keepdims=True)
        return precision, {name: np.exp(parameters[f"log_{name}"][:, 0]) for name in self.problem.scale_names}


def _unstretched(log_scale: Floats) -> Floats:
    """The inverse of ``stretched_lp`` in ``stan/functions/scales.stan``."""
    stretch = special.wrightomega(-5 - log_scale)
    return np.where(stretch > 1, -5 - np.log(np.maximum(stretch, 1)), log_scale + stretch)


def _shortened(X: Floats) -> Floats:
    """Every round parses the data anew, which for a large matrix takes seconds. Ten digits parse twice as fast."""
    if X.size >= _LARGE:
        scale = 10 ** (_DIGITS - np.ceil(np.log10(np.maximum(X.max(axis=0), -X.min(axis=0)))))
        X *= scale
        X.round(out=X)
        X /= scale
    return X


def regression_code(problem: Problem, *, threaded: bool = False) -> str:
    plain = not problem.groups and (problem.weights == 1).all()
    fused = plain and problem.family.likelihood in _FUSED and problem.y.max() < 2**31  # Stan's largest integer
    return flatten(
        "regression.stan",
        f"priors/{problem.prior.folder}",
        f"families/{problem.family.likelihood}",
        f"groups/{'some' if problem.groups else 'none'}",
        f"predictors/{'per_class' if problem.family.predictors else 'single'}",
        f"rows/{'threaded' if threaded else 'serial'}",
        f"shards/{'fused' if fused else 'general'}",
    )


@dataclass(frozen=True)
class Regression(Program):
    """``stan/regression.stan``: any family, at the cost of two passes over the rows."""

    coordinates: Coordinates
    grain: int = 0  # rows that a thread sums at a time, or 0 for no threads

    @property
    def threaded(self) -> bool:
        return self.grain > 0

    @property
    def name(self) -> str:
        return "threaded" if self.threaded else "serial"

    def code(self) -> str:
        return regression_code(self.problem, threaded=self.threaded)

    def data(self) -> dict[str, Any]:
        problem, rows, sets = self.problem, self.problem.rows, self.problem.effect_sets
        Y, constants = problem.family.stan_columns(rows.y), problem.family.stan_constants(rows.y, rows.weights)
        K, k = problem.n_predictors, rows.U.shape[1]
        return {
            "n": len(Y),
            "K": K,
            "k": k,
            "p": rows.X.shape[1],
            "X": _shortened(np.hstack([rows.U, rows.X])),
            "eta_offset": rows.offset,
            "weight": rows.weights,
            "grain": self.grain or len(Y),
            "n_extra": len(self.pilot.theta) - K * k,
            "n_columns": Y.shape[1],
            "Y": Y,
            "constants_size": constants.shape,
            "constants": constants,
            "n_varying": rows.Z.shape[1],
            "Z": rows.Z if sets else [],
            "effect_of": rows.effect_of + 1,
            "first": [1, *(own.positions.stop + 1 for own in sets)],
            "before": [own.before for own in sets],
            "after": [own.after for own in sets],
            "intercept_location": problem.intercept_location,
            **self.coordinates.data(),
            **self._prior_data(),
        }

    def guesses(self) -> dict[str, Guess]:
        pilot, sets, spreads = self.pilot, self.problem.effect_sets, self.pilot.spreads
        pairs = [(c, j) for c, own in enumerate(sets) for j in range(c - own.before, c)]
        effects = [
            pilot.effects[own.positions] / (np.linalg.norm(pilot.effects[own.positions]) + 1e-100) for own in sets
        ]
        known = np.array([min(spreads.resolved[c], spreads.resolved[j]) for c, j in pairs])
        correlations = np.array([effects[c] @ effects[j] for c, j in pairs]) * known / (known + 5)
        return {
            "u": Guess(np.zeros_like(pilot.theta), 1.0),
            "z": Guess(np.zeros_like(pilot.beta), 1.0),
            **self._scale_guesses(),
            "effect_z": Guess(np.zeros_like(pilot.effects), 1.0),
            "log_sd": Guess(spreads.log_sd, spreads.uncertainty),
            "atanh_cor": Guess(np.arctanh(correlations), 1.4 / np.sqrt(known + 2.5)),
        }

    def coefficients(self, rng: np.random.Generator, parameters: dict[str, Floats]) -> Coefficients:
        (precision, scales), groups = self._scales(parameters), self.coordinates.groups
        beta = self.coordinates.beta(parameters["z"], precision)
        theta, sds, angles = (
            self.coordinates.theta(parameters["u"], beta),
            np.exp(parameters["log_sd"]),
            parameters["atanh_cor"],
        )
        effects = groups.effects(self.problem.effect_sets, parameters["effect_z"], sds, angles, theta, beta)
        theta += effects @ groups.theta_by_effect.T
        return Coefficients(theta, beta, precision, scales, effects, sds, np.tanh(angles))

    def gradient_cost(self) -> float:
        rows, K = self.problem.rows, self.problem.n_predictors
        n, p = rows.X.shape
        return 3 + K * (0.08 * p + 0.0004 * n * (p + rows.U.shape[1] + 20 * rows.Z.shape[1]))


@dataclass(frozen=True)
class Marginal(Program):
    """``stan/marginal.stan``: Gaussian only, with the coefficients integrated out and drawn afterwards."""

    @property
    def name(self) -> str:
        return "marginal"

    def code(self) -> str:
        return flatten("marginal.stan", f"priors/{self.problem.prior.folder}")

    def _centred(self) -> tuple[Floats, float]:
        """The response less its offset and its mean, and that mean."""
        rows = self.problem.rows
        y, ones = rows.y - rows.offset, rows.U[:, 0]
        mean = float(ones @ y / self.problem.observations)
        return y - mean * ones, mean

    def data(self) -> dict[str, Any]:
        F, X, (y, y_mean) = self.problem.rows.U[:, 1:], self.problem.rows.X, self._centred()
        sizes = {"n": len(y), "k": F.shape[1], "p": X.shape[1]}
        location = {"intercept_location": self.problem.intercept_location[0]}
        return sizes | {"F": F, "X": X, "y": y, "y_mean": y_mean} | location | self._prior_data()

    def guesses(self) -> dict[str, Guess]:
        intercept = Guess(np.array(self._centred()[1]), self.pilot.sigma / np.sqrt(self.problem.observations))
        return {"intercept": intercept} | self._scale_guesses()

    def coefficients(self, rng: np.random.Generator, parameters: dict[str, Floats]) -> Coefficients:
        precision, scales = self._scales(parameters)
        F, y = self.problem.rows.U[:, 1:], self._centred()[0]
        X = np.hstack([F, self.problem.rows.X])
        # Stan drew the intercept, so here it has no column.
        kernel = (Tall if X.shape[1] <= len(X) else Wide)(X, 0.0, y, np.ones(len(y)))
        sd, shrunk = np.full(X.shape[1] + 1, self.problem.base.free_scale), np.zeros(X.shape[1] + 1, bool)
        draws, shrunk[F.shape[1] : -1] = np.empty((len(precision), len(sd))), True
        for draw, sigma in enumerate(scales["sigma"]):
            sd[shrunk] = precision[draw] ** -0.5
            draws[draw] = kernel.given(sd, shrunk)(1.0, sigma).draw(rng)
        return Coefficients(
            np.hstack([parameters["intercept"], draws[:, : F.shape[1]]]), draws[:, shrunk], precision, scales
        )

    def gradient_cost(self) -> float:
        n, p = len(self.problem.rows.y), self.problem.X.shape[1]
        m = min(n, p)
        return 5 + 0.015 * m * p + 0.0001 * m**3 + (0.0003 * n**2 * p if p > n else 0)
