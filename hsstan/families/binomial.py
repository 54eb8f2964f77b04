"""Logistic regression for successes out of a total."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.errors import InputError
from hsstan.families.base import Family, Parameters
from hsstan.families.response import Response


@dataclass(frozen=True)
class Binomial(Family):
    """``Trials(successes, total)``, with ``successes ~ binomial(total, logistic(eta))``.

    Its mean is the probability of one success. Its draws need each row's ``total`` among the parameters.
    """

    name = "binomial"

    @property
    def linear_name(self) -> str:
        return "the log odds"

    def encode(self, response: Response) -> tuple[Self, Floats]:
        successes, total = response.pair(self.name, "Trials", "successes, total")
        response.require_counts(successes, "Correct those rows. Give counts, not proportions.")
        response.require_counts(total, "Correct those rows.", part=1)
        rule = f"Successes cannot pass the total {response.parts[1]!r}"
        response.refuse(successes > total, successes, rule, "The second column is the total, not the failures.")
        if successes.sum() in (0, total.sum()):
            raise InputError(
                f"The response {response.name} does not vary: {'every' if successes.any() else 'no'} trial is a "
                "success. Check the columns, and any filter on the rows."
            )
        return self, response.values

    @staticmethod
    def shares(y: Floats) -> Floats:
        """Of successes. A row with no trials has 0."""
        return y[:, 0] / np.maximum(y[:, 1], 1)

    def location(self, y: Floats, offset: Floats, weights: Floats) -> float:
        successes, total = weights @ y
        return float(special.logit(successes / total))

    def information(self, y: Floats, weights: Floats) -> float:
        successes, total = weights @ y / weights.sum()
        return float(successes * (1 - successes / total))

    def mean(self, eta: Floats, parameters: Parameters) -> Floats:
        return special.expit(eta)

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        successes, failures = y[:, 0], y[:, 1] - y[:, 0]
        ways = -special.betaln(successes + 1, failures + 1) - np.log1p(y[:, 1])
        return ways + successes * special.log_expit(eta) + failures * special.log_expit(-eta)

    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats:
        return rng.binomial(parameters["total"].astype(int), special.expit(eta)).astype(float)

    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        expected = y[:, 1] * special.expit(eta)
        return y[:, 0] - expected, expected * special.expit(-eta)

    def stan_columns(self, y: Floats) -> Floats:
        successes, failures = y[:, 0], y[:, 1] - y[:, 0]
        return np.column_stack([np.minimum(successes, failures), y[:, 1], np.where(successes < failures, 1, -1)])
