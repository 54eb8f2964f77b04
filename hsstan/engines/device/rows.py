"""The design on the device, and its products. It is standardised a block at a time, and never as a whole."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from hsstan.matrices import Rescaled

_ALIGNMENT = 64  # bytes. On the CPU, JAX copies any array that does not start at a multiple of this.
_BLOCK_CELLS = {"cpu": 2**19, "gpu": 2**26}  # a CPU's cache holds a block, and a GPU wants few launches


def _product(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision=lax.Precision.HIGHEST)  # or else a GPU keeps three digits


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rows:
    """``[1, X]``, for a standardised X. A vector of coefficients starts with the intercept.

    NumPy's arrays are seldom aligned as JAX needs. So the leading rows are copied, and ``body`` is a flat view
    from the first aligned number on, whose whole blocks start ``skip`` numbers in.
    """

    head: Array
    body: Array
    skip: Array
    centre: Array
    scale: Array
    block: int = field(metadata={"static": True})
    n_blocks: int = field(metadata={"static": True})
    fuses: bool = field(metadata={"static": True})

    @classmethod
    def of(cls, X: Rescaled, device: Any) -> Self:
        (n, p), values = X.shape, X.values
        block = max(_BLOCK_CELLS[device.platform] // p, 1)
        n_blocks = max(n - _ALIGNMENT, 0) // block
        leading, start = n - n_blocks * block, -values.ctypes.data % _ALIGNMENT // values.itemsize
        body, skip = (values.reshape(-1)[start:], leading * p - start) if n_blocks else (values[0], 0)
        arrays = values[:leading], body, np.int64(skip), X.centre.astype(values.dtype), X.scale
        return cls(*jax.device_put(arrays, device, may_alias=True), block, n_blocks, device.platform == "gpu")  # type: ignore[call-arg]

    def times(self, theta: Array) -> Array:
        """In the precision of X."""
        slopes = (theta[1:] / self.scale).astype(self.head.dtype)
        eta = self._along(1, self.head - self.centre, slopes)
        if self.n_blocks:
            rest = lax.map(lambda number: self._along(1, self._block(number), slopes), jnp.arange(self.n_blocks))
            eta = jnp.append(eta, rest)
        return eta + theta[0].astype(eta.dtype)

    def transposed_times(self, vector: Array) -> Array:
        sums = self._sum(lambda rows, own: self._along(0, rows, own), vector.astype(self.head.dtype))
        return jnp.append(vector.sum(dtype=float), sums / self.scale)

    def cross_products(self, weights: Array) -> Array:
        """Each block is multiplied in the precision of ``weights``."""

        def square(rows: Array, own: Array) -> Array:
            root = jnp.column_stack([jnp.ones_like(own), rows / self.scale.astype(own.dtype)]) * jnp.sqrt(own)[:, None]
            return _product(root.T, root)

        return self._sum(square, weights)

    def _along(self, axis: int, rows: Array, vector: Array) -> Array:
        """A plain sum fuses with reading the block, which a matrix product would first write to a GPU's memory."""
        if self.fuses:
            return (rows * jnp.expand_dims(vector, 1 - axis)).sum(axis)
        return _product(rows, vector) if axis else _product(vector, rows)

    def _block(self, number: Array) -> Array:
        size = self.block * len(self.centre)
        return lax.dynamic_slice(self.body, [self.skip + number * size], [size]).reshape(self.block, -1) - self.centre

    def _sum(self, term: Callable[[Array, Array], Array], by_row: Array) -> Array:
        """Over the blocks, in double precision."""
        total = term(self.head - self.centre, by_row[: len(self.head)]).astype(float)
        if not self.n_blocks:
            return total
        rest = by_row[len(self.head) :].reshape(self.n_blocks, self.block)
        return lax.fori_loop(0, self.n_blocks, lambda i, so_far: so_far + term(self._block(i), rest[i]), total)
