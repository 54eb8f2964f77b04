"""A sampler whose behaviour is known, and that counts its work."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import signal

from hsstan.engines.plan import Plan
from hsstan.engines.rounds import sample
from hsstan.engines.sampler import Sampler
from hsstan.engines.segment import Draws
from hsstan.engines.venue import Venue


@dataclass(frozen=True)
class State:
    position: float
    mean: float  # the chain's own
    step: float


class Killed(BaseException):
    pass


@dataclass(eq=False)
class Autoregression(Sampler):
    """Steps above ``safe_step`` diverge once in 100. ``work`` lists the calls, and the one past ``life`` dies."""

    rho: float = 0.0
    apart: float = 0.0
    safe_step: float = 1.0
    slow: bool = False
    width: int = 1
    name: str = "toy"
    life: float = np.inf
    work: list = field(default_factory=list)
    state_type, warmup_iterations, windows, batch = State, 3, 3, 300

    def _count(self, call):
        if len(self.work) >= self.life:
            raise Killed
        self.work.append(call)

    def start(self, rng):
        return State(0.0, self.apart * rng.normal(), 1.0)

    def adapt(self, state, window, rng, advance):
        self._count(0)
        return replace(state, position=state.position + rng.normal()), window + 1

    def advance(self, state, iterations, rng, advance):
        self._count(iterations)
        x, _ = signal.lfilter([1], [1, -self.rho], rng.normal(size=iterations), zi=[self.rho * state.position])
        diverging = (np.arange(iterations) % 100 == 1) * (state.step > self.safe_step)
        stats = {"energy": x, "diverging": diverging, "reached_max_treedepth": 0 * x, "step_size": state.step + 0 * x}
        beta = state.mean + np.outer(x, np.arange(1, self.width + 1))
        return replace(state, position=x[-1]), Draws({"beta": beta, "intercept": rng.normal(size=iterations)}, stats)

    def with_smaller_step(self, state):
        return replace(state, step=state.step / 2)

    def is_slow(self, states):
        return self.slow


class LosesOne(ThreadPoolExecutor):
    """Its first task is lost with its worker."""

    lost = None

    def submit(self, *task):
        if self.lost:
            return super().submit(*task)
        self.lost = Future()
        self.lost.set_exception(ConnectionError("worker died"))
        return self.lost


def run(*samplers, venue=None, **options):
    plan = Plan(**{"chains": 4, "draws": None, "min_ess": 400, "seed": 1, "cores": 2} | options)
    return sample([lambda one=one: one for one in samplers], ["x"] * samplers[0].width, plan, venue or Venue())
