"""``hsstan doctor``. It only looks: it fetches, compiles and creates nothing."""

import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import click

from hsstan.cli.messages import Status
from hsstan.cli.output import write_text
from hsstan.errors import ToolchainError
from hsstan.version import __version__

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "arviz", "xarray", "matplotlib")
_TOOLCHAIN_BYTES, _PROGRAM_BYTES = 1.5e9, 2e8


class Finding(NamedTuple):
    topic: str
    fact: str
    problem: str | None = None  # with its remedy


@click.command()
@click.pass_context
def doctor(context: click.Context) -> None:
    """Say what is installed and what is wrong. The exit status is 1 if anything is."""
    findings = [*_packages(), *_toolchain(), _cache(), _temporary_folder(), *_machine()]
    problems = [f"Problem: {own.problem}" for own in findings if own.problem]
    write_text("\n".join([*(f"{own.topic:<13}{own.fact}" for own in findings), "", *(problems or ["No problems."])]))
    if problems:
        context.exit(Status.FAILED)


def _version(package: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=package)), None)


def _packages() -> Iterator[Finding]:
    yield Finding("hsstan", f"{__version__} in {Path(__file__).parents[1]}")
    yield Finding("Python", f"{platform.python_version()} at {sys.executable}, on {sys.platform} {platform.machine()}")
    versions = {name: _version(name) for name in _LIBRARIES}
    absent = ", ".join(name for name, version in versions.items() if not version)
    found = ", ".join(f"{name} {version}" for name, version in versions.items() if version)
    yield Finding("Libraries", found, f"Not installed: {absent}. Install hsstan again with pip." if absent else None)
    yield Finding("scikit-learn", _version("scikit-learn") or "not installed; only hsstan.sklearn needs it")


def _toolchain() -> Iterator[Finding]:
    from hsstan.engines.cmdstan.build import built_programs
    from hsstan.engines.cmdstan.toolchain import installed_toolchain

    passed_over: list[str] = []
    try:
        toolchain = installed_toolchain(passed_over.append)
        programs = built_programs(toolchain) if toolchain else []
    except (ToolchainError, OSError) as error:
        yield Finding("CmdStan", "not usable", str(error).strip())
        return
    yield from (Finding("Passed over", reason) for reason in passed_over)
    if not toolchain:
        remedy = "Run 'hsstan setup' where the network is reachable, or set CMDSTAN to one of your own."
        yield Finding("CmdStan", "not found", f"There is no CmdStan, so the first fit would fetch one. {remedy}")
        return
    yield Finding("CmdStan", f"{'.'.join(map(str, toolchain.version))} in {toolchain.cmdstan}")
    yield Finding("Compiler", toolchain.compiler)
    hint = "; 'hsstan setup' compiles the usual ones" * (not programs)
    yield Finding("Programs", f"{len(programs)} compiled for this kind of CPU{hint}", _memory_problem(bool(programs)))


def _memory_problem(has_programs: bool) -> str | None:
    from hsstan.engines.cmdstan.build import COMPILER_BYTES
    from hsstan.machine import allotted_memory

    if has_programs or allotted_memory() >= COMPILER_BYTES:
        return None
    return f"Compiling needs about {COMPILER_BYTES / 1e9:g} GB of memory. Run 'hsstan setup' in a job with that much."


def _cache() -> Finding:
    from hsstan.engines.cache import cache_folder
    from hsstan.engines.cmdstan.toolchain import fetched_prefix

    folder = cache_folder()
    # Unlike Path.exists, this is False behind a folder that may not be entered.
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    remedy = "Set HSSTAN_CACHE to another folder, which every node can see."
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return Finding("Cache", f"{folder}, not writable", f"Nothing new can be compiled into the cache. {remedy}")
    free, problem = shutil.disk_usage(nearest).free, None
    if free < (needed := _PROGRAM_BYTES if fetched_prefix().exists() else _TOOLCHAIN_BYTES):
        problem = f"The cache needs {needed / 1e9:g} GB free. {remedy}"
    if os.statvfs(nearest).f_flag & getattr(os, "ST_NOEXEC", 0):  # which macOS lacks
        problem = f"The cache is on a file system that runs no programs (noexec). {remedy}"
    return Finding("Cache", f"{folder}, writable, {free / 1e9:,.1f} GB free", problem)


def _temporary_folder() -> Finding:
    remedy = "Set TMPDIR to a writable folder with room, and with no space in its path."
    try:
        folder, wanted = Path(tempfile.gettempdir()), os.environ.get("TMPDIR")
    except FileNotFoundError:
        return Finding("TMPDIR", "none", f"No temporary folder is writable. {remedy}")
    free = shutil.disk_usage(folder).free
    faults = {
        f"TMPDIR is {wanted}, which cannot be written.": wanted and Path(wanted).resolve() != folder.resolve(),
        "Programs cannot compile under a path with a space.": " " in str(folder),
        "The temporary folder is nearly full.": free < _PROGRAM_BYTES,
    }
    problem = next((f"{fault} {remedy}" for fault, holds in faults.items() if holds), None)
    return Finding("TMPDIR", f"{folder}, {free / 1e9:,.1f} GB free", problem)


def _machine() -> Iterator[Finding]:
    from hsstan.machine import allotted_cpus, allotted_memory

    yield Finding("Allotted", f"{allotted_cpus()} CPUs and {allotted_memory() / 1e9:,.1f} GB of memory")
    yield Finding("Slurm", shutil.which("sbatch") or "no sbatch on PATH; only submitting jobs needs it")
