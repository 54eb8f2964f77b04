"""The errors and warnings that hsstan raises, and helpers for checking input and wording messages."""

import difflib
import math
import numbers
import sys
import traceback
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar


class InputError(ValueError):
    """The formula, data or options cannot be used. Raised before anything compiles."""


class NoNoiseError(InputError):
    """The predictors give the response exactly, so sigma has no posterior."""


class ToolchainError(RuntimeError):
    """CmdStan could not be found, fetched or made to compile."""


class SamplingError(RuntimeError):
    """A chain failed."""


class ConvergenceWarning(UserWarning):
    """Sampling ended before the chains converged."""


class DataWarning(UserWarning):
    """The fit went ahead, but something in the data deserves a look."""


Notice = tuple[str, type[Warning]]
_collected: ContextVar[list[Notice] | None] = ContextVar("collected", default=None)


@contextmanager
def collected_warnings() -> Iterator[list[Notice]]:
    """Holds back those of this thread alone, as ``warnings.catch_warnings`` cannot."""
    notices: list[Notice] = []
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


def warn(messages: Iterable[str], category: type[Warning]) -> None:
    """Warn at the user's own line, however deep the call is."""
    if (collected := _collected.get()) is not None:
        collected += [(message, category) for message in messages]
        return
    ours = [
        frame.f_globals.get("__name__", "").startswith("hsstan.") for frame, _ in traceback.walk_stack(sys._getframe())
    ]
    for message in messages:
        warnings.warn(message, category, stacklevel=[*ours, False].index(False) + 1)


@contextmanager
def needs_extra(extra: str, user: str, libraries: str) -> Iterator[None]:
    """Around the imports of what only an extra installs."""
    try:
        yield
    except ImportError as error:
        raise ImportError(f'{user} needs {libraries}. In the clone of hsstan, run: pip install ".[{extra}]"') from error


def listing(items: Iterable[str], limit: int = 8) -> str:
    """Join the leading items and count the rest, so that a message stays short.

    >>> listing("abcde", limit=2)
    'a, b and 3 more (5 in all)'
    """
    items = list(items)
    rest = f" and {len(items) - limit:,} more ({len(items):,} in all)" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest


def quoted(names: Iterable[object], limit: int = 8) -> str:
    return listing(map(repr, names), limit)


def suggestion(name: str, known: Collection[str]) -> str:
    close = [own for own in known if own.casefold() == name.casefold()] or difflib.get_close_matches(name, known, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name}={value!r} is not available. Choose from {quoted(choices, len(choices))}.")


def check_positive(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name}={value!r}: give a finite number above 0.")


def check_between(name: str, value: object, low: float, high: float) -> None:
    """For a range above 0."""
    check_positive(name, value)
    if isinstance(value, numbers.Real) and not low <= float(value) <= high:
        raise InputError(f"{name}={value!r}: give a value from {low:g} to {high:g}.")


def check_size(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name}={value!r}: give a finite number, 0 or above.")


def check_flag(name: str, value: object) -> None:
    # NumPy's bool has the same name, and this module must load without it.
    if type(value).__name__ != "bool":
        raise InputError(f"{name}={value!r}: give True or False.")


def check_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name}={value!r}: give a whole number, {least} or more.")


def seed_or(seed: int | None, default: int) -> int:
    check_count("seed", seed := default if seed is None else seed, 0)
    return int(seed)


def refuse_any(obstacles: Mapping[str, object], message: str) -> None:
    """The first obstacle that is present goes into the braces of ``message``."""
    for obstacle in filter(obstacles.__getitem__, obstacles):
        raise InputError(message.format(obstacle))


def check_level(level: float) -> None:
    if not isinstance(level, numbers.Real) or not 0 < level < 1:
        raise InputError(f"level={level!r}: give a probability between 0 and 1, such as 0.9.")
