"""Multinomial logistic regression for classes with no order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.errors import quoted
from hsstan.families.base import Family, Parameters
from hsstan.families.response import Response
from hsstan.labels import label_of


@dataclass(frozen=True, kw_only=True)
class Categorical(Family):
    """``P(y = class)`` is proportional to ``exp(eta_class)``. No class is a baseline, so all are shrunk alike."""

    name = "categorical"
    has_classes = True

    classes: Sequence[str] = ()  # the order of the results; by default the response's own

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", tuple(map(label_of, self.classes)))

    @property
    def linear_name(self) -> str:
        return "the log odds of a class"

    @property
    def predictors(self) -> tuple[str, ...]:
        return tuple(self.classes)

    def encode(self, response: Response) -> tuple[Self, Floats]:
        classes, codes = response.few_classes(self.name)
        ordered = [name for name in dict.fromkeys([*self.classes, *classes]) if name in classes]
        return replace(self, classes=ordered), np.array([ordered.index(name) for name in classes], float)[codes]

    def describe(self) -> str:
        return f"categorical, classes {quoted(self.classes)}"

    def location(self, y: Floats, offset: Floats, weights: Floats) -> Floats:
        totals = weights @ self.stan_columns(y)
        logs = np.log(np.where(totals, totals, 0.5))  # a fold may lack a class
        return logs - logs.mean()

    def information(self, y: Floats, weights: Floats) -> float:
        shares = weights @ self.stan_columns(y) / weights.sum()
        return float((shares * (1 - shares)).mean())

    def mean(self, eta: Floats, parameters: Parameters) -> Floats:
        return special.softmax(eta, axis=-1)

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        return special.log_softmax(eta, axis=-1)[..., np.arange(len(y)), y.astype(int)]

    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats:
        return rng.gumbel(eta).argmax(axis=-1).astype(float)

    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        shares = self.mean(eta, parameters)
        return self.stan_columns(y) - shares, shares * (1 - shares)

    def linearise(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        shares = self.mean(eta, parameters) + 1e-8
        shares /= shares.sum(axis=1, keepdims=True)
        root = np.sqrt(shares)
        return root[:, :, None] * (np.eye(len(self.classes)) - shares[:, None]), (self.stan_columns(y) - shares) / root

    def stan_columns(self, y: Floats) -> Floats:
        return np.eye(len(self.classes))[y.astype(int)]
