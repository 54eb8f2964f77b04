"""How the kernels are compiled."""

import functools
import hashlib
import inspect
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from hsstan.engines.cache import cache_folder
from hsstan.priors import tables
from hsstan.progress import Progress

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise. NaN keeps its meaning, and rejects any proposal that meets one.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


@functools.cache
def _folder(package: Path) -> Path:
    """Named for the sources of this package of kernels, and of those that it may call."""
    sources = sorted({*Path(__file__).parent.glob("*.py"), *package.glob("*.py"), Path(tables.__file__)})
    version = hashlib.sha256(b"".join([os.fsencode(package), *map(Path.read_bytes, sources)]))
    return cache_folder() / "kernels" / version.hexdigest()[:20]


def compiling(function: Any, what: str, progress: Progress) -> AbstractContextManager[object]:
    """Explains the wait of an entry's first call, if it has yet to be compiled into this cache."""
    known = any(_folder(Path(inspect.getfile(function.py_func)).parent).rglob(f"*.{function.__name__}-*.nbc"))
    return nullcontext() if known else progress.task(f"Compiling {what}, once (under a minute)")


def kernel(function: Function) -> Function:
    """Compile for calls from other kernels."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def leaf(function: Function) -> Function:
    """A kernel that allocates nothing. It counts no references, which would take longer than its work."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **_OPTIONS)(function))


class _SelfContained(numba.core.compiler.Compiler):  # type: ignore[misc]
    """An entry calls its own copies of the kernels, as it does when it is read from the cache.

    Otherwise a fresh one would call the originals, which round differently, and a seed's first fit would not repeat.
    The copies must have no symbols: LLVM changes their arguments, and later code in the process would link to them.
    """

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        library = self.state.library = self.state.targetctx.codegen().create_library(function.__qualname__)
        library.enable_object_caching()
        optimise = library._optimize_final_module

        def optimise_and_seal() -> None:
            optimise()
            for own in library._final_module.functions:
                if own.linkage.name in ("linkonce_odr", "internal"):
                    own.linkage = "private"

        library._optimize_final_module = optimise_and_seal
        return super().compile_extra(function)


def entry(function: Function) -> Function:
    """Compile for calls from Python, and keep the result.

    numba would miss a change to a callee in another file, so the folder is named for all the sources.
    """
    own, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_folder(Path(inspect.getfile(function)).parent))
    try:
        return cast(
            Function, numba.njit(cache=True, pipeline_class=_SelfContained, no_cfunc_wrapper=True, **_OPTIONS)(function)
        )
    finally:
        numba.config.CACHE_DIR = own
