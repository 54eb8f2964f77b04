"""The functional horseshoe as it was published, and the posterior of its shrinkage weight."""

import functools
import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.errors import InputError, check_positive
from hsstan.priors.base import Prior
from hsstan.priors.inverse_gamma_gamma import InverseGammaGamma
from hsstan.priors.laws import Law, RootBetaPrime

_LIMITS = {"a": (1e-3, 100.0), "b": (1e-300, 1.0)}
_SMALLEST_TABULATED = 1e-9
_FAR = 2000.0  # a signal beyond which exp(-signal / 2) / b is nothing, for any b


@dataclass(frozen=True, kw_only=True)
class FunctionalHorseshoe(Prior):
    """Each ``s()`` term is shrunk to its null shape by a weight ``beta(a, b)`` (Shin, Bhattacharya and Johnson).

    By default a term has ``k = 8`` basis functions, and ``b = n^(-k / 2)`` for n rows. That is nearly a test: a term
    either has its null shape or is hardly shrunk. There is no global scale, and the response must be Gaussian.
    """

    name = "functional_horseshoe"
    smooth_size: ClassVar[int] = 8

    a: float = 0.5
    b: float | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if (value := getattr(self, name)) is not None or name == "a":
                check_positive(name, value)
                if not low <= value <= high:
                    raise InputError(f"{name}={value!r}: give a value from {low:g} to {high:g}.")

    def for_basis(self, n: float, k: int) -> Self:
        """With the default b for n rows and k basis functions.

        >>> FunctionalHorseshoe().for_basis(n=200, k=8)
        FunctionalHorseshoe(a=0.5, b=6.25e-10)
        """
        return replace(self, b=self.b or max(n ** (-k / 2), _LIMITS["b"][0]))

    def for_data(self, n: float, p: int) -> Self:
        return self.for_basis(n, self.smooth_size)

    def resolve_global_scale(self, n: float, p: int, pseudo_sd: float = 1.0) -> float:
        """One over the length of a standardised column."""
        return 1 / math.sqrt(n - 1)

    @property
    def folder(self) -> str:
        return InverseGammaGamma.name  # the same law, with a and b exchanged

    @property
    def local_factors(self) -> tuple[Law, ...]:
        """The sampler does not use this. To those that do, any smaller b is the same spike."""
        return (RootBetaPrime(max(self._filled("b"), _SMALLEST_TABULATED), self.a),)

    def mixture(self, width: int, signal: float) -> Floats:
        """The weights of ``J = 0, 1, ...`` in the posterior ``omega | J ~ beta(a + width / 2, b + J)``.

        ``signal`` is ``|c|^2 / (2 sigma^2)``, for the least-squares coefficients c of ``width`` orthonormal columns.
        """
        count = int(signal + 10 * math.sqrt(signal)) + 40  # the weights fall faster than a Poisson's
        orders, log_factors = _log_factors(self.a + width / 2, self._filled("b"), 1 << count.bit_length())
        logs = orders[:count] * math.log(max(signal, 1e-300)) + log_factors[:count]
        weights = np.exp(logs - logs.max())
        return weights / weights.sum()

    def draw_escape(self, rng: np.random.Generator, width: int, signal: float) -> float:
        """An exact draw of ``1 - omega``, with the coefficients integrated out. In the spike it underflows to 0."""
        shape, b = self.a + width / 2, self._filled("b")
        if signal < _FAR + 10 * shape:
            order = int(self.mixture(width, signal).cumsum().searchsorted(rng.random()))
            escaped = rng.standard_gamma(b + order)
            return escaped / (escaped + rng.standard_gamma(shape))
        while True:  # below 1/2, where all of the mass now is, (1 - omega)^(b - 1) <= exp(2 omega)
            omega = rng.standard_gamma(shape) / (signal - 2)
            if omega < 0.5 and rng.random() < (1 - omega) ** (b - 1) * math.exp(-2 * omega):
                return 1 - omega

    def jump(
        self, rng: np.random.Generator, escape: float, width: int, explained: float, rest: float, count: float
    ) -> float:
        """A Metropolis step for ``1 - omega`` with sigma integrated out too.

        A term in the spike inflates sigma, and given that sigma it may never look worth leaving. The likelihood here is
        ``omega^(width / 2) (rest + omega explained)^(-count / 2)``. For ``u = omega total / (rest + omega explained)``
        the posterior is that of ``draw_escape``, with ``(1 - u explained / total)^power`` in place of its exponential.
        """
        total, power = explained + rest, (count - width) / 2 - self.a - self._filled("b")
        signal = max(power, 0) * math.log(total / rest)  # the two then agree at both ends

        def log_ratio(own: float) -> float:
            squares = rest + (1 - own) * explained
            return signal * (1 - own) * total / squares - power * math.log(squares)

        drawn = self.draw_escape(rng, width, signal)
        proposal = min(drawn * total / (rest + drawn * explained), 1)
        return proposal if log_ratio(escape) - log_ratio(proposal) < rng.standard_exponential() else escape


@functools.lru_cache(maxsize=256)
def _log_factors(shape: float, b: float, count: int) -> tuple[Floats, Floats]:
    orders = np.arange(count, dtype=float)
    return orders, special.betaln(shape, b + orders) - special.gammaln(orders + 1)
