"""Logistic and probit regression."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.errors import InputError, check_choice, quoted
from hsstan.families.base import Family, Parameters
from hsstan.families.response import Response
from hsstan.labels import label_of

_REFERENCE_WORDS = re.compile(
    r"(?<![a-z])(absent|benign|controls?|ctrl|false|healthy|neg|negative|no|non|none|normal|not|unaffected|without)"
    r"(?![a-z])"
)


class _Link(NamedTuple):
    """A symmetric distribution."""

    cdf: Callable[[Floats], Floats]
    log_cdf: Callable[[Floats], Floats]
    log_cdf_slope: Callable[[Floats], Floats]
    quantile: Callable[[float], float]


def _inverse_mills_ratio(x: Floats) -> Floats:
    return math.sqrt(2 / math.pi) / special.erfcx(-x / math.sqrt(2))


_LINKS = {
    "logit": _Link(special.expit, special.log_expit, lambda x: special.expit(-x), special.logit),
    "probit": _Link(special.ndtr, special.log_ndtr, _inverse_mills_ratio, special.ndtri),
}


@dataclass(frozen=True, kw_only=True)
class Bernoulli(Family):
    """``P(y = event)`` is ``logistic(eta)``, or ``Phi(eta)`` with ``link="probit"``.

    By default the event is the later of the two values in sorted order, but never
    a label such as control, healthy or normal.
    """

    name = "bernoulli"
    has_classes = True

    event: object = None
    link: str = "logit"

    def __post_init__(self) -> None:
        check_choice("link", self.link, _LINKS)

    @property
    def likelihood(self) -> str:
        return self.name if self.link == "logit" else f"{self.name}_{self.link}"

    @property
    def linear_name(self) -> str:
        return "the log odds" if self.link == "logit" else "the probit"

    @property
    def gives_ratios(self) -> bool:
        return self.link == "logit"

    def encode(self, response: Response) -> tuple[Self, Floats]:
        classes, codes = response.classes(self.name)
        if len(classes) != 2:
            rule = f"A Bernoulli response has two values. {response.name!r} has {len(classes):,}: {quoted(classes)}"
            rare = ~np.isin(codes, np.argsort(-np.bincount(codes), kind="stable")[:2])
            raise InputError(
                f"{rule}. Recode it, use family='ordinal' or 'categorical', or leave out the rows of the rarer values: "
                f"{quoted(response.rows(rare), 5)}."
            )
        event = _default_event(response.name, classes) if self.event is None else label_of(self.event)
        if event not in classes:
            raise InputError(
                f"event={self.event!r} is not a value of {response.name!r}. Give one of {quoted(classes)}."
            )
        return replace(self, event=event), 1.0 * (codes == classes.index(event))

    def describe(self) -> str:
        return f"bernoulli ({self.link} link), event {self.event!r}"

    def location(self, y: Floats, offset: Floats, weights: Floats) -> float:
        return float(_LINKS[self.link].quantile(float(np.average(y, weights=weights))))

    def information(self, y: Floats, weights: Floats) -> float:
        return float(self.derivatives(y[:1], np.array([self.location(y, 0 * y, weights)]), {})[1][0])

    def mean(self, eta: Floats, parameters: Parameters) -> Floats:
        return _LINKS[self.link].cdf(eta)

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        return _LINKS[self.link].log_cdf((2 * y - 1) * eta)

    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats:
        return (rng.random(eta.shape) < self.mean(eta, parameters)).astype(float)

    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        up, down = _LINKS[self.link].log_cdf_slope(eta), _LINKS[self.link].log_cdf_slope(-eta)
        return np.where(y, up, -down), up * down


def _default_event(name: str, classes: tuple[str, ...]) -> str:
    def is_reference(label: str, other: str) -> bool:
        words = re.sub("(?<=[a-z])(?=[A-Z])", " ", label).lower()
        return bool(_REFERENCE_WORDS.search(words)) or words in (f"no{other}", f"non{other}", f"un{other}")

    events = [label for label, other in (classes, classes[::-1]) if not is_reference(label, other.lower())]
    if not events:
        raise InputError(
            f"Neither value of {name!r} ({quoted(classes)}) reads as an event. "
            f"Name one, as in family=hsstan.Bernoulli(event={classes[1]!r})."
        )
    return events[-1]
