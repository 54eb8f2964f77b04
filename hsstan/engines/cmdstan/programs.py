"""The two regression programs: their data, their starting points, and how their output becomes coefficients."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.cmdstan.build import flatten
from hsstan.engines.coordinates import Coordinates
from hsstan.engines.gaussian import Tall, Wide
from hsstan.engines.pilot import Pilot
from hsstan.engines.problem import Coefficients, Problem
from hsstan.priors.tables import tabulate


@dataclass(frozen=True)
class Guess:
    """Roughly where a parameter's posterior lies. The mean has the parameter's shape."""

    mean: Floats
    sd: Floats | float


@dataclass(frozen=True)
class Program(ABC):
    problem: Problem
    pilot: Pilot

    @abstractmethod
    def code(self) -> str: ...

    @abstractmethod
    def data(self) -> dict[str, Any]: ...

    @abstractmethod
    def guesses(self) -> dict[str, Guess]:
        """One for each parameter, in the order that the program declares them."""

    @abstractmethod
    def coefficients(self, rng: np.random.Generator, parameters: dict[str, Floats]) -> Coefficients:
        """Each parameter has the axes (draw, element)."""

    @abstractmethod
    def gradient_cost(self) -> float:
        """About how many microseconds a gradient takes. A function of the shape alone, so that seeds reproduce."""

    def _prior_data(self) -> dict[str, Any]:
        problem = self.problem
        hyper = list(problem.prior.constants.values())
        return asdict(problem.base) | {
            "observations": problem.observations,
            "intercept_location": problem.intercept_location,
            "global_scale": problem.global_scale,
            "n_hyper": len(hyper),
            "hyper": hyper,
        }

    def _scale_guesses(self) -> dict[str, Guess]:
        problem, pilot, prior = self.problem, self.pilot, self.problem.prior
        escaped, factors = pilot.escaped.sum(), [tabulate(law) for law in prior.local_factors]
        medians = [float(factor.at_score(0)) for factor in factors]
        # The pilot's tau is the median prior sd, and where that is fixed so is the guess.
        log_tau = np.log(pilot.tau) - sum(medians)
        if not factors and len(pilot.beta):
            log_tau = -0.5 * np.log(pilot.precision).mean()
        log_median = (
            np.log(pilot.tau) if prior.global_law else np.log(problem.global_scale * pilot.sigma) + sum(medians)
        )
        local = [
            Guess(np.full(len(pilot.beta), m), 0.95 * factor.sd()) for m, factor in zip(medians, factors, strict=True)
        ]
        if local:
            # Doubtful effects start from their prior, so that each chain finds its own mode. Certain ones start
            # escaped: without them a chain on wide data can put all of y down to noise for hundreds of iterations.
            rise = np.clip(-0.5 * np.log(pilot.precision) - log_median, 0, factors[-1].quantiles[-1] - medians[-1])
            local[-1] = Guess(local[-1].mean + pilot.certain * rise, local[-1].sd * np.where(pilot.certain, 2 / 3, 1))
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
        factors = (parameters[name] for name in ("log_lambda", "log_spread") if parameters[name].size)
        precision = np.exp(-2 * sum(factors, log_tau + np.zeros_like(self.pilot.beta)))
        precision += np.exp(-2 * parameters["log_slab"]).sum(axis=1, keepdims=True)
        return precision, {name: np.exp(parameters[f"log_{name}"][:, 0]) for name in self.problem.scale_names}


def regression_code(problem: Problem) -> str:
    return flatten("regression.stan", f"priors/{problem.prior.name}", f"families/{problem.family.likelihood}")


@dataclass(frozen=True)
class Regression(Program):
    """``stan/regression.stan``: any family, at the cost of two passes over the rows."""

    coordinates: Coordinates

    def code(self) -> str:
        return regression_code(self.problem)

    def data(self) -> dict[str, Any]:
        rows = self.problem.rows
        sizes = {"n": len(rows.y), "k": rows.U.shape[1], "p": rows.X.shape[1], "n_stiff": len(self.coordinates.stiff)}
        arrays = {"U": rows.U, "X": rows.X, "y": rows.y, "eta_offset": rows.offset}
        return sizes | arrays | vars(self.coordinates) | self._prior_data()

    def guesses(self) -> dict[str, Guess]:
        u, z = np.zeros_like(self.pilot.theta), np.zeros_like(self.pilot.beta)
        return {"u": Guess(u, 1.0), "z": Guess(z, 1.0)} | self._scale_guesses()

    def coefficients(self, rng: np.random.Generator, parameters: dict[str, Floats]) -> Coefficients:
        precision, scales = self._scales(parameters)
        beta = self.coordinates.beta(parameters["z"], precision)
        return Coefficients(self.coordinates.theta(parameters["u"], beta), beta, precision, scales)

    def gradient_cost(self) -> float:
        n, p = self.problem.rows.X.shape
        return 3 + 0.08 * p + 0.0004 * n * (p + self.problem.rows.U.shape[1])


@dataclass(frozen=True)
class Marginal(Program):
    """``stan/marginal.stan``: Gaussian only, with the coefficients integrated out and drawn afterwards."""

    def code(self) -> str:
        return flatten("marginal.stan", f"priors/{self.problem.prior.name}")

    def _centred(self) -> tuple[Floats, float]:
        """The response less its offset and its mean, and that mean."""
        rows = self.problem.rows
        y, ones = rows.y - rows.offset, rows.U[:, 0]
        mean = float(ones @ y / self.problem.observations)
        return y - mean * ones, mean

    def data(self) -> dict[str, Any]:
        F, X, (y, y_mean) = self.problem.rows.U[:, 1:], self.problem.rows.X, self._centred()
        sizes = {"n": len(y), "k": F.shape[1], "p": X.shape[1]}
        return sizes | {"F": F, "X": X, "y": y, "y_mean": y_mean} | self._prior_data()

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
