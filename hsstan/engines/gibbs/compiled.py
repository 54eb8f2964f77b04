"""How the kernels are compiled."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from hsstan.engines.cache import cache_folder
from hsstan.priors import tables

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise. NaN keeps its meaning, and rejects any proposal that meets one.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(tables.__file__)]
_VERSION = hashlib.sha256(b"".join([os.fsencode(__file__), *map(Path.read_bytes, _SOURCES)]))
_FOLDER = cache_folder() / "kernels" / _VERSION.hexdigest()[:20]


def is_new() -> bool:
    """Whether these sources have yet to be compiled into this cache."""
    return not any(_FOLDER.rglob("*.nbc"))


def kernel(function: Function) -> Function:
    """Compile for calls from other kernels."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def leaf(function: Function) -> Function:
    """A kernel that allocates nothing. It counts no references, which would take longer than its work."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **_OPTIONS)(function))


def entry(function: Function) -> Function:
    """Compile for calls from Python, and keep the result.

    numba would miss a change to a callee in another file, so the folder is named for all the sources.
    """
    own, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_FOLDER)
    try:
        return cast(Function, numba.njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = own
