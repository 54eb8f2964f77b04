"""Send a run to Slurm: an array with a task for each chain, and after it a job that judges and may send both again."""

import json
import shlex
import shutil
import subprocess
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from hsstan.archive import replace_json
from hsstan.engines.journal import writing_to
from hsstan.errors import InputError, SamplingError
from hsstan.hpc.checkpoints import last_change
from hsstan.hpc.scripts import Scripts, job_name, sbatch_arguments

PLAN = "slurm/plan.json"  # the jobs' own copy, which a call from Python leaves alone
_MOST_STALLS = 2  # one may be a node's failure


class SlurmError(SamplingError):
    """One of Slurm's commands failed."""


class Queued(NamedTuple):
    job: str
    state: str


@dataclass(frozen=True)
class Submission:
    """The latest array, as ``slurm/submission.json`` has it."""

    array: str
    judge: str
    last_change: float  # of the checkpoints, when it was sent
    stalls: int = 0  # arrays in a row before it that added nothing
    stopped: str | None = None  # why no other followed

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        path = folder / "slurm" / "submission.json"
        return cls(**json.loads(path.read_bytes())) if path.exists() else None

    def keep(self, folder: Path) -> None:
        with writing_to(folder):
            replace_json(folder / "slurm" / "submission.json", asdict(self))


def write_scripts(folder: Path, scripts: Scripts) -> None:
    with writing_to(folder):
        (folder / "slurm").mkdir(exist_ok=True)
        shutil.copyfile(folder / "plan.json", folder / PLAN)
        for name, text in scripts._asdict().items():
            (folder / "slurm" / f"{name}.sh").write_text(text, encoding="utf-8", errors="surrogateescape")


def queued(folder: Path, states: str | None = None) -> list[Queued]:
    """By default, the run's jobs that are waiting or running."""
    chosen = [f"--states={states}"] if states else []
    lines = _call(
        ["squeue", "--noheader", "--array", f"--name={job_name(folder)}", "--format=%i %T", *chosen]
    ).splitlines()
    return [Queued(*line.split()) for line in lines]


def require_idle(folder: Path) -> None:
    if jobs := queued(folder):
        raise InputError(
            f"This run is in the queue already, as job {jobs[0].job}. Wait for it, or stop it with: {cancel(folder)}"
        )


def cancel(folder: Path) -> str:
    return f"scancel --name={job_name(folder)}"


def by_hand(folder: Path) -> str:
    """What ``send`` does, for a shell."""
    chains, judge = (shlex.join(sbatch_arguments(folder, name)) for name in Scripts._fields)
    return f'array=$(sbatch --parsable {chains})\nsbatch --dependency="afterany:${{array%%;*}}" {judge}'


def send(folder: Path, stalls: int = 0) -> Submission:
    def sbatch(name: str, *options: str) -> str:
        return _call(["sbatch", "--parsable", *options, *sbatch_arguments(folder, name)]).split()[-1].split(";")[0]

    changed, array = last_change(folder), sbatch("chains")
    try:
        submission = Submission(array, sbatch("judge", f"--dependency=afterany:{array}"), changed, stalls)
    except SlurmError:
        _call(["scancel", array])  # nothing would follow it
        raise
    submission.keep(folder)
    return submission


def send_again(folder: Path) -> Submission:
    """After an array that left the run unfinished."""
    if not (last := Submission.of(folder)):  # the scripts were submitted by hand
        return send(folder)
    stalls = last.stalls + 1 if last_change(folder) == last.last_change else 0
    try:
        if any(job.startswith(f"{last.array}_") for job, _ in queued(folder, "CANCELLED")):
            raise SamplingError(f"Job {last.array} was cancelled. Submit the run again to go on with it.")
        if stalls >= _MOST_STALLS:
            raise SamplingError(
                f"{stalls} job arrays in a row finished no round. Read their logs in {str(folder / 'slurm')!r}: if "
                "they ran out of time or memory, submit the run again with more."
            )
        return send(folder, stalls)
    except SamplingError as error:
        replace(last, stopped=str(error)).keep(folder)
        raise


def _call(command: list[str]) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise SlurmError(
            f"There is no {command[0]} on the PATH. Run this on a login node of a Slurm cluster, "
            "or use --dry-run to print the scripts."
        ) from None
    if done.returncode:
        raise SlurmError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout
