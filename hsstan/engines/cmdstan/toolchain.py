"""Find the user's CmdStan, or fetch one with its compiler."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from hsstan.engines.cache import cache_folder, make_once
from hsstan.engines.processes import CommandFailed, Processes
from hsstan.errors import ToolchainError
from hsstan.progress import Advance, Progress, ignore

FETCHED_VERSION = "2.39.0"
OLDEST_VERSION = (2, 37)


@dataclass(frozen=True)
class Toolchain:
    cmdstan: Path
    version: tuple[int, ...]
    compiler: str
    make: str
    prefix: Path | None  # the conda environment that holds it, if any


def fetched_prefix() -> Path:
    return cache_folder() / "toolchains" / f"cmdstan-{FETCHED_VERSION}"


def find_toolchain(progress: Progress) -> Toolchain:
    """The one that is installed, or else hsstan's own, which is then fetched."""
    prefix = fetched_prefix()

    def pass_over(reason: str) -> None:
        if not prefix.exists():
            progress.say(f"{reason} Using another CmdStan.")

    if toolchain := installed_toolchain(pass_over):
        return toolchain
    make_once(prefix, lambda partial: _fetch(partial, prefix, progress), progress)
    return _inspect_fetched(prefix)


def installed_toolchain(pass_over: Callable[[str], None]) -> Toolchain | None:
    """The user's CmdStan if it is recent and has a compiler; otherwise hsstan's own, if that has been fetched."""
    chosen = os.environ.get("CMDSTAN")
    if chosen and not (Path(chosen) / "makefile").is_file():
        raise ToolchainError(f"CMDSTAN is set to {chosen}, which holds no CmdStan. Correct it, or unset it.")
    for folder in _users_folders(chosen):
        try:
            return _inspect(folder)
        except ToolchainError as reason:
            pass_over(str(reason))
    return _inspect_fetched(prefix) if (prefix := fetched_prefix()).exists() else None


def _inspect_fetched(prefix: Path) -> Toolchain:
    try:
        return _inspect(prefix / "bin" / "cmdstan")
    except (ToolchainError, OSError) as error:
        raise ToolchainError(f"{error} Delete {prefix} to have it fetched again.") from error


def _users_folders(chosen: str | None) -> Iterator[Path]:
    folders = [Path(chosen)] if chosen else []
    folders += [Path(prefix, "bin", "cmdstan") for prefix in (os.environ.get("CONDA_PREFIX"), sys.prefix) if prefix]
    home = Path.home() / ".cmdstan"
    if home.is_dir():
        from cmdstanpy.utils import get_latest_cmdstan  # its import takes longer than a small fit

        folders.append(home / (get_latest_cmdstan(str(home)) or ""))
    return (folder.resolve() for folder in folders if (folder / "makefile").is_file())


def _inspect(cmdstan: Path) -> Toolchain:
    stated = re.search(r"^CMDSTAN_VERSION := (\d+)\.(\d+)\.(\d+)", (cmdstan / "makefile").read_text(), re.MULTILINE)
    version = tuple(map(int, stated.groups())) if stated else ()
    if version < OLDEST_VERSION:
        raise ToolchainError(f"The CmdStan in {cmdstan} is older than {'.'.join(map(str, OLDEST_VERSION))}.")
    if not (cmdstan / "bin" / "stanc").exists():
        raise ToolchainError(f"The CmdStan in {cmdstan} has not been built.")
    prefix = cmdstan.parent.parent if (cmdstan.parent.parent / "conda-meta").is_dir() else None
    own = [*cmdstan.parent.glob("*-conda-*-g++"), *cmdstan.parent.glob("*-apple-*-clang++")] if prefix else []
    compiler = (
        str(own[0])
        if own
        else shutil.which(os.environ.get("CXX") or ("clang++" if sys.platform == "darwin" else "g++"))
    )
    make = (prefix and shutil.which("make", path=cmdstan.parent)) or shutil.which("make")
    if not (compiler and make):
        raise ToolchainError(f"The CmdStan in {cmdstan} has no C++ compiler or no make.")
    return Toolchain(cmdstan, version, compiler, make, prefix)


def _fetch(partial: Path, prefix: Path, progress: Progress) -> None:
    channel = os.environ.get("HSSTAN_CONDA_CHANNEL") or "conda-forge"
    advance: Advance = ignore
    with ExitStack() as bar:

        def on_line(line: str) -> None:
            nonlocal advance
            match line.split():
                case ["size", size]:
                    # Said even when progress is off: nobody should meet a download of this size by surprise.
                    Progress().say(
                        f"Fetching CmdStan {FETCHED_VERSION} and a C++ compiler from {channel}, once: "
                        f"a {int(size) / 1e6:.0f} MB download, about 1.1 GB in {prefix}"
                    )
                    advance = bar.enter_context(progress.task("Fetching", int(size), routine=True))
                case ["got", size]:
                    advance(int(size))

        script = Path(__file__).with_name("fetch.py")
        try:
            Processes().run(
                [sys.executable, "-P", script, f"cmdstan=={FETCHED_VERSION}", channel, partial], on_line=on_line
            )
        except CommandFailed as failure:
            raise ToolchainError(
                f"Could not fetch CmdStan from {channel}. Run 'hsstan setup' where the network is reachable, set "
                f"HSSTAN_CONDA_CHANNEL to a mirror of conda-forge, or set CMDSTAN to a CmdStan of your own.\n{failure}"
            ) from None
