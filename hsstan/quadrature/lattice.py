"""Many rows by way of few nodes. Whatever is wanted of a row is a smooth function of its value and its noise."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from hsstan.arrays import Floats, Ints, blocks

STEPS = (0.1, 0.2)  # of a z-score near zero, and of the noise's log scale
_BEND = 4.0  # beyond this z-score, the steps grow in proportion to it
_FEW_ROWS, _FEW_IN_CELL = 300, 4  # so few are their own nodes
_MOST_HALVINGS = 10


class _Axis(NamedTuple):
    """Node k is at ``value(k)``. A row lies ``fraction`` of the way from node ``cell`` to the next."""

    cell: Ints
    fraction: Floats
    offsets: Ints  # of the nodes that a cell reads
    value: Callable[[np.ndarray], Floats]

    def weights(self, fraction: Floats) -> Floats:
        """Lagrange's, by row and offset."""
        powers = np.vander(fraction, len(self.offsets))
        return powers @ np.linalg.inv(np.vander(self.offsets))

    @property
    def middle(self) -> float:
        return 0.5 * (len(self.offsets) > 1)


def _exact_axis(values: Floats) -> _Axis:
    cell, distinct = pd.factorize(values)
    return _Axis(cell, np.zeros(len(values)), np.zeros(1, int), lambda node: distinct[node.astype(int)])


def _even_axis(position: Floats, order: int, value: Callable[[np.ndarray], Floats]) -> _Axis:
    cell = np.floor(position)
    return _Axis(cell.astype(int), position - cell, np.arange(order) - (order - 1) // 2, value)


class Lattice:
    """Its nodes are ``x`` and ``s``: those of the crowded cells, and then the ``lone`` rows themselves."""

    def __init__(
        self, x: Floats, s: Floats, discrete: bool, steps: tuple[float, float] = STEPS, order: int = 6
    ) -> None:
        bent = steps[0] / _BEND
        first = (
            _exact_axis(x)
            if discrete
            else _even_axis(np.arcsinh(x / _BEND) / bent, order, lambda node: _BEND * np.sinh(node * bent))
        )
        second = _even_axis(s / steps[1], order, lambda node: node * steps[1]) if np.ptp(s) else _exact_axis(s)
        self._axes, width = (first, second), 2**32
        cell, keys = pd.factorize(first.cell * width + second.cell + width // 2)
        crowded = (np.bincount(cell) > _FEW_IN_CELL) & (len(x) > _FEW_ROWS)
        self.rows, self.lone = np.flatnonzero(crowded[cell]), np.flatnonzero(~crowded[cell])
        self.cell, keys = (crowded.cumsum() - 1)[cell[self.rows]], keys[crowded]
        stencil = (first.offsets[:, None] * width + second.offsets).ravel()
        corners, nodes = pd.factorize((keys[:, None] + stencil).ravel())
        self._corners = corners.reshape(len(keys), len(stencil)).astype(np.int32)
        self.x = np.concatenate([first.value(nodes // width), x[self.lone]])
        self.s = np.concatenate([second.value(nodes % width - width // 2), s[self.lone]])
        self.middles = (
            first.value(keys // width + first.middle),
            second.value(keys % width - width // 2 + second.middle),
        )
        self._lone_nodes = np.arange(len(nodes), len(self.x))

    def counts(self) -> Floats:
        """A sum over the rows is a sum over the nodes with these weights."""
        counts = np.zeros(len(self.x))
        counts[self._lone_nodes] = 1
        return counts + sum(matrix.sum(axis=0) for _, matrix in self._matrices())

    def at_rows(self, values: Floats) -> Floats:
        result = np.empty((len(self.rows) + len(self.lone), values.shape[1]))
        result[self.lone] = values[self._lone_nodes]
        for rows, matrix in self._matrices():
            result[rows] = matrix @ values
        return result

    def at_middles(self, values: Floats) -> Floats:
        first, second = (axis.weights(np.array([axis.middle])) for axis in self._axes)
        return np.einsum("k,ckq->cq", np.outer(first, second).ravel(), values[self._corners])

    def draw_nodes(self, rng: np.random.Generator, draws: int) -> Ints:
        """For each draw and row, a node at random with its weight as its probability. The order must be 2."""
        nodes, place = np.empty((draws, len(self.rows) + len(self.lone)), int), self.cell * self._corners.shape[1]
        for axis, stride in zip(self._axes, (len(self._axes[1].offsets), 1), strict=True):
            if axis.middle:
                place = place + stride * (rng.random((draws, len(self.rows))) < axis.fraction[self.rows])
        nodes[:, self.rows], nodes[:, self.lone] = self._corners.ravel()[place], self._lone_nodes
        return nodes

    def _matrices(self) -> Iterator[tuple[Ints, sparse.csr_array]]:
        size = self._corners.shape[1]
        for part in blocks(len(self.rows), 2 * size):
            rows = self.rows[part]
            weights = np.einsum("ri,rj->rij", *(axis.weights(axis.fraction[rows]) for axis in self._axes)).ravel()
            starts = size * np.arange(len(rows) + 1, dtype=np.int32)
            nodes = self._corners[self.cell[part]].ravel()
            yield rows, sparse.csr_array((weights, nodes, starts), (len(rows), len(self.x)))


def evaluate(
    function: Callable[[Floats, Floats], Floats],
    x: Floats,
    s: Floats,
    discrete: bool,
    tolerance: float,
    halvings: int = 0,
) -> Floats:
    """``function(x, s)``, which has a row for each. Cells whose middle is missed by the tolerance are split."""
    lattice = Lattice(x, s, discrete, (STEPS[0] / 2**halvings, STEPS[1] / 2**halvings))
    values = function(np.append(lattice.x, lattice.middles[0]), np.append(lattice.s, lattice.middles[1]))
    at_nodes, at_middles = np.vsplit(values, [len(lattice.x)])
    result = lattice.at_rows(at_nodes)
    missed = np.abs(lattice.at_middles(at_nodes) - at_middles).max(axis=1) > tolerance
    if missed.any() and halvings < _MOST_HALVINGS:
        rows = lattice.rows[missed[lattice.cell]]
        result[rows] = evaluate(function, x[rows], s[rows], discrete, tolerance, halvings + 1)
    return result
