"""The folder that keeps the fetched toolchain and the compiled programs."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs

from hsstan.errors import ToolchainError
from hsstan.progress import Progress


def cache_folder() -> Path:
    return Path(os.environ.get("HSSTAN_CACHE") or platformdirs.user_cache_dir("hsstan")).expanduser().absolute()


def make_once(target: Path, make: Callable[[Path], None], progress: Progress) -> None:
    """Have ``make`` write the file or folder ``target``, once however many processes ask.

    It is made under another name and renamed into place, so whatever exists is whole.
    """
    if target.exists():
        return
    from filelock import FileLock

    partial = target.with_name(f"{target.name}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(target.with_name(f"{target.name}.lock"))
        try:
            lock.acquire(blocking=False)
        except TimeoutError:
            with progress.task("Waiting for another process that is setting up the same cache"):
                lock.acquire()
        try:
            if not target.exists():
                shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
                partial.mkdir()
                make(partial / target.name)
                (partial / target.name).rename(target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            lock.release()
    except OSError as error:
        raise ToolchainError(
            f"Could not write to the cache in {cache_folder()}: {error}. "
            "Set HSSTAN_CACHE to a writable folder with 1.5 GB free."
        ) from error
