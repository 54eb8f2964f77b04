"""The loss of a support vector machine, as a likelihood (Polson and Scott 2011)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.families.base import Parameters
from hsstan.families.bernoulli import Bernoulli


@dataclass(frozen=True, kw_only=True)
class Hinge(Bernoulli):
    """Sampling takes ``exp(-2 max(1 - eta, 0))`` for an event, and its mirror image otherwise.

    Those do not add up to 1, so predictions divide by their sum.
    """

    @property
    def likelihood(self) -> str:
        return "hinge"

    def describe(self) -> str:
        return f"hinge loss, event {self.event!r}"

    def mean(self, eta: Floats, parameters: Parameters) -> Floats:
        return special.expit(_log_odds(eta))

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        return special.log_expit((2 * y - 1) * _log_odds(eta))


def _log_odds(eta: Floats) -> Floats:
    return 2 * (np.maximum(1 + eta, 0) - np.maximum(1 - eta, 0))
