"""The two regression programs: their data, their starting points, and how their output becomes coefficients."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.cmdstan.build import flatten
from hsstan.engines.coordinates import Coordinates
from hsstan.engines.gaussian import draw_coefficients
from hsstan.engines.pilot import Pilot
from hsstan.engines.problem import Coefficients, Problem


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
        hyper = list(problem.prior.slab or ())
        return asdict(problem.base) | {
            "observations": problem.observations,
            "intercept_location": problem.intercept_location,
            "global_scale": problem.global_scale,
            "n_hyper": len(hyper),
            "hyper": hyper,
        }

    def _scale_guesses(self) -> dict[str, Guess]:
        problem, pilot = self.problem, self.pilot
        escaped = pilot.escaped.sum()
        # Doubtful effects start from their prior, so that each chain finds its own mode. Certain ones start
        # escaped: without them a chain on wide data can put all of y down to noise for hundreds of iterations.
        log_lambda = pilot.certain * np.maximum(-0.5 * np.log(pilot.precision) - np.log(pilot.tau), 0)
        noise_dof = max(problem.observations - escaped, 2)
        return {
            "log_lambda": Guess(log_lambda, np.where(pilot.certain, 1.0, 1.5)),
            "log_tau": Guess(np.log(np.array(pilot.tau)), 1.45 / np.sqrt(escaped + 2.5)),
            "log_slab": Guess(np.log([pilot.slab] * bool(problem.prior.slab)), 0.35),
            "log_sigma": Guess(np.log([pilot.sigma] * problem.family.has_sigma), (2 * noise_dof) ** -0.5),
        }

    @staticmethod
    def _scales(parameters: dict[str, Floats]) -> tuple[Floats, dict[str, Floats]]:
        """The shrunk coefficients' prior precisions, and the scales that this model has."""
        precision = np.exp(-2 * (parameters["log_lambda"] + parameters["log_tau"]))
        precision += np.exp(-2 * parameters["log_slab"]).sum(axis=1, keepdims=True)
        names = ("tau", "slab", "sigma") if precision.size else ("sigma",)
        logs = {name: parameters[f"log_{name}"] for name in names}
        return precision, {name: np.exp(draws[:, 0]) for name, draws in logs.items() if draws.size}


@dataclass(frozen=True)
class Regression(Program):
    """``stan/regression.stan``: any family, at the cost of two passes over the rows."""

    coordinates: Coordinates

    def code(self) -> str:
        return flatten("regression.stan", f"priors/{self.problem.prior.name}", f"families/{self.problem.family.name}")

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
        F = self.problem.rows.U[:, 1:]
        free_precision = np.full((len(precision), F.shape[1]), self.problem.base.free_scale**-2.0)
        columns, precisions = np.hstack([F, self.problem.rows.X]), np.hstack([free_precision, precision])
        free, beta = np.hsplit(
            draw_coefficients(rng, columns, self._centred()[0], precisions, scales["sigma"]), [F.shape[1]]
        )
        return Coefficients(np.hstack([parameters["intercept"], free]), beta, precision, scales)

    def gradient_cost(self) -> float:
        n, p = len(self.problem.rows.y), self.problem.X.shape[1]
        m = min(n, p)
        return 5 + 0.015 * m * p + 0.0001 * m**3 + (0.0003 * n**2 * p if p > n else 0)
