"""A run folder: what is being fitted, and for how long. ``docs/clusters.md`` has the format."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from hsstan.archive import Damaged, read_archive, replace_json, replacing, write_archive
from hsstan.engines.journal import RUN_FORMAT, Journal, writing_to
from hsstan.engines.plan import Plan
from hsstan.engines.venue import Venue
from hsstan.errors import InputError, quoted
from hsstan.models.contrast import Described, contrast
from hsstan.version import __version__

Arrays = dict[str, np.ndarray]
Result = TypeVar("Result", covariant=True)
_OWN_NAMES = ("plan.json", "checkpoints", "fit.nc", "slurm")
_HEADER = ("run", "kind", "seed", "threads", "model")
_REQUEST = ("chains", "draws", "min_ess", "threads")


class Job(Described, Protocol[Result]):
    """A model with its rows, ready to be sampled."""

    kind: ClassVar[str]

    def run(self, plan: Plan, venue: Venue) -> Result: ...

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        """The model as JSON, and the rows."""

    @classmethod
    def restored(cls, model: dict[str, Any], arrays: Arrays) -> Self: ...


AnyJob = TypeVar("AnyJob", bound=Job[Any])


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def at(cls, path: object) -> Self:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"run_dir={path!r}: give the path of a folder, which need not exist yet.")
        folder = Path(os.path.expanduser(path)).resolve()  # noqa: PTH111, since pathlib raises for an unknown ~user
        if file := next((own for own in (folder, *folder.parents) if own.is_file()), None):
            raise InputError(
                f"A run folder cannot be at {str(folder)!r}, since {str(file)!r} is a file. Choose another."
            )
        return cls(folder)

    @property
    def is_started(self) -> bool:
        return (self.path / "specification").exists()

    @cached_property
    def specification(self) -> dict[str, Any]:
        if not self.is_started:
            raise InputError(
                f"{str(self.path)!r} is not a run folder. Give the run_dir of one fit. "
                "For a batch of fits or a graph by projection, repeat the call."
            )
        with self._reading("specification/model.json") as path:
            found = json.loads(path.read_bytes())
            is_newer, writer = found["hsstan_run_format"] > RUN_FORMAT, found["hsstan_version"]
            if not is_newer and (lacking := [name for name in _HEADER if name not in found]):
                raise Damaged(f"it lacks {quoted(lacking)}")
        if is_newer:
            raise InputError(
                f"{str(self.path)!r} was made by hsstan {writer}, in a newer format. Upgrade hsstan to open it."
            )
        return found

    @property
    def journal(self) -> Journal:
        return Journal(self.path / "checkpoints", self.specification["run"])

    @property
    def request(self) -> dict[str, Any]:
        """What the latest call asked for. ``converged`` is None until that is finished."""
        return self._read_request("plan.json")

    @property
    def is_finished(self) -> bool:
        return self.request["converged"] is not None

    def plan(self, cores: int, name: str = "plan.json") -> Plan:
        seed, request = self.specification["seed"], self._read_request(name)
        return Plan(**{key: request[key] for key in _REQUEST}, seed=seed, cores=cores)

    def job(self, *kinds: type[AnyJob]) -> AnyJob:
        """It is of one of these kinds."""
        header = self.specification
        with self._reading("specification/data.npz") as path:
            arrays = read_archive(path, Arrays)
        with self._reading("specification/model.json"):
            return {own.kind: own for own in kinds}[header["kind"]].restored(header["model"], arrays)

    @contextmanager
    def claimed(self, job: Job[Any], plan: Plan) -> Iterator[Journal]:
        """Start the run, or check that it is this one. Input that is then refused leaves the folder as it was."""
        with writing_to(self.path):
            is_new = not self.is_started and self._start(job, plan)
            if not is_new:
                self._require_same(job, plan)
            before = self.request if (self.path / "plan.json").exists() else None
            if not self._has_asked(plan):
                self._ask(plan, converged=None)
        try:
            yield self.journal
        except InputError:
            if is_new and not self.journal.folder.exists():
                (self.path / "plan.json").unlink()
                shutil.rmtree(self.path / "specification")
            elif before and before != self.request:
                replace_json(self.path / "plan.json", before)
            raise

    def finish(self, plan: Plan, *, converged: bool) -> None:
        if not (self._has_asked(plan) and self.is_finished):
            with writing_to(self.path):
                self._ask(plan, converged=bool(converged))

    def _start(self, job: Job[Any], plan: Plan) -> bool:
        """False if another process was first."""
        if (taken := [name for name in _OWN_NAMES if (self.path / name).exists()]) and not self.is_started:
            raise InputError(
                f"{str(self.path)!r} is not a run folder, and a run would write over its {quoted(taken)}. "
                "Choose another folder."
            )
        model, arrays = job.stored()
        header = {"hsstan_run_format": RUN_FORMAT, "hsstan_version": __version__, "run": secrets.token_hex(6)}
        header |= {"kind": job.kind, "seed": plan.seed, "threads": _threading(plan), "model": model}
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            with replacing(self.path / "specification") as partial:
                partial.mkdir()
                (partial / "model.json").write_text(json.dumps(header, default=float), encoding="utf-8")
                write_archive(partial / "data.npz", arrays)
        except OSError:
            if self.is_started:
                return False
            raise
        return True

    def _require_same(self, job: Job[Any], plan: Plan) -> None:
        header = self.specification
        if header["kind"] != job.kind:
            differences = [f"it holds a {header['kind']} model, not a {job.kind} model"]
        else:
            asked = {"seed": plan.seed, "threads": _threading(plan)}
            differences = contrast(self.job(type(job)), job, {name: header[name] for name in asked}, asked)
        if differences:
            raise InputError(
                f"The run folder {str(self.path)!r} was made from other data or options: {'; '.join(differences[:4])}. "
                "Repeat the first call to go on with it, or choose another folder."
            )

    def _has_asked(self, plan: Plan) -> bool:
        return (self.path / "plan.json").exists() and _request(plan).items() <= self.request.items()

    def _ask(self, plan: Plan, *, converged: bool | None) -> None:
        replace_json(self.path / "plan.json", _request(plan) | {"converged": converged})

    def _read_request(self, name: str) -> dict[str, Any]:
        with self._reading(name) as path:
            found = json.loads(path.read_bytes())
            return {key: found[key] for key in (*_REQUEST, "converged")}

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except (FileNotFoundError, NotADirectoryError, Damaged, ValueError, LookupError, TypeError) as error:
            remedy = "Delete that file, and repeat the first call" if name == "plan.json" else "Start a new run"
            raise InputError(
                f"The run folder {str(self.path)!r} has no whole {name} ({error}). If it was copied, copy it again. "
                f"Or else: {remedy.lower()}."
            ) from error


def _request(plan: Plan) -> dict[str, Any]:
    return {name: getattr(plan, name) for name in _REQUEST}


def _threading(plan: Plan) -> str:
    """The number of threads may change, but not whether there are any."""
    return "unset" if plan.threads is None else "1" if plan.threads == 1 else "2 or more"
