"""Which device samples, and which models it can. Importing this does not import JAX."""

from typing import TYPE_CHECKING

import numpy as np

from hsstan.engines.plan import Plan
from hsstan.engines.segment import most_kept
from hsstan.errors import InputError, check_choice, refuse_any
from hsstan.machine import importing_jax, require_memory

if TYPE_CHECKING:
    import jax

METHOD = "device"  # what fit.method says
_MOST_COLUMNS = 10_000  # a sweep factors a square matrix of this order


def find_device(name: str) -> "jax.Device":
    check_choice("device", name, ("gpu", "cpu"))
    with importing_jax(f"device={name!r}"):
        import jax
    try:
        return jax.devices(name)[0]
    except RuntimeError as error:
        remedy = (
            'Install JAX for your GPU, as with pip install "jax[cuda12]", or use device="cpu" for the same sampler.'
            if name == "gpu"
            else "Add cpu to JAX_PLATFORMS, or unset it."
        )
        raise InputError(f"device={name!r}, but JAX sees no {name.upper()} here. {remedy}") from error


def refuse(obstacles: dict[str, bool]) -> None:
    refuse_any(obstacles, "device= does not take {}. Change that, or leave device= out.")


def require_room(X: np.ndarray, plan: Plan) -> None:
    """In the host's memory."""
    n, p = X.shape
    refuse({f"more than {_MOST_COLUMNS:,} columns, and X has {p:,}": p > _MOST_COLUMNS})
    at_once, stored = min(plan.cores, plan.chains), plan.chains * most_kept(plan.chains, plan.most_stored, p)
    numbers = (12 + 6 * at_once) * p**2 + (20 + 8 * at_once) * n + 1.2 * stored * p
    require_memory(X.nbytes + 8.0 * numbers, f"Fitting {n:,} rows and {p:,} columns", "Use fewer columns or cores.")
