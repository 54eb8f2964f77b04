"""Array types, and a way to work through big arrays in bounded memory."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

_BLOCK_CELLS = 2**19


def spaced(count: int, most: int) -> Ints:
    """At most ``most`` of the positions below ``count``, evenly apart.

    >>> spaced(10, 4).tolist()
    [0, 2, 5, 7]
    """
    return np.arange(min(count, most)) * count // min(count, most)


def blocks(count: int, cells_each: int, *, at_least: int = 1) -> Iterator[slice]:
    """Slices that cover ``count`` items, each slice holding a few megabytes of numbers."""
    size = max(at_least, _BLOCK_CELLS // max(cells_each, 1))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
