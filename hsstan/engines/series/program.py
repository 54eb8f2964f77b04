"""``stan/series.stan``: its data and starting points, and the states that go with its draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import signal

from hsstan.arrays import Floats
from hsstan.engines.cmdstan.build import LOOPS, flatten
from hsstan.engines.cmdstan.executable import Guess
from hsstan.engines.series.problem import Series, Trace, variances_of
from hsstan.engines.series.sweep import fill_states


@dataclass(frozen=True)
class Kalman:
    series: Series
    name, flags = "kalman", LOOPS

    def code(self) -> str:
        space, own = self.series.space, self.series.hierarchy
        scalar = space.X.shape[1] == 1 and not len(own.shrunk)
        filter_ = "slope" if space.drift else "level" if scalar else "regression"
        prior = "double_gamma" if own.gamma else "horseshoe"
        return flatten("series.stan", f"series/priors/{prior}", f"series/filters/{filter_}")

    def data(self) -> dict[str, Any]:
        space, own, guesses = self.series.space, self.series.hierarchy, self.guesses()
        sizes = {f"n_{name}": guess.mean.size for name, guess in guesses.items()}
        return sizes | {
            "n": len(space.y),
            "T": self.series.n_times,
            "m": space.X.shape[1],
            **{name: value for name, value in space._asdict().items() if name != "drift"},
            "shrunk": own.shrunk + 1,
            "variances": own.variances,
            "constants": own.constants,
            "log_units": own.log_units,
            "sigma_scale": own.sigma_scale,
        }

    def guesses(self) -> dict[str, Guess]:
        (mean, sd), own, T = self.series.guess, self.series.hierarchy, self.series.n_times
        return {name: Guess(mean[part], sd[part]) for name, part in self.series.pieces.items()} | {
            "eta": Guess(np.zeros(own.p * T * (not own.gamma)), 2.9),
            "epsilon": Guess(np.zeros(T * own.volatile), 0.9),
        }

    def gradient_cost(self) -> float:
        return 5 + self.series.n_times * (0.1 + 0.08 * self.series.space.X.shape[1] ** 2)

    def coefficients(self, rng: np.random.Generator, parameters: dict[str, Floats]) -> Trace:
        own, T = self.series.hierarchy, self.series.n_times
        theta = np.hstack([parameters[name] for name in self.series.pieces])
        (level, phi, sd), H = self.series.processes(theta), np.zeros((len(theta), own.p + 1, T))
        if not own.gamma:
            H[:, :-1] = parameters["eta"].reshape(len(theta), own.p, T)
        if own.volatile:
            H[:, -1] = sd[:, -1:] * parameters["epsilon"]
            H[:, -1, 0] /= np.sqrt(1 - phi[:, -1] ** 2)
        for at in zip(*np.nonzero(phi), strict=True):
            H[at] = signal.lfilter([1.0], [1.0, -phi[at]], H[at])
        H += level[..., None]
        trace = Trace(theta, H, np.empty((len(theta), T, self.series.space.X.shape[1])))
        fill_states(rng, self.series.space, own, variances_of(H), trace)
        return trace
