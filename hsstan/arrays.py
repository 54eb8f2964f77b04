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


def thinning(count: int, most: int) -> int:
    """The least power of two whose multiples below ``count`` number at most ``most``.

    >>> thinning(10, 10), thinning(11, 10), thinning(21, 10)
    (1, 2, 4)
    """
    return 2 ** max((count - 1) // most, 0).bit_length()


def blocks(count: int, cells_each: int, *, at_least: int = 1) -> Iterator[slice]:
    """Slices that cover ``count`` items, each slice holding a few megabytes of numbers."""
    size = max(at_least, _BLOCK_CELLS // max(cells_each, 1))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
