"""What all shrinkage priors share, and the priors on everything that is not shrunk."""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from hsstan.arrays import Floats, blocks
from hsstan.errors import InputError, check_between, check_count, check_positive
from hsstan.machine import require_memory
from hsstan.priors.laws import Law, Product
from hsstan.priors.tables import tabulate

PRIORS: dict[str, type["Prior"]] = {}
_SHAPES = (1e-9, 1e6)  # the range over which the tables hold their accuracy


@dataclass(frozen=True, kw_only=True)
class BasePriors:
    """Scales of the priors on the intercept, the ``free()`` terms, sigma and group sds, for standardised data.

    ``intercept ~ student_t(3, link(mean y), intercept_scale)``, ``free ~ normal(0, free_scale)``
    and ``sigma ~ half-student_t(3, 0, sigma_scale)``. Group sds are like sigma, with ``group_scale``.
    """

    intercept_scale: float = 2.5
    free_scale: float = 2.5
    sigma_scale: float = 2.5
    group_scale: float = 2.5

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_positive(name, value)


class Slab(NamedTuple):
    scale: float
    df: float


@dataclass(frozen=True, kw_only=True)
class Prior(ABC):
    """A global-local prior: ``beta_j ~ normal(0, tau lambda_j)``, with independent local scales ``lambda_j``.

    A subclass states the laws of the two scales. The samplers and the methods here need nothing more.
    """

    name: ClassVar[str]
    stretched: ClassVar[bool] = False  # whether that file passes the last local factor through stretched_lp

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" in vars(cls):
            PRIORS[cls.name] = cls

    @property
    @abstractmethod
    def local_factors(self) -> tuple[Law, ...]:
        """``lambda_j`` is the product of these. Each is a parameter of the Stan program."""

    @property
    def folder(self) -> str:
        """Under stan/priors."""
        return self.name

    @property
    def global_law(self) -> Law | None:
        """The law of ``tau / (global_scale sigma)``, or None where that is 1."""
        return None

    @property
    def slab(self) -> Slab | None:
        """The prior on the largest scale that any coefficient can have, if there is such a bound."""
        return None

    @property
    def constants(self) -> dict[str, float]:
        """The Stan file's ``hyper``, in order."""
        return vars(self)

    def for_data(self, n: float, p: int) -> Self:
        """This prior with the defaults that depend on n rows and p shrunk columns filled in."""
        return self

    def resolve_global_scale(self, n: float, p: int, pseudo_sd: float = 1.0) -> float:
        return 1.0

    def guessed_nonzero(self, n: float, p: int, pseudo_sd: float) -> float | None:
        """The number of real effects that this prior was set to expect, if it is set that way."""
        return None

    def describe(self, global_scale: str) -> str:
        return ", ".join([type(self).__name__, *(f"{name} {value:.3g}" for name, value in self.constants.items())])

    @property
    def local_law(self) -> Law | None:
        return functools.reduce(Product, self.local_factors) if self.local_factors else None

    def density(self, beta: ArrayLike, *, tau: float = 1.0) -> Floats:
        """The marginal density of one coefficient given ``tau``. A slab is held at its scale.

        >>> from hsstan import Horseshoe
        >>> Horseshoe().density([0.1, 1, 5]).round(6)
        array([0.603162, 0.117198, 0.009452])
        """
        check_positive("tau", tau)
        size, law = np.abs(np.asarray(beta, float)), self.local_law
        if law is None:
            u, log_weights = np.zeros(1), np.zeros(1)
        else:
            # Scales below |beta| / e^4 cannot reach it. At zero, where most of these have a pole, all of them count.
            smallest = size.min(where=size > 0, initial=1.0)
            step = 0.02 * tabulate(law).width
            u = np.arange(math.log(smallest / tau) - (4 if size.all() else 100), 60, step)
            log_weights = law.log_density(u) + math.log(step)
        log_sd = self.log_sd(u + math.log(tau), self.slab.scale if self.slab else math.inf)
        flat, values = size.ravel(), np.empty(size.size)
        for part in blocks(size.size, len(u)):
            with np.errstate(over="ignore"):
                terms = log_weights - log_sd - 0.5 * (flat[part, None] * np.exp(-log_sd)) ** 2
            values[part] = np.exp(terms).sum(axis=1) / math.sqrt(2 * math.pi)
        if law is not None and log_weights[0] - log_sd[0] > log_weights[1] - log_sd[1] - 1e-9:
            values[flat == 0] = math.inf  # the integrand does not fall off towards small scales
        return values.reshape(size.shape)

    def shrinkage_density(self, kappa: ArrayLike, *, tau: float = 1.0) -> Floats:
        """The density of ``kappa = 1 / (1 + prior variance)`` inside (0, 1), given ``tau``.

        That is the shrinkage of one observation with unit noise. A slab is held at its scale.

        >>> from hsstan import Horseshoe
        >>> Horseshoe().shrinkage_density([0.1, 0.5, 0.9]).round(4)
        array([1.061 , 0.6366, 1.061 ])
        """
        check_positive("tau", tau)
        if (law := self.local_law) is None:
            raise InputError(
                f"{type(self).__name__} gives every coefficient the weight 1 / (1 + tau^2) = {1 / (1 + tau**2):.3g}, "
                "so the weight has no density. Mark that one value instead."
            )
        kappa = np.asarray(kappa, float)
        with np.errstate(divide="ignore", invalid="ignore"):
            precision = kappa / (1 - kappa) - (self.slab.scale**-2 if self.slab else 0)  # 1 / (tau lambda)^2
        inside = (kappa < 1) & (precision > 0)
        values, precision = np.where(np.isnan(kappa), np.nan, 0.0), precision[inside]
        if inside.any():
            u = -0.5 * np.log(precision) - math.log(tau)
            values[inside] = np.exp(law.log_density(u)) / (2 * precision * (1 - kappa[inside]) ** 2)
        return values

    def draw_nonzero(
        self, n: int, p: int, *, draws: int = 1000, tau: float | None = None, seed: int | None = None
    ) -> Floats:
        """Prior draws of the effective number of non-zeros, ``sum(1 - kappa_j)``.

        They are for n rows of p standardised columns and a Gaussian response with ``sigma = 1``.
        ``tau`` is drawn from its prior unless it is given.
        """
        for name, value in (("n", n), ("p", p), ("draws", draws)):
            check_count(name, value, 2 if name == "n" else 1)
        if seed is not None:
            check_count("seed", seed, 0)
        require_memory(64.0 * (draws + p), f"Making {draws:,} draws for {p:,} columns", "Ask for fewer.")
        prior, rng = self.for_data(n, p), np.random.default_rng(seed)
        log_tau, slab = prior.draw_shared(rng, np.full((draws, 1), math.log(prior.resolve_global_scale(n, p))))
        if tau is not None:
            check_positive("tau", tau)
            log_tau[:] = math.log(tau)
        counts = np.empty(draws)
        for part in blocks(draws, p):
            counts[part] = special.expit(2 * prior.draw_log_sds(rng, log_tau[part], slab[part], p) + math.log(n)).sum(1)
        return counts

    def draw_shared(self, rng: np.random.Generator, log_unit: Floats) -> tuple[Floats, Floats]:
        """Log tau and the slab, given a column of draws of ``log(global_scale sigma)``."""
        shape = len(log_unit), 1
        log_tau = log_unit + _draw_logs(rng, self.global_law, shape)
        if self.slab is None:
            return log_tau, np.full(shape, math.inf)
        return log_tau, self.slab.scale * np.sqrt(self.slab.df / rng.chisquare(self.slab.df, shape))

    def draw_log_sds(self, rng: np.random.Generator, log_tau: Floats, slab: Floats, p: int) -> Floats:
        return self.log_sd(log_tau + _draw_logs(rng, self.local_law, (len(log_tau), p)), slab)

    @staticmethod
    def log_sd(log_scale: Floats, slab: Floats | float) -> Floats:
        return -0.5 * np.logaddexp(-2 * log_scale, -2 * np.log(slab))

    def _check_constants(self) -> None:
        for name, value in vars(self).items():
            if value is not None or getattr(type(self), name) is not None:
                check_between(name, value, *_SHAPES)

    def _filled(self, name: str) -> float:
        if (value := getattr(self, name)) is None:
            raise InputError(
                f"The default {name} of {type(self).__name__} depends on the size of the data. "
                f"Give {name}=, or call .for_data(n, p) first."
            )
        return float(value)


def _draw_logs(rng: np.random.Generator, law: Law | None, shape: tuple[int, int]) -> Floats:
    return np.zeros(shape) if law is None else tabulate(law).at_score(rng.standard_normal(shape))
