"""Each chain's finished rounds, on disk. ``docs/clusters.md`` describes the format.

A round follows from its name alone, so a file that is lost or damaged only costs the time to run it again.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from hsstan.archive import Damaged, read_archive, replace_json, replacing, write_archive
from hsstan.convergence import Diagnostics
from hsstan.errors import InputError, SamplingError

RUN_FORMAT = 1
LAST_CHECK = "last_check.json"
T = TypeVar("T")


@dataclass(frozen=True)
class _Checkpoint(Generic[T]):
    format: int
    place: str  # the run, the chain and the round that it was written for
    value: T


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SamplingError(
            f"Could not write to the run folder {str(folder)!r}: {error.strerror or error}. Free some space or mend "
            "its permissions, and repeat the call. It will go on from its last checkpoints."
        ) from error


@dataclass(frozen=True)
class Journal:
    folder: Path
    run: str  # tells this run's files from any other's

    def within(self, name: str) -> Self:
        """That of one of this run's several fits."""
        return replace(self, folder=self.folder / name, run=f"{self.run}/{name}")

    def read(self, chain: int, name: str, kind: type[T]) -> T | None:
        path, place = self._locate(chain, name)
        try:
            found: _Checkpoint[T] = read_archive(path, _Checkpoint[kind])  # type: ignore[valid-type]
        except (FileNotFoundError, Damaged):
            return None
        if (found.format, found.place) != (RUN_FORMAT, place):
            raise InputError(
                f"{str(path)!r} was written for another chain or another run ({found.place}, in format "
                f"{found.format}; this is {place}). Delete it, and that round will run again."
            )
        return found.value

    def write(self, chain: int, name: str, value: Any) -> None:
        path, place = self._locate(chain, name)
        with writing_to(self.folder):
            path.parent.mkdir(parents=True, exist_ok=True)
            # The checksums catch what a power cut leaves, so the chain need not wait for the disk.
            with replacing(path, durable=False) as partial:
                write_archive(partial, _Checkpoint(RUN_FORMAT, place, value))

    def note(self, found: Diagnostics) -> None:
        """For ``hsstan status`` alone, so a folder that is read-only may go without."""
        ess = min(found.ess_bulk, found.ess_mean)
        with suppress(OSError):
            check = {"draws": found.iterations, "r_hat": found.r_hat, "ess": ess, "divergences": found.divergences}
            replace_json(self.folder / LAST_CHECK, check, durable=False)

    def _locate(self, chain: int, name: str) -> tuple[Path, str]:
        return self.folder / f"chain-{chain}" / f"{name}.npz", f"{self.run}/chain-{chain}/{name}"
