"""What the ReLU networks and the belief network share: a record once they are trained, to print and to save."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from hsstan.errors import ConvergenceWarning, InputError, check_count, warn
from hsstan.results.text import Account

_MOST_LAYERS = 20


def check_sizes(name: str, sizes: Any, least: int) -> tuple[int, ...]:
    sizes = np.atleast_1d(sizes).tolist() if isinstance(sizes, int | np.integer | np.ndarray) else sizes
    if not isinstance(sizes, list | tuple) or not least <= len(sizes) <= _MOST_LAYERS:
        raise InputError(f"{name}={sizes!r}: give {least} to {_MOST_LAYERS} sizes in a tuple, such as (50,).")
    for size in sizes:
        check_count(f"An entry of {name}", size, 1)
    return tuple(map(int, sizes))


class _Record(Protocol):
    @property
    def converged(self) -> bool: ...


R = TypeVar("R", bound=_Record)


class Trainable(ABC, Generic[R]):
    _fitted: R | None = None

    @property
    def converged(self) -> bool:
        """Whether training levelled off before it met its limit."""
        return self._trained.converged

    @abstractmethod
    def verdict(self) -> str:
        """Whether it converged, in plain words."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file that :func:`hsstan.load` opens. It holds no training rows."""
        self._write(Path(path).expanduser().resolve())

    def __repr__(self) -> str:
        if self._fitted is None:
            return f"{type(self).__name__}({self._describe_options()}), not yet trained"
        return self._account().as_text()

    def _repr_html_(self) -> str | None:
        return None if self._fitted is None else self._account().as_html()

    @property
    def _trained(self) -> R:
        if self._fitted is None:
            raise InputError(f"This {type(self).__name__} has not been trained. Call fit() first.")
        return self._fitted

    def _keep(self, fitted: R) -> Self:
        self._fitted = fitted
        if not fitted.converged:
            warn([self.verdict()], ConvergenceWarning)
        return self

    @abstractmethod
    def _describe_options(self) -> str: ...

    @abstractmethod
    def _account(self) -> Account: ...

    @abstractmethod
    def _write(self, path: Path) -> None: ...
