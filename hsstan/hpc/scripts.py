"""The two job scripts of a run. Of a user's text, they hold only paths and resources."""

import hashlib
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hsstan.engines.cache import cache_folder
from hsstan.errors import InputError

_LOGS = {"chains": "%A-chain-%a.log", "judge": "%j-judge.log"}
_OURS = ("array", "chdir", "dependency", "job-name", "ntasks", "cpus-per-task", "output", "error", "wrap", "wait")


class Scripts(NamedTuple):
    chains: str
    judge: str


def job_name(folder: Path) -> str:
    """All of a run's jobs have it, so that one command finds or cancels them."""
    return f"hsstan-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}"


def sbatch_arguments(folder: Path, name: str) -> list[str]:
    """For the script of this name. Slurm would expand any % in the path of the log, and drop any backslash."""
    if "\\" in str(folder):
        raise InputError(f"Slurm cannot write logs in {str(folder)!r}. Choose a run folder with no backslash.")
    log = f"{str(folder).replace('%', '%%')}/slurm/{_LOGS[name]}"
    return [f"--chdir={folder}", f"--output={log}", str(folder / "slurm" / f"{name}.sh")]


def directive(option: str) -> str:
    """sbatch splits these lines by rules of its own, in which a quote or a backslash cannot be made safe."""
    if not (found := re.fullmatch(r"--([a-z][a-z-]*)(?:=([^\"'\\\x00-\x1f\x7f]+))?", option)):
        raise InputError(f"{option!r} is no option for sbatch. Write it as --name=value, with no quote or backslash.")
    name, value = found.groups()
    if name in _OURS:
        raise InputError(f"hsstan sets sbatch's --{name} itself. Leave {option!r} out.")
    return f'--{name}="{value}"' if value and re.search(r"[^\w@%+=:,./-]", value) else option


def make_scripts(folder: Path, chains: int, cpus: int, directives: Sequence[str], out: Path | None) -> Scripts:
    """No path is in a directive, since sbatch's own quoting cannot hold every one."""

    def script(own: Sequence[str], command: Sequence[str], last: str = "") -> str:
        options = [f"--job-name={job_name(folder)}", "--ntasks=1", *own, *directives]
        # -P keeps the files of the run folder from being imported.
        words = [sys.executable, "-P", "-m", "hsstan", *command]
        lines = ["#!/bin/sh", *(f"#SBATCH {option}" for option in options)]
        lines += [f"export HSSTAN_CACHE={shlex.quote(str(cache_folder()))}", f"exec {shlex.join(words)}{last}"]
        return "\n".join(lines) + "\n"

    array = [f"--array=0-{chains - 1}", f"--cpus-per-task={cpus}"]
    return Scripts(
        script(array, ["work", str(folder)], ' "$SLURM_ARRAY_TASK_ID"'),
        script(["--cpus-per-task=1"], ["judge", str(folder), *([str(out)] if out else [])]),
    )
