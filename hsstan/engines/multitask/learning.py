"""Climb the evidence, a step after each iteration of EP: first in the noise and tau, and then in the correlation."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.multitask.propagation import Propagation
from hsstan.engines.multitask.sharing import Correlation
from hsstan.engines.multitask.task import LEAST_SIGMA, Cavities
from hsstan.progress import Advance

MOST_STEPS = 400
_SETTLING, _PATIENCE = 4, 25
_NEAR = 0.5  # in sds
_FOLDS, _TRIAL_STEPS, _DECISIVE = 4, 15, 10.0
_RATE, _PENALTY = 0.7, 1e-3


class NoiseLaw(NamedTuple):
    """The centre and the squared scale of log sigma over the tasks."""

    mean: float
    variance: float


def learn_scales(
    ep: Propagation, advance: Advance, *, sigma: bool, tau: bool, known: NoiseLaw | None = None
) -> tuple[bool, NoiseLaw | None]:
    """Whether the evidence levelled off, and the law of the noise. Earlier tasks give a ``known`` one."""
    climb, law, waited = _Climb(), known, np.zeros(len(ep.tasks))
    for _ in range(MOST_STEPS * (sigma or tau)):
        step = ep.step()
        advance(1)
        # Far from its fixed point, a task's slopes mislead.
        ready = step.mismatch < _NEAR
        waited = np.where(step.mismatch < _NEAR / 2, np.maximum(waited - 1, 0), waited + 1)
        ep.steady(np.flatnonzero(waited > _PATIENCE))
        waited[waited > _PATIENCE] = 0
        if sigma:
            target, law = _noise(step.cavities, step.excess, known)
            ep.sigma = ep.sigma * (target / ep.sigma) ** (ep.damping[:, 0] * ready)
        if tau and ready.mean() > 0.5:
            ep.tau = _next_tau(ep, step.tilted.by_tau)
        if climb.has_levelled(ep, step.log_evidence, window=8) and ready.mean() > 0.5:
            return True, law
    return not (sigma or tau), law


def learn_correlation(ep: Propagation, advance: Advance, *, sigma: bool, tau: bool, steps: int = MOST_STEPS) -> bool:
    """Whether the evidence levelled off. The noise may not fall: so many parameters could explain all of it away."""
    assert isinstance(ep.sharing, Correlation)
    climb, ascent, least = _Climb(), _Ascent(), ep.sigma
    for number in range(steps):
        step = ep.step()
        if number >= _SETTLING:
            ep.sharing.P += ascent.step(step.tilted.by_P - _PENALTY * ep.sharing.P)
            if sigma:
                ep.sigma = np.maximum(np.sqrt(ep.sigma * _noise(step.cavities, step.excess, None)[0]), least)
            if tau:
                ep.tau = _next_tau(ep, step.tilted.by_tau)
        advance(1)
        if climb.has_levelled(ep, step.log_evidence, window=20):
            return True
    return False


def starting_point(features: int, rank: int, rng: np.random.Generator) -> Floats:
    """At P = 0 the gradient is zero."""
    return rng.normal(0, 0.4 / math.sqrt(rank), (features, rank))


def carries_over(ep: Propagation, P: Floats, rng: np.random.Generator, advance: Advance) -> bool:
    """Whether a correlation that some tasks teach raises the evidence of the others, over the folds.

    Its own tasks always gain, even if they have nothing in common. Their errors then grow by about a fifth.
    """
    order, gain = rng.permutation(len(ep.tasks)), 0.0
    for held in np.array_split(order, min(len(order), _FOLDS)):
        taught = ep.branch(np.setdiff1d(order, held), learned := P.copy())
        learn_correlation(taught, advance, sigma=False, tau=False, steps=_TRIAL_STEPS)
        for sign, tested in ((1, ep.branch(held, learned)), (-1, ep.branch(held, P[:, :0]))):
            for _ in range(_TRIAL_STEPS):
                step = tested.step()
            gain += sign * step.log_evidence
        if gain > _DECISIVE:
            break
    return gain > 1


@dataclass
class _Climb:
    history: list[Floats] = field(default_factory=list)

    def has_levelled(self, ep: Propagation, log_evidence: float, window: int) -> bool:
        """Means over two windows are compared, since a task that cycles makes the evidence waver."""
        self.history.append(np.append(log_evidence / len(ep.tasks), np.log([ep.tau, *ep.sigma])))
        if len(self.history) < 3 * window:
            return False
        change = np.mean(self.history[-window:], axis=0) - np.mean(self.history[-2 * window : -window], axis=0)
        return bool(change[0] < 0.005 * window and np.abs(change[1:]).max() < 0.0025 * window)


def _noise(cavities: Cavities, excess: Floats, law: NoiseLaw | None) -> tuple[Floats, NoiseLaw]:
    """MacKay's update for each task, under a flat prior on sigma, drawn towards the other tasks'.

    The variance that floored sites leave out counts too. Without it, wide data drive sigma to zero.
    """
    rows = np.maximum(cavities.spare_rows - 1 - np.vecdot(excess, cavities.cost), cavities.spare_rows / 2)
    own, variance = np.log(np.clip(cavities.residual_squares / rows, LEAST_SIGMA**2, 1)) / 2, 1 / (2 * rows)
    if law is None:
        between = max(own.var(ddof=1) - float(np.median(variance)), 0.0) if len(own) > 1 else 0
        between += 1 / len(own)  # a few tasks cannot show that their noise is alike
        law = NoiseLaw(float(np.average(own, weights=1 / (variance + between))), float(between))
    # The law is a Student-t(2), so that a task that is unlike the rest keeps its own noise.
    spread = (2 * law.variance + (own - law.mean) ** 2) / 3
    return np.exp(own + (law.mean - own) * variance / (variance + spread)), law


def _next_tau(ep: Propagation, slopes: Floats) -> float:
    """Its prior is half-Cauchy(1). Firm sites understate the spread that tau implies, and would let it run away."""
    if ep.strained.mean() > 0.5:
        return ep.tau
    slope = slopes.sum() + (1 - ep.tau**2) / (1 + ep.tau**2)
    return ep.tau * math.exp(0.8 * ep.damping[:, 0].mean() * slope / (1 + np.abs(slopes).sum()))


@dataclass
class _Ascent:
    """Adam, with one rate for each feature, so that no direction among the factors is special."""

    count: int = 0
    mean: Floats = field(default_factory=lambda: np.zeros(1))
    square: Floats = field(default_factory=lambda: np.zeros(1))

    def step(self, gradient: Floats) -> Floats:
        self.count += 1
        self.mean = 0.8 * self.mean + 0.2 * gradient
        self.square = 0.95 * self.square + 0.05 * np.vecdot(gradient, gradient)[:, None]
        size = np.sqrt(self.square / (1 - 0.95**self.count)) + 1e-12
        return _RATE * self.mean / (1 - 0.8**self.count) / size
