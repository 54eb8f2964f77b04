"""What every response family provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hsstan.arrays import Floats
from hsstan.families.response import Response

FAMILIES: dict[str, type["Family"]] = {}
_SMALLEST_WEIGHT = 4e-4  # of the mean weight; it keeps the working response of a far-out row finite

# A family's own parameters by name. Their leading axes are those that eta has before its rows.
Parameters = Mapping[str, Any]


class Rescaled(NamedTuple):
    """A response without its units, and what was subtracted from it and then divided out."""

    y: Floats
    offset: Floats
    centre: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class Family(ABC):
    """A likelihood in terms of the linear predictor ``eta``, which has the axes (..., row).

    ``extra`` is the family's parameters other than sigma, unconstrained, as its Stan file takes them.
    """

    name: ClassVar[str]
    has_sigma: ClassVar[bool] = False  # if so, the response has units and is standardised
    has_intercept: ClassVar[bool] = True  # in the results
    has_classes: ClassVar[bool] = False  # if so, y holds their positions
    extra_shifts_eta: ClassVar[bool] = False  # or else the two are orthogonal, in Fisher's sense

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    @property
    def likelihood(self) -> str:
        """What engines know it by, and its folder under ``stan/families``."""
        return self.name

    @property
    def linear_name(self) -> str | None:
        """What ``eta`` is called, unless it is in the response's own units."""
        return None

    @property
    def gives_ratios(self) -> bool:
        """Whether the exponential of an effect is a ratio."""
        return not self.has_sigma

    @property
    def predictors(self) -> tuple[str, ...]:
        """Where each class has a linear predictor of its own, the classes. They are then the last axis of ``eta``."""
        return ()

    @property
    def n_predictors(self) -> int:
        return max(len(self.predictors), 1)

    @property
    def axes(self) -> dict[str, tuple[str, Sequence[str]]]:
        """The name and the labels of the axis of each parameter that is a vector."""
        return {}

    @abstractmethod
    def encode(self, response: Response) -> tuple[Self, Floats]:
        """Check the response, and return it as numbers with the family that records how it was read."""

    def name_coefficients(self, terms: Sequence[str]) -> list[str]:
        """One text for each coefficient of these terms."""
        return [f"{term} [{name}]" for term in terms for name in self.predictors] or list(terms)

    def describe(self) -> str:
        return self.name

    def describe_priors(self) -> list[str]:
        """Those of ``extra``."""
        return []

    def rescale(self, y: Floats, offset: Floats, weights: Floats) -> Rescaled:
        return Rescaled(y, offset)

    def restore(self, draws: dict[str, Floats], scale: float) -> dict[str, Floats]:
        """The intercept and the family's parameters as results give them, after ``rescale``."""
        return draws

    @abstractmethod
    def location(self, y: Floats, offset: Floats, weights: Floats) -> Floats | float:
        """The centre of the intercept's prior."""

    @abstractmethod
    def information(self, y: Floats, weights: Floats) -> float:
        """What a typical row says about ``eta`` before any predictor is used, where sigma is 1."""

    @abstractmethod
    def mean(self, eta: Floats, parameters: Parameters) -> Floats: ...

    @abstractmethod
    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats: ...

    @abstractmethod
    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats: ...

    @abstractmethod
    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        """For one draw: the slope of each row's log likelihood in ``eta``, and its information, never below 0."""

    def linearise(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        """For each row, R and r such that a step in ``eta`` has the log likelihood ``-|r - R step|^2 / 2``."""
        score, weight = self.derivatives(y, eta, parameters)
        root = np.sqrt(np.maximum(weight, _SMALLEST_WEIGHT * weight.mean() + 1e-12))
        return root[:, None, None], (score / root)[:, None]

    def guess_extra(self, y: Floats, weights: Floats) -> tuple[Floats, float]:
        """The means and the sd of a normal that stands in for their prior in the pilot fit."""
        return np.empty(0), 1.0

    def parameters(self, extra: Floats) -> dict[str, Floats]:
        return {}

    def draw_extra(self, rng: np.random.Generator, draws: int) -> Floats:
        """From the prior."""
        return np.empty((draws, 0))

    def draw_prior(self, rng: np.random.Generator, draws: int, location: Floats, scale: float) -> tuple[Floats, Floats]:
        """The intercepts and ``extra``."""
        return location + scale * rng.standard_t(3, (draws, len(location))), self.draw_extra(rng, draws)

    def stan_columns(self, y: Floats) -> Floats:
        """The Stan file's ``Y``."""
        return y[:, None]

    def stan_constants(self, y: Floats, weights: Floats) -> Floats:
        return np.empty((0, 0))


class Shaped(Family):
    """A family with ``shape ~ inv_gamma(0.4, 0.3)``, which allows any value above about 0.05."""

    def describe_priors(self) -> list[str]:
        return ["shape inv_gamma(0.4, 0.3)"]

    def parameters(self, extra: Floats) -> dict[str, Floats]:
        return {"shape": np.exp(extra[..., 0])}

    def draw_extra(self, rng: np.random.Generator, draws: int) -> Floats:
        return np.log(0.3 / rng.gamma(0.4, size=(draws, 1)))


def by_row(parameters: Parameters, name: str) -> Floats:
    """A scalar parameter, ready to broadcast over rows."""
    return np.asarray(parameters[name], float)[..., None]


def moments(y: Floats, weights: Floats) -> tuple[float, float]:
    """The mean and the variance, as if each row were repeated by its weight."""
    mean = float(np.average(y, weights=weights))
    return mean, float(weights @ (y - mean) ** 2 / (weights.sum() - 1))


def exponential(eta: Floats) -> Floats:
    """Bounded, since draws from a heavy-tailed prior can pass any float."""
    return np.exp(eta.clip(-600, 600))
