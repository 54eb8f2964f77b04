"""Blocks of rows that all have one shape, so that one compiled program serves any number of rows."""

from collections.abc import Iterator, Sequence

import numpy as np


def padded(arrays: Sequence[np.ndarray], size: int) -> Iterator[tuple[slice, list[np.ndarray]]]:
    """The rows that lead each block, and the block of each array. The last is filled up by repeating its rows."""
    count = len(arrays[0])
    for start in range(0, count, size):
        rows = slice(start, min(start + size, count))
        yield rows, [np.resize(own[rows], (size, *own.shape[1:])) for own in arrays]
