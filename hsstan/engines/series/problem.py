"""A standardised state-space model, as plain arrays and numbers."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats, Ints

LARGEST_LOG_VARIANCE = 15.0  # a larger step is no different to standardised data, and would swamp the filter's digits
NOISE_FLOOR = 1e-3  # sigma's prior vanishes below this, so that a series with no noise still has a posterior
VOLATILITY_BETA = (20.0, 1.5)
GLOBAL_GAMMA = 1e-3


def variances_of(log_variances: Floats) -> Floats:
    return np.exp(log_variances.clip(max=LARGEST_LOG_VARIANCE))


class Space(NamedTuple):
    """``y_i ~ normal(X_i state_t, noise_t)`` for the rows from ``starts[t]`` to ``starts[t + 1]``.

    To reach time t the state is multiplied by ``keep``. It then takes a step along each row of ``loadings``, whose
    variance is multiplied by ``gaps[t]``. With ``drift``, its first entry then moves by the gap times its second.
    """

    X: Floats
    y: Floats
    starts: Ints
    gaps: Floats
    loadings: Floats
    keep: float
    drift: bool


class Hierarchy(NamedTuple):
    """The prior of ``theta``, which holds the pieces of ``Series.pieces`` in turn.

    There is a process of log variances for each of the p loadings, and a last one for the noise.
    """

    p: int
    shrunk: Ints  # the entries of the first state whose variance is unknown
    variances: Floats  # of the first state, where they are known
    nested: bool  # whether the processes' levels hang from a shared scale
    gamma: bool  # the double gamma, in which each process is constant
    persistent: bool
    volatile: bool
    constants: Floats  # the two of the prior
    log_units: Floats  # of the shared variances of the steps and of the first state, over the noise's
    sigma_scale: float


@dataclass(frozen=True)
class Series:
    space: Space
    hierarchy: Hierarchy

    @property
    def n_times(self) -> int:
        return len(self.space.gaps)

    @property
    def cells(self) -> int:
        """The numbers in one draw of the states and the log variances."""
        return self.n_times * (self.space.X.shape[1] + self.hierarchy.p + 1)

    @cached_property
    def pieces(self) -> dict[str, slice]:
        """Variances are logged, and an AR coefficient phi is the logit of (phi + 1) / 2."""
        own, q = self.hierarchy, len(self.hierarchy.shrunk)
        shared = int(own.nested) + (q > 0)
        sizes = {
            "level": own.p,
            "noise": 1,
            "initial": q,
            "shared": shared,
            "shape": shared * own.gamma,
            "inner": own.p * own.gamma,  # the variance of a random walk's signed sd
            "persistence": own.p * own.persistent,
            "volatility": 2 * own.volatile,  # its persistence, and the log sd of its innovations
        }
        ends = itertools.accumulate(sizes.values())
        return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}

    def processes(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """For many draws: the level, the persistence and the innovations' scale of each process."""
        own, at = self.hierarchy, self.pieces
        phi, sd = np.zeros((2, len(theta), own.p + 1))
        sd[:, :-1] = not own.gamma
        if own.persistent:
            phi[:, :-1] = np.tanh(theta[:, at["persistence"]] / 2)
        if own.volatile:
            phi[:, -1], sd[:, -1] = np.tanh(theta[:, -2] / 2), np.exp(theta[:, -1])
        return theta[:, : own.p + 1], phi, sd

    def transition(self, gap: float) -> Floats:
        """The drift of the state over a gap."""
        m = self.space.X.shape[1]
        return np.eye(m) + self.space.drift * gap * np.eye(m, k=1)

    def next_log_variances(self, rng: np.random.Generator, theta: Floats, h: Floats) -> Floats:
        """One step of the prior, for many draws."""
        level, phi, sd = self.processes(theta)
        fisher_z = np.log(rng.standard_cauchy((len(h), self.hierarchy.p)) ** 2)
        return level + phi * (h - level) + sd * np.column_stack([fisher_z, rng.standard_normal(len(h))])

    @cached_property
    def guess(self) -> tuple[Floats, Floats]:
        """Roughly the mean and the sd of theta."""
        own, space = self.hierarchy, self.space
        residuals = space.y - space.X @ np.linalg.lstsq(space.X, space.y)[0]
        noise = np.log(max(np.mean(np.diff(residuals) ** 2) / 2, NOISE_FLOOR**2))
        level = noise + own.log_units[0] * (1 + space.drift)
        guesses = {
            "level": (level, 2.0),
            "noise": (noise, 0.5 if own.volatile else (4 / len(space.y)) ** 0.5),
            "initial": (-2.0, 2.0),
            "shared": (np.array([level] * own.nested + [-2.0] * bool(len(own.shrunk))), 1.5),
            "shape": (np.log(own.constants[0] / own.constants[1]), 0.4),
            "inner": (level, 2.0),
            "persistence": (np.log(own.constants[0] / own.constants[1]), 0.5),
            "volatility": (np.array([2.8, -1.5]), 0.5),
        }
        mean, sd = np.empty((2, self.pieces["volatility"].stop))
        for name, part in self.pieces.items():
            if part.stop > part.start:
                mean[part], sd[part] = guesses[name]
        return mean, sd


class Trace(NamedTuple):
    """Draws, which are the first axis."""

    theta: Floats
    log_variances: Floats  # (draw, process, time)
    states: Floats  # (draw, time, entry)
