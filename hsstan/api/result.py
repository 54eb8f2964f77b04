"""What every result of sampling has."""

from typing import Generic, Protocol, TypeVar

from hsstan.convergence import Diagnostics


class _Model(Protocol):
    @property
    def method(self) -> str: ...

    @property
    def seed(self) -> int: ...


class _Record(Protocol):
    @property
    def model(self) -> _Model: ...

    @property
    def diagnostics(self) -> Diagnostics: ...


R = TypeVar("R", bound=_Record)


class Sampled(Generic[R]):
    """A thin face on a record of plain values."""

    def __init__(self, record: R) -> None:
        self._record = record

    @property
    def method(self) -> str:
        return self._record.model.method

    @property
    def seed(self) -> int:
        """The seed that reproduces this fit, whether it was given or drawn."""
        return self._record.model.seed

    @property
    def converged(self) -> bool:
        return self._record.diagnostics.converged

    def diagnostics(self) -> Diagnostics:
        """R-hat, ESS and the checks of the method that ran: as attributes, and in plain words when printed."""
        return self._record.diagnostics
