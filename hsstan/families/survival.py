"""Proportional hazards for right-censored times, and its Weibull form."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.errors import InputError
from hsstan.families.base import Family, Parameters, Rescaled, Shaped, by_row, exponential
from hsstan.families.response import Response


class Survival(Family):
    """The cumulative hazard is ``exp(eta)`` times a baseline. ``y`` has the columns (time, event)."""

    extra_shifts_eta = True

    @property
    def linear_name(self) -> str:
        return "the log hazard"

    @abstractmethod
    def baseline(self, log_time: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        """The log of the baseline's cumulative hazard, and its slope in log time. The times are the last axis."""

    def encode(self, response: Response) -> tuple[Self, Floats]:
        if response.parts:
            time, event = response.pair(self.name, "Surv", "time, event")
        else:
            time, event = response.numbers(self.name), np.ones(len(response.values))
        remedy = "Correct or remove those rows. For an event on the first day, give a fraction of a day."
        response.refuse(time <= 0, time, "A survival time is above 0", remedy)
        remedy = "For another coding, write a comparison, as in Surv(time, status == 2)."
        response.refuse((event != 0) & (event != 1), event, "An event is 1 and a censored time 0", remedy, part=1)
        if not event.any():
            raise InputError(f"{response.parts[1]!r} has no event: all {len(event):,} rows are censored. {remedy}")
        if time[event == 1].min() == time.max():
            raise InputError(
                f"Every event in {response.name} is at the last time, {time.max():g}, so the hazard has no shape to "
                "estimate. Use family='bernoulli' for the event alone."
            )
        return self, np.column_stack([time, event])

    def location(self, y: Floats, offset: Floats, weights: Floats) -> float:
        """The log rate of events under a constant hazard."""
        exposure = self.baseline(np.log(y[:, 0]), self.parameters(self.guess_extra(y, weights)[0]))[0] + offset
        return float(np.log(weights @ y[:, 1]) - special.logsumexp(exposure, b=weights))

    def information(self, y: Floats, weights: Floats) -> float:
        return float(np.average(y[:, 1], weights=weights))

    def survival(self, times: Floats, eta: Floats, parameters: Parameters) -> Floats:
        """The probability of no event by each of ``times``, which become the last axis."""
        logs = self.baseline(np.log(np.where(times > 0, times, 1)), parameters)[0]
        return np.exp(-exponential(eta[..., None] + logs[..., None, :]) * (times > 0))

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        log_time = np.log(y[:, 0])
        logs, slope = self.baseline(log_time, parameters)
        return y[:, 1] * (eta + logs + np.log(slope) - log_time) - exponential(eta + logs)

    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        cumulative = exponential(eta + self.baseline(np.log(y[:, 0]), parameters)[0])
        return y[:, 1] - cumulative, cumulative


@dataclass(frozen=True)
class Weibull(Survival, Shaped):
    """The cumulative hazard is ``time^shape exp(eta)``, so that an effect is a log hazard ratio."""

    name = "weibull"

    def describe(self) -> str:
        return "weibull (proportional hazards)"

    def rescale(self, y: Floats, offset: Floats, weights: Floats) -> Rescaled:
        scale = float(np.exp(np.average(np.log(y[:, 0]), weights=weights)))
        return Rescaled(y / [scale, 1], offset, 0.0, scale)

    def restore(self, draws: dict[str, Floats], scale: float) -> dict[str, Floats]:
        return draws | {"intercept": draws["intercept"] - draws["shape"] * np.log(scale)}

    def baseline(self, log_time: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        return by_row(parameters, "shape") * log_time, by_row(parameters, "shape")

    def mean(self, eta: Floats, parameters: Parameters) -> Floats:
        shape = by_row(parameters, "shape")
        return exponential(special.gammaln(1 + 1 / shape) - eta / shape)

    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats:
        return exponential(-rng.gumbel(eta) / by_row(parameters, "shape"))

    def guess_extra(self, y: Floats, weights: Floats) -> tuple[Floats, float]:
        return np.zeros(1), 2.0

    def stan_columns(self, y: Floats) -> Floats:
        return np.column_stack([np.log(y[:, 0]), y[:, 1]])
