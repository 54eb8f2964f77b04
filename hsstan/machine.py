"""The CPUs and memory allotted to this process, which on a cluster are less than the machine has."""

import math
import os
import resource
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from hsstan.errors import InputError, needs_extra

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_BLAS_LOCK = threading.Lock()
_blas_limits: list[threadpool_limits] = []


def _cgroup_settings(name: str, controller: str = "") -> Iterator[list[str]]:
    """The setting in this process's control group and in each above it. Version 2 has no controller name."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            files = (_CGROUPS / controller / folder / name for folder in (own, *own.parents))
            yield from (file.read_text().split() for file in files if file.exists())


def allotted_cpus() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += [math.ceil(int(quota) / int(period)) for quota, period in _cgroup_settings("cpu.max") if quota != "max"]
    # Not every cluster binds a job to its CPUs.
    slurm = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    if slurm.isdigit():
        limits.append(int(slurm))
    return max(1, min(limits))


def allotted_memory() -> int:
    settings = [*_cgroup_settings("memory.max"), *_cgroup_settings("memory.limit_in_bytes", "memory")]
    limits = [psutil.virtual_memory().total, *(int(limit) for (limit,) in settings if limit != "max")]
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    return min(limits if address_space == resource.RLIM_INFINITY else [*limits, address_space])


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The chains have the CPUs, and BLAS rounds differently with each number of threads.

    The limit is the whole process's, so it is lifted only when the last thread that needs it is done.
    """
    with _BLAS_LOCK:
        _blas_limits.append(threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _BLAS_LOCK:
            _blas_limits.pop().restore_original_limits()


@contextmanager
def importing_jax(user: str) -> Iterator[None]:
    """Its import draws from NumPy's global generator, which the caller may have seeded."""
    state = np.random.get_state()  # noqa: NPY002
    with needs_extra("deep", user, "JAX and optax"):
        yield
    np.random.set_state(state)  # noqa: NPY002


def require_memory(size: float, job: str, remedy: str) -> None:
    """Refuse at once a job that would be killed for its size later."""
    allotted = allotted_memory()
    if size > allotted:
        raise InputError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory, and this process may use {allotted / 1e9:,.1f} GB. "
            f"{remedy}"
        )
