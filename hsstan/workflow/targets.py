"""What a submodel should predict: each family's divergence from a fit's draws, with its derivatives.

The first axis of an array is the draw, or a cluster of draws. ``eta`` has the axes (draw, linear predictor, row).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import special

from hsstan import families
from hsstan.arrays import Floats, Ints
from hsstan.families import Family, Parameters
from hsstan.families.base import exponential

_CUTS = 8  # at which survival times are grouped


class Expansion(NamedTuple):
    """The expected negative log likelihood, less a constant; minus its slopes; and its curvature."""

    loss: Floats
    score: Floats  # like eta
    information: Floats  # (draw, linear predictor, linear predictor, row)
    # The same for a family's extra parameters, and their curvature with eta.
    extra: tuple[Floats, Floats, Floats] | None = None


@dataclass(frozen=True)
class Target(ABC):
    weights: Floats  # of the rows
    eta: Floats
    fixed: Floats  # the part of eta that every submodel keeps: the offset and the group effects

    least_squares: ClassVar[bool] = False  # whether that is the projection

    def _map(self, change: Callable[[Floats], Floats]) -> Self:
        arrays = {name: x for name, x in vars(self).items() if isinstance(x, np.ndarray) and name != "weights"}
        return replace(self, **{name: change(values) for name, values in arrays.items()})

    def __getitem__(self, draws: Ints) -> Self:
        return self if len(draws) == len(self.eta) else self._map(lambda values: values[draws])

    def pooled(self, shares: Floats) -> Self:
        """One target for each row of ``shares``, which averages the draws."""
        return self._map(lambda values: np.tensordot(shares, values, 1))

    @property
    def extra(self) -> Floats:
        """The draws' own values of the parameters that are fitted along with the coefficients."""
        return np.empty((len(self.eta), 0))

    @abstractmethod
    def expand(self, eta: Floats, extra: Floats) -> Expansion: ...

    def divergence(self, loss: Floats) -> Floats:
        """What a search minimises."""
        return loss

    def parameters(self, eta: Floats, extra: Floats, own: Parameters) -> dict[str, Floats]:
        """The family's parameters in the submodel, given the draws' ``own``."""
        return {}

    def _sum(self, rows: Floats) -> Floats:
        return (rows @ self.weights).sum(axis=1)

    def _mean(self, rows: Floats) -> Floats:
        return self._sum(rows) / self.weights.sum()

    def _weighted(self, loss: Floats, score: Floats, information: Floats) -> Expansion:
        return Expansion(self._sum(loss), score * self.weights, (information * self.weights)[:, None])


@dataclass(frozen=True)
class Normal(Target):
    sigma: Floats  # (draw, 1, 1)

    least_squares = True

    def pooled(self, shares: Floats) -> Self:
        """A cluster's noise includes the spread of its means."""
        pooled, unit = super().pooled(shares), self.sigma.mean()
        variances = (self.sigma.ravel() / unit) ** 2 + self._mean(
            ((self.eta - pooled.eta[shares.argmax(0)]) / unit) ** 2
        )
        return replace(pooled, sigma=unit * np.sqrt(shares @ variances)[:, None, None])

    def expand(self, eta: Floats, extra: Floats) -> Expansion:
        """The slopes are in units of sigma, which a least-squares fit and a gain both leave out."""
        gap = (self.eta - eta) / self.sigma
        return self._weighted(gap**2 / 2, gap, np.ones_like(gap))

    def divergence(self, loss: Floats) -> Floats:
        total = self.weights.sum()
        return total / 2 * np.log1p(2 * loss.clip(0) / total)

    def parameters(self, eta: Floats, extra: Floats, own: Parameters) -> dict[str, Floats]:
        lost = self._mean(((self.eta - eta) / self.sigma) ** 2)
        if "nu" in own:
            return {"sigma": own["sigma"] * _widened_t(own["nu"], lost), "nu": own["nu"]}
        return {"sigma": own["sigma"] * np.sqrt(1 + lost)}


def _widened_t(nu: Floats, variance: Floats) -> Floats:
    """The scale of the Student-t that is nearest to a standard one plus normal noise, by quadrature and EM."""
    nu, t = nu[:, None], np.sinh(np.linspace(-5, 5, 31))
    z, z_shares = np.polynomial.hermite_e.hermegauss(6)
    t_shares = (1 + t**2 / nu) ** (-(nu + 1) / 2) * np.hypot(1, t)
    exact = np.vecdot(t_shares, t**2 / (nu + t**2)) * z_shares.sum()  # so that no noise gives exactly 1
    squares = (t[:, None] + np.sqrt(variance)[:, None, None] * z).reshape(len(nu), -1) ** 2
    shares, scale2 = (t_shares[..., None] * z_shares).reshape(len(nu), -1), 1 + variance
    for _ in range(15):
        scale2 *= np.vecdot(shares, squares / (nu * scale2[:, None] + squares)) / exact
    return np.sqrt(scale2)


@dataclass(frozen=True)
class Check(Target):
    """The expected check loss under an asymmetric Laplace, which has a closed form."""

    sigma: Floats
    q: float

    def expand(self, eta: Floats, extra: Floats) -> Expansion:
        gap = self.eta - eta
        side = np.where(gap > 0, self.q, 1 - self.q)
        far = (1 - side) * np.abs(gap) / self.sigma
        near = np.expm1(-far)
        # The curvature vanishes in the tails, where a full Newton step would leap.
        bend = self.q * (1 - self.q) * np.maximum(1 + near, 0.2 / (1 + far)) / self.sigma**2
        return self._weighted(side / (1 - side) * (far + near), -np.sign(gap) * side * near / self.sigma, bend)

    def parameters(self, eta: Floats, extra: Floats, own: Parameters) -> dict[str, Floats]:
        return {"sigma": own["sigma"] * (1 + self.expand(eta, extra).loss / self.weights.sum())}


@dataclass(frozen=True)
class Logit(Target):
    probability: Floats

    def expand(self, eta: Floats, extra: Floats) -> Expansion:
        odds = np.exp(-np.abs(eta))  # of the less likely outcome
        less = odds / (1 + odds)
        loss = np.log(1 + odds) + np.maximum(eta, 0) - self.probability * eta
        return self._weighted(loss, self.probability - np.where(eta > 0, 1 - less, less), less * (1 - less))


@dataclass(frozen=True)
class Softmax(Target):
    probability: Floats

    def expand(self, eta: Floats, extra: Floats) -> Expansion:
        logs = special.log_softmax(eta, axis=1)
        shares = np.exp(logs)
        information = (shares * self.weights)[:, None] * (np.eye(eta.shape[1])[..., None] - shares[:, :, None])
        return Expansion(-self._sum(self.probability * logs), (self.probability - shares) * self.weights, information)


@dataclass(frozen=True)
class LogLink(Target):
    """The variance is ``counts mu + mu^2 / shape``. The coefficients are fitted under the draw's own shape."""

    mean: Floats
    inverse_shape: Floats | None
    counts: bool

    def expand(self, eta: Floats, extra: Floats) -> Expansion:
        mean, spread = exponential(eta), self.inverse_shape
        if spread is None:
            return self._weighted(mean - self.mean * eta, self.mean - mean, mean)
        if not self.counts:
            ratio = self.mean / mean
            return self._weighted((ratio + eta) / spread, (ratio - 1) / spread, (ratio + 0.01) / spread)
        excess = 1 + spread * mean
        loss = (self.mean + 1 / spread) * np.log1p(spread * mean) - self.mean * eta
        return self._weighted(
            loss, (self.mean - mean) / excess, mean / excess * ((1 + spread * self.mean) / excess + 0.01)
        )

    def parameters(self, eta: Floats, extra: Floats, own: Parameters) -> dict[str, Floats]:
        """The nearest gamma, which for counts is that of their rate. Minka's (2002) formula stands for digamma."""
        if self.inverse_shape is None:
            return {}
        gap, shape = (self.eta - eta).clip(max=25), own["shape"]
        s = (3 + 1 / shape) / (6 * shape + 1) + self._mean(np.expm1(gap) - gap)
        return {"shape": (3 - s + np.sqrt((s - 3) ** 2 + 24 * s)) / (12 * s)}


_Link = Callable[[Floats], tuple[Floats, Floats]]  # a distribution function and its density


def _logistic(x: Floats) -> tuple[Floats, Floats]:
    below = 1 / (1 + exponential(-x))
    return below, below * (1 - below)


def _normal(x: Floats) -> tuple[Floats, Floats]:
    return special.ndtr(x), np.exp(-0.5 * x**2) / np.sqrt(2 * np.pi)


def _gumbel(x: Floats) -> tuple[Floats, Floats]:
    hazard = exponential(x)
    above = np.exp(-hazard)
    return 1 - above, hazard * above


@dataclass(frozen=True)
class Ordered(Target):
    """Ordered classes, with ``P(y <= class) = F(loadings extra + sign eta)``.

    For an ordinal response ``extra`` is the thresholds. Survival times are grouped into classes, and ``extra`` is the
    power to which the draw's cumulative hazard is raised: leaving a term out flattens it.
    """

    probability: Floats  # (draw, class, row)
    loadings: Floats  # (draw, cut, extra)
    own_extra: Floats
    link: _Link
    sign: int

    @classmethod
    def of(cls, common: tuple[Floats, Floats, Floats], loadings: Floats, extra: Floats, link: _Link, sign: int) -> Self:
        below = link(loadings @ extra[..., None] + sign * common[1])[0]
        return cls(*common, np.diff(below, axis=1, prepend=0, append=1), loadings, extra, link, sign)

    @property
    def extra(self) -> Floats:
        return self.own_extra

    def expand(self, eta: Floats, extra: Floats) -> Expansion:
        below, density = self.link(self.loadings @ extra[..., None] + self.sign * eta)
        shares = np.diff(below, axis=1, prepend=0, append=1) + 1e-13
        inverse, weighted = 1 / shares, density * self.weights
        score = -weighted * np.diff(self.probability * inverse, axis=1)
        # Fisher's information in the cuts is tridiagonal.
        diagonal = weighted * density * (inverse[:, :-1] + inverse[:, 1:])
        beside = -weighted[:, :-1] * density[:, 1:] * inverse[:, 1:-1]
        cuts, at = np.zeros((*below.shape[:2], below.shape[1])), np.arange(below.shape[1])
        cuts[:, at, at] = diagonal.sum(axis=2)
        cuts[:, at[1:], at[:-1]] = cuts[:, at[:-1], at[1:]] = beside.sum(axis=2)
        diagonal[:, 1:] += beside
        diagonal[:, :-1] += beside
        across = self.loadings.swapaxes(1, 2)
        return Expansion(
            -self._sum(self.probability * np.log(shares)),
            self.sign * score.sum(axis=1, keepdims=True),
            diagonal.sum(axis=1)[:, None, None],
            (
                np.vecdot(across, score.sum(axis=2)[:, None]),
                across @ cuts @ self.loadings,
                self.sign * across @ diagonal,
            ),
        )

    def parameters(self, eta: Floats, extra: Floats, own: Parameters) -> dict[str, Floats]:
        powers = {name: (own[name].T * extra[:, 0]).T for name in ("shape", "baseline") if name in own}
        return {"thresholds": extra} if "thresholds" in own else powers


def cuts_of(family: Family) -> int:
    """How many numbers a target keeps for each row of a draw."""
    if isinstance(family, families.Survival):
        return _CUTS
    return len(family.classes) if isinstance(family, families.Ordinal | families.Categorical) else 1


def target_of(family: Family, y: Floats, weights: Floats, eta: Floats, fixed: Floats, own: Parameters) -> Target:
    common, count = (weights, eta, fixed), len(eta)
    match family:
        case families.Gaussian() | families.StudentT():
            return Normal(*common, own["sigma"][:, None, None])
        case families.Quantile():
            return Check(*common, own["sigma"][:, None, None], family.q)
        case families.Bernoulli(link="probit"):
            return Ordered.of(common, np.empty((count, 1, 0)), np.empty((count, 0)), _normal, -1)
        case families.Bernoulli() | families.Binomial():
            return Logit(weights * (y[:, 1] if y.ndim == 2 else 1), eta, fixed, special.expit(eta))
        case families.Categorical():
            return Softmax(*common, special.softmax(eta, axis=1))
        case families.Ordinal():
            loadings = np.tile(np.eye(len(family.classes) - 1), (count, 1, 1))
            return Ordered.of(common, loadings, own["thresholds"], _logistic, -1)
        case families.Survival():
            times = np.unique(np.quantile(y[y[:, 1] == 1, 0], np.linspace(0.05, 1, _CUTS), method="inverted_cdf"))
            return Ordered.of(
                common, family.baseline(np.log(times), own)[0][..., None], np.ones((count, 1)), _gumbel, 1
            )
    inverse_shape = 1 / own["shape"][:, None, None] if "shape" in own else None
    return LogLink(*common, exponential(eta), inverse_shape, not isinstance(family, families.Gamma))
