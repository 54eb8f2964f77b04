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

    name: ClassVar[str]  # also its folder under stan/families
    has_sigma: ClassVar[bool]  # if so, the response has units and is standardised

    @abstractmethod
    def encode(self, response: Response) -> tuple[Self, Floats]:
        """Check the response, and return it as numbers with the family that records how it was read."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def link(self, mean: float) -> float: ...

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
        return float(self.fisher_weight(np.array([self.link(float(y.mean()))]), 1.0)[0] ** -0.5)
