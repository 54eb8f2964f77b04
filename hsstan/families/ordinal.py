"""Proportional odds regression for ordered classes."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.errors import InputError, quoted
from hsstan.families.base import Family, Parameters
from hsstan.families.response import Response
from hsstan.labels import label_of


@dataclass(frozen=True)
class Ordinal(Family):
    """``P(y <= class) = logistic(threshold - eta)``.

    The order is that of ``classes`` if they are given, and else that of the numbers or the ordered Categorical.
    """

    name = "ordinal"
    has_classes = True
    has_intercept = False
    extra_shifts_eta = True

    classes: Sequence[str] = ()
    # Samplers keep an intercept in place of this threshold. The others hang from the one that is best known.
    middle: int = field(default=0, repr=False)

    def __post_init__(self) -> None:
        classes = tuple(map(label_of, self.classes))
        if isinstance(self.classes, str) or len(set(classes)) < len(classes):
            raise InputError(f"Ordinal({self.classes!r}): give a list with each class once, from lowest to highest.")
        object.__setattr__(self, "classes", classes)

    @property
    def linear_name(self) -> str:
        return "the log odds of a higher class"

    @property
    def axes(self) -> dict[str, tuple[str, Sequence[str]]]:
        return {"thresholds": ("threshold", [f"{low}|{high}" for low, high in itertools.pairwise(self.classes)])}

    def encode(self, response: Response) -> tuple[Self, Floats]:
        found, codes = response.few_classes(self.name)
        classes = [name for name in self.classes or _own_order(response, found) if name in found]
        if unknown := [name for name in found if name not in classes]:
            raise InputError(f"{response.name!r} has {quoted(unknown)}, which the Ordinal's classes lack. Add them.")
        y = np.array([classes.index(name) for name in found])[codes]
        totals = np.bincount(y, np.ones(len(y)) * response.weights).cumsum()
        middle = np.abs(totals[:-1] - totals[-1] / 2).argmin()
        return replace(self, classes=classes, middle=int(middle)), y.astype(float)

    def describe(self) -> str:
        return f"ordinal (logit link), classes {quoted(self.classes)}"

    def restore(self, draws: dict[str, Floats], scale: float) -> dict[str, Floats]:
        others = {name: values for name, values in draws.items() if name != "intercept"}
        return others | {"thresholds": draws["thresholds"] - draws["intercept"][:, None]}

    def location(self, y: Floats, offset: Floats, weights: Floats) -> float:
        return 0.0

    def information(self, y: Floats, weights: Floats) -> float:
        return float(1 - ((self._totals(y, weights) / weights.sum()) ** 3).sum()) / 3

    def mean(self, eta: Floats, parameters: Parameters) -> Floats:
        """Each class's probability, as the last axis."""
        below = special.expit(parameters["thresholds"][..., None, :] - eta[..., None])
        return np.diff(below, prepend=0, append=1)

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        lower, upper = _bounds(y, parameters)
        return special.log_expit(upper - eta) + special.log_expit(eta - lower) + np.log(-np.expm1(lower - upper))

    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats:
        return (rng.logistic(eta)[..., None] > parameters["thresholds"][..., None, :]).sum(axis=-1).astype(float)

    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        lower, upper = _bounds(y, parameters)
        up, down = special.expit(lower - eta), special.expit(eta - upper)
        return up - down, up * (1 - up) + down * (1 - down)

    def guess_extra(self, y: Floats, weights: Floats) -> tuple[Floats, float]:
        totals = self._totals(y, weights) + 0.5
        return np.log(np.diff(special.logit(totals.cumsum()[:-1] / totals.sum()))), 1.5

    def parameters(self, extra: Floats) -> dict[str, Floats]:
        return {"thresholds": np.exp(extra) @ self._signs().T}

    def draw_prior(self, rng: np.random.Generator, draws: int, location: Floats, scale: float) -> tuple[Floats, Floats]:
        thresholds = np.sort(scale * rng.standard_t(3, (draws, len(self.classes) - 1)))
        return -thresholds[:, [self.middle]], np.log(np.diff(thresholds))

    def stan_constants(self, y: Floats, weights: Floats) -> Floats:
        return np.column_stack([self._totals(y, weights)[1:], self._signs()])

    def _signs(self) -> Floats:
        """Takes the gaps to each threshold's distance from the middle one."""
        sums = np.tri(len(self.classes) - 1, len(self.classes) - 2, -1)
        return sums - sums[self.middle]

    def _totals(self, y: Floats, weights: Floats) -> Floats:
        return np.bincount(y.astype(int), weights, len(self.classes)).astype(float)


def _own_order(response: Response, found: Sequence[str]) -> Sequence[str]:
    try:
        return found if response.ordered or list(found) == ["False", "True"] else sorted(found, key=float)
    except ValueError:
        raise InputError(
            f"The classes of {response.name!r} have no order. Give it, from lowest to highest, as in "
            f"family=hsstan.Ordinal([{quoted(found)}]), or make the column an ordered Categorical."
        ) from None


def _bounds(y: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
    """The thresholds below and above each row's class."""
    thresholds, codes = parameters["thresholds"], y.astype(int)
    edge = np.full((*thresholds.shape[:-1], 1), np.inf)
    padded = np.concatenate([-edge, thresholds, edge], axis=-1)
    return padded[..., codes], padded[..., codes + 1]
