"""What every response family provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from hsstan.arrays import Floats


@dataclass(frozen=True)
class Response:
    """The response as the table has it: numbers, or else each row's position in ``levels``."""

    name: str
    values: Floats
    levels: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Family(ABC):
    """A likelihood in terms of the linear predictor ``eta``. Arguments broadcast against each other."""

    name: ClassVar[str]
    has_sigma: ClassVar[bool]  # if so, the response has units and is standardised

    @property
    def likelihood(self) -> str:
        """What engines know it by, and its folder under ``stan/families``."""
        return self.name

    @property
    def linear_name(self) -> str | None:
        """What ``eta`` is called, unless it is in the response's own units."""
        return None

    @abstractmethod
    def encode(self, response: Response) -> tuple[Self, Floats]:
        """Check the response, and return it as numbers with the family that records how it was read."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def linear(self, mean: float) -> float:
        """The link function: the ``eta`` that gives this mean."""

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def fisher_weight(self, eta: Floats, sigma: float) -> Floats:
        """The information that one row has about its ``eta``."""

    @abstractmethod
    def score(self, y: Floats, eta: Floats, sigma: float) -> Floats:
        """The derivative of the log likelihood with respect to ``eta``."""

    @abstractmethod
    def log_likelihood(self, y: Floats, eta: Floats, sigma: Floats | float) -> Floats: ...

    @abstractmethod
    def draw(self, rng: np.random.Generator, eta: Floats, sigma: Floats | float) -> Floats: ...

    def pseudo_sd(self, y: Floats) -> float:
        """The noise sd, in units of sigma, of the Gaussian that approximates one row at the mean of y."""
        return float(self.fisher_weight(np.array([self.linear(float(y.mean()))]), 1.0)[0] ** -0.5)
