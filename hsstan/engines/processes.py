"""Child processes that never outlive the call that started them."""

import collections
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

import psutil

T = TypeVar("T")
_LOCK = threading.Lock()
_enclosing: ContextVar["Processes | None"] = ContextVar("enclosing", default=None)


class CommandFailed(Exception):
    """The message holds the exit status and the last lines of output."""


class Processes:
    """Runs commands from any thread, until it is stopped. One that is made inside another's job stops with it."""

    def __init__(self) -> None:
        enclosing = _enclosing.get()
        self._lineage: tuple[Processes, ...] = (self, *(enclosing._lineage if enclosing else ()))
        self._running: set[psutil.Popen] = set()  # of those inside it too
        self._stopped = False

    def run(
        self,
        command: Sequence[str | Path],
        *,
        environment: Mapping[str, str] | None = None,
        folder: Path | None = None,
        on_line: Callable[[str], None] | None = None,
    ) -> None:
        """Run to the end. If Python is killed outright, the child dies of SIGPIPE at its next line of output."""
        with _LOCK:
            self.raise_if_stopped()
            process = psutil.Popen(
                command,
                env=environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
            for owner in self._lineage:
                owner._running.add(process)
        tail: collections.deque[str] = collections.deque(maxlen=20)
        with process:
            try:
                for line in process.stdout or ():
                    tail.append(line)
                    if on_line:
                        on_line(line)
            except BaseException:
                _kill(process)
                raise
            finally:
                with _LOCK:
                    for owner in self._lineage:
                        owner._running.discard(process)
        if process.returncode:
            raise CommandFailed(f"exit status {process.returncode}\n{''.join(tail).rstrip()}")

    def raise_if_stopped(self) -> None:
        if any(owner._stopped for owner in self._lineage):
            raise CancelledError

    def map(self, job: Callable[[int], T], count: int, at_once: int) -> list[T]:
        """``job(0)`` to ``job(count - 1)`` in threads. One failure or an interrupt stops them all."""
        with ThreadPoolExecutor(at_once, initializer=_enclosing.set, initargs=(self,)) as pool:
            try:
                futures = [pool.submit(job, index) for index in range(count)]
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                self._stop()
                raise
        return [future.result() for future in futures]

    def _stop(self) -> None:
        with _LOCK:
            self._stopped = True
            for process in self._running:
                _kill(process)


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        process.suspend()  # so that it starts no child after they are listed
        for child in process.children():
            _kill(child)
        process.kill()


class _Terminated(BaseException):
    pass


@contextmanager
def unwind_on_sigterm() -> Iterator[None]:
    """Let SIGTERM run the block's clean-up before it ends Python. A handler of the caller's own is left alone."""

    def unwind(*_: object) -> None:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM) from None  # process 1 of a container ignores the signal
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
