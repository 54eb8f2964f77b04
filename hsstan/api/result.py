"""What every result has."""

import os
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from hsstan.convergence import Diagnostics
from hsstan.results.text import Account


class _Record(Protocol):
    @property
    def model(self) -> Any: ...


class _SampledRecord(_Record, Protocol):
    @property
    def diagnostics(self) -> Diagnostics: ...


R = TypeVar("R", bound=_Record)
S = TypeVar("S", bound=_SampledRecord)


class Result(ABC, Generic[R]):
    """A thin face on a record of plain values."""

    def __init__(self, record: R) -> None:
        self._record = record

    @property
    def seed(self) -> int:
        """The seed that reproduces this result, whether it was given or drawn."""
        return self._record.model.seed

    @cached_property
    def idata(self) -> Any:
        """The draws, in the container that the installed ArviZ takes.

        Means, counts and tasks give 1,000 independent ones, or as many as fit in 270 MB.
        """
        from hsstan.results.groups import for_arviz  # xarray takes a moment to load

        return for_arviz(self._draw_groups())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file that :func:`hsstan.load` opens anywhere. It includes the data, unless it is a graph."""
        from hsstan.results.kinds import storage_of

        storage_of(self._record).write(self._record, Path(path).expanduser().resolve())

    def _draw_groups(self) -> dict[str, Any]:
        from hsstan.results.kinds import storage_of

        return storage_of(self._record).draw_groups(self._record)

    @abstractmethod
    def _account(self) -> Account: ...

    def __repr__(self) -> str:
        return self._account().as_text()

    def _repr_html_(self) -> str:
        return self._account().as_html()


class Sampled(Result[S]):
    """A result of Markov chains."""

    @property
    def method(self) -> str:
        return self._record.model.method

    @property
    def converged(self) -> bool:
        return self._record.diagnostics.converged

    def diagnostics(self) -> Diagnostics:
        """R-hat, ESS and the checks of the method that ran: as attributes, and in plain words when printed."""
        return self._record.diagnostics
