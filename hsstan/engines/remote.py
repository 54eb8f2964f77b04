"""Run jobs on a user's executor, with the same result to the last bit as here."""

import functools
import io
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

import cloudpickle
import numpy as np

from hsstan.errors import InputError, SamplingError, ToolchainError
from hsstan.machine import one_blas_thread
from hsstan.version import __version__

A = TypeVar("A")
T = TypeVar("T")


class Executor(Protocol):
    """As in ``concurrent.futures``. Of a future, only ``result()`` and ``cancel()`` are used."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any: ...


@contextmanager
def submitted(executor: Executor, job: Callable[[A], T], arguments: Iterable[A]) -> Iterator[list[Callable[[], T]]]:
    """For each argument, a function that waits for ``job(argument)``. Those not waited for are cancelled."""
    payload = _pickled(job)
    futures: dict[int, Any] = {}

    def wait(number: int) -> T:
        returned = futures[number].result()
        del futures[number]
        if isinstance(returned, Exception):
            raise returned
        return pickle.loads(returned)

    try:
        for number, argument in enumerate(arguments):
            futures[number] = executor.submit(hsstan_task, __version__, payload, _pickled(argument))
        yield [functools.partial(wait, number) for number in futures]
    finally:
        for future in futures.values():
            future.cancel()


def hsstan_task(version: str, payload: bytes, argument: bytes) -> bytes | Exception:
    """hsstan's own errors are returned, since some executors would turn them into text."""
    if version != __version__:
        return SamplingError(f"A worker has hsstan {__version__}, and the caller {version}. Install the same on both.")
    job = pickle.loads(payload)
    try:
        with one_blas_thread():
            return _pickled(job(pickle.loads(argument)))
    except (InputError, SamplingError, ToolchainError) as error:
        return error


class _LayoutPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps a view's strides, since sums round differently with each layout in memory."""

    def reducer_override(self, value: Any) -> Any:
        base = value.base if type(value) is np.ndarray and value.dtype == float and not value.flags.forc else None
        if isinstance(base, np.ndarray) and base.flags.forc and base.dtype == float:
            return _view, (base, value.shape, value.ctypes.data - base.ctypes.data, value.strides)
        return super().reducer_override(value)


def _view(base: np.ndarray, shape: tuple[int, ...], offset: int, strides: tuple[int, ...]) -> np.ndarray:
    return np.ndarray(shape, float, base.ravel("K"), offset, strides)


def _pickled(value: Any) -> bytes:
    """Here rather than by the executor, which may take no closure, or hand over arrays that are read-only."""
    _LayoutPickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()
