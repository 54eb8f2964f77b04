"""Compile Stan programs into a cache keyed by everything that shapes the binary."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hsstan.engines.cache import cache_folder, make_once
from hsstan.engines.cmdstan.toolchain import Toolchain, find_toolchain
from hsstan.engines.processes import CommandFailed, Processes
from hsstan.errors import ToolchainError
from hsstan.machine import allotted_cpus, allotted_memory
from hsstan.progress import Progress
from hsstan.resources import STAN

STOCK: tuple[str, ...] = ()
TUNED = (
    "STANCFLAGS=--O1",
    "STAN_NO_RANGE_CHECKS=true",
    # With wider vector registers, Eigen would otherwise assume wider alignment than Stan is built for.
    "CXXFLAGS_OPTIM=-march=native -fno-math-errno -DEIGEN_MAX_ALIGN_BYTES=16 -DEIGEN_MAX_STATIC_ALIGN_BYTES=16",
)
LOOPS = TUNED[1:]  # for a program that loops over single numbers, each of which the vector layout makes slow
THREADED = (*TUNED, "STAN_THREADS=true")
COMPILER_BYTES = 3e9


@dataclass(frozen=True)
class Binary:
    path: Path
    toolchain: Toolchain


def flatten(program: str, *folders: str) -> str:
    """The text of ``stan/<program>`` with its includes, which are looked up in ``stan/`` and then in ``folders``."""

    def included(directive: re.Match[str]) -> str:
        indent, name = directive.groups()
        file = next(path for folder in ("", *folders) if (path := STAN / folder / name).is_file())
        return "".join(f"{indent}{line}".rstrip() + "\n" for line in flatten(str(file), *folders).splitlines())

    return re.sub(r"^( *)#include (\S+)$", included, (STAN / program).read_text(), flags=re.MULTILINE)


def build(code: str, flags: Sequence[str] = TUNED, progress: Progress | None = None) -> Binary:
    """The compiled program, from the cache if it is there."""
    progress = progress or Progress(enabled=False)
    toolchain = find_toolchain(progress)
    folder = _folder(toolchain, flags)
    path = folder / _digest(code)
    make_once(path, lambda partial: _compile(code, toolchain, flags, folder / "main.o", partial, progress), progress)
    return Binary(path, toolchain)


def built_programs(toolchain: Toolchain) -> list[Path]:
    """Those in the cache that this toolchain and this CPU would use."""
    files = (path for flags in (TUNED, LOOPS, THREADED) for path in _folder(toolchain, flags).glob("*"))
    return [path for path in files if not path.suffix]


def _folder(toolchain: Toolchain, flags: Sequence[str]) -> Path:
    local = toolchain.cmdstan / "make" / "local"
    settings = _digest(
        repr(toolchain), local.read_text() if local.exists() else "", _target(toolchain.compiler), *flags
    )
    return cache_folder() / "builds" / settings


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:20]


@functools.cache
def _target(compiler: str) -> str:
    """The compiler's version and this CPU's features: a native binary crashes on an older node of a cluster."""
    probe = subprocess.run(
        [compiler, "-march=native", "-dM", "-E", "-x", "c++", os.devnull], capture_output=True, text=True, check=False
    )
    if probe.returncode:
        raise ToolchainError(f"The compiler {compiler} does not work. Repair it, or set CXX.\n{probe.stderr}")
    return "".join(sorted(probe.stdout.splitlines()))


def _compile(
    code: str, toolchain: Toolchain, flags: Sequence[str], main: Path, target: Path, progress: Progress
) -> None:
    """Run CmdStan's makefile so that it writes nothing into CmdStan, which may be read-only or shared."""
    first = not main.exists()
    wait = "a minute or two" if first else "under a minute"
    with (
        tempfile.TemporaryDirectory(prefix="hsstan-") as name,
        progress.task(f"Compiling a Stan program, once ({wait})"),
    ):
        work = Path(name)
        (work / "model.stan").write_text(code)
        shutil.copy(toolchain.cmdstan / "src" / "cmdstan" / "main.cpp", work)
        settled = ["bin/stanc", "src/cmdstan/main.d", f"{work}/main.d", f"{work}/model.d"]
        if not first:
            (work / "main.o").symlink_to(main)
            settled.append(f"{work}/main.o")
        environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "CMDSTAN")}
        environment |= {"CXX": toolchain.compiler, "TMPDIR": name}
        variables = [f"CMDSTAN_MAIN={work}/main.cpp", f"CMDSTAN_MAIN_O={work}/main.o", "STAN_FLAGS="]
        variables += ["PRECOMPILED_HEADERS=false", "SUNDIALS_TARGETS=", "TBB_TARGETS=", *flags]
        if toolchain.prefix:
            # make cannot take a space in these paths, and the link has none.
            (work / "prefix").symlink_to(toolchain.prefix)
            environment["CXX"] = toolchain.compiler.replace(str(toolchain.prefix), f"{work}/prefix", 1)
            variables += [f"TBB_INC={work}/prefix/include", f"TBB_LIB={toolchain.prefix}/lib"]
        jobs = 2 if allotted_cpus() > 1 and allotted_memory() > 2 * COMPILER_BYTES else 1
        command = [toolchain.make, f"--jobs={jobs}", *(f"--old-file={file}" for file in settled), *variables]
        try:
            Processes().run([*command, work / "model"], environment=environment, folder=toolchain.cmdstan)
        except CommandFailed as failure:
            raise ToolchainError(
                f"Compiling with the CmdStan in {toolchain.cmdstan} failed. The compiler needs about 3 GB of memory "
                f"and a temporary folder (TMPDIR) with no space in its path.\n{failure}"
            ) from None
        if first:
            shutil.move(work / "main.o", target.with_name(main.name))
            target.with_name(main.name).rename(main)
        shutil.move(work / "model", target)
