"""How a call differs from the one that began a run, in a user's words."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from hsstan.errors import listing, quoted
from hsstan.labels import shortened

LEARNED = "what the formula learned from the data"  # such as the centre in scale(x), which predictions use
_ROUNDING = 1e-12  # unlike CPUs differ in the last digits of a log or a spline
_FOLLOW_THE_DATA = ("family", "prior", LEARNED)


class Described(Protocol):
    def settings(self) -> dict[str, Any]:
        """All that shapes the fit but the rows and the plan. A list holds labels."""

    def columns(self) -> Iterator[tuple[str, np.ndarray]]:
        """The rows' values."""


def contrast(first: Described, second: Described, old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """``old`` and ``new`` are further settings of the two."""
    old, new = first.settings() | old, second.settings() | new
    differing = [name for name in new if not _alike(old[name], new[name])]
    if set(differing) <= set(_FOLLOW_THE_DATA):
        pairs = zip(first.columns(), second.columns(), strict=False)  # a sparse matrix is listed unlike a dense one
        if changed := dict.fromkeys(name for (_, before), (name, now) in pairs if not _same_values(before, now)):
            chosen = [
                _describe(name, old[name], new[name]) for name in differing if type(old[name]) is not type(new[name])
            ]
            return [*chosen, f"the values of {listing(changed, 5)} have changed"]
    return [_describe(name, old[name], new[name]) for name in differing if name != LEARNED or len(differing) == 1]


def _describe(name: str, old: Any, new: Any) -> str:
    if name == LEARNED:
        return "the units or the levels of a column have changed"
    if isinstance(new, list) and (alone := sorted({*old} ^ {*new})):
        return f"its {name} differ in {quoted(alone, 4)}"
    return f"{name} was {shortened(repr(old), 100)}, and is now {shortened(repr(new), 100)}"


def _alike(old: Any, new: Any) -> bool:
    if old == new:
        return True
    if dataclasses.is_dataclass(old):
        return type(old) is type(new) and _alike(vars(old), vars(new))
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_alike(old[key], new[key]) for key in old)
    if not (isinstance(old, list | tuple) and isinstance(new, list | tuple)):
        return isinstance(old, float) and isinstance(new, float) and math.isclose(old, new, rel_tol=_ROUNDING)
    if len(old) == len(new) > 0 and all(isinstance(value, float) for value in (*old, *new)):
        return bool(np.allclose(old, new, 0, _ROUNDING * np.abs(old).max()))
    return len(old) == len(new) and all(map(_alike, old, new))


def _same_values(old: np.ndarray, new: np.ndarray) -> bool:
    if np.array_equal(old, new):
        return True
    comparable = old.shape == new.shape and old.dtype == new.dtype == float
    return comparable and np.allclose(old, new, 0, _ROUNDING * (np.nanmax(old) - np.nanmin(old)), equal_nan=True)
