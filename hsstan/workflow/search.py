"""Forward search: add, one at a time, the term that brings the submodel nearest to the whole fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.cluster import vq

from hsstan.arrays import Floats, Ints, blocks
from hsstan.design.recipe import Recipe
from hsstan.results.record import Model, Record
from hsstan.workflow.projection import (
    RANK_TOLERANCE,
    Basis,
    Projected,
    Unit,
    condensed,
    cross_products,
    orthonormaliser,
    solve,
    take_columns,
    target_for,
)
from hsstan.workflow.targets import cuts_of

_CLUSTERS, _FEWEST_CLUSTERS = 20, 4
_DRAWS, _DRAW_CELLS = (100, 2000), 4e6  # that are clustered
_POOL, _POOL_CELLS = (500, 5000), 2e7  # columns that are searched
_SHORTLIST, _CLOSE = 8, 0.6  # terms are fitted in full when a score test gives them this share of the best gain


@dataclass(frozen=True)
class Terms:
    """The shrunk terms, each a run of columns that enters whole; and the columns that are always in."""

    labels: Sequence[str]
    starts: Ints
    widths: Ints
    free: Ints

    @classmethod
    def of(cls, model: Model) -> Self:
        free, labels, widths = model.recipe.free(), model.terms, np.ones(len(model.terms), int)
        if isinstance(model.recipe, Recipe):
            present = [block for block in model.recipe.blocks if block.width]
            labels, widths = [block.name for block in present], np.array([block.width for block in present], int)
        starts = widths.cumsum() - widths
        shrunk = np.flatnonzero(~free[starts])
        return cls([labels[term] for term in shrunk], starts[shrunk], widths[shrunk], np.flatnonzero(free))

    def own_columns(self, terms: Sequence[int] | Ints) -> Ints:
        runs = [range(self.starts[term], self.starts[term] + self.widths[term]) for term in terms]
        return np.array([column for run in runs for column in run], int)

    def columns(self, terms: Sequence[int]) -> Ints:
        """Those of a submodel."""
        return np.union1d(self.free, self.own_columns(terms))


def forward_search(tables: Sequence[Record], terms: Terms, size: int, seed: int) -> list[int]:
    """Imputed tables share one order of entry, which suits them best in sum."""
    tables = list(map(condensed, tables))
    rng, pool = np.random.default_rng(seed), _pool(tables, terms, size)
    clusters = max(_CLUSTERS // len(tables), _FEWEST_CLUSTERS)
    searches = [_Search(rng, table, terms, pool, clusters) for table in tables]
    ranking: list[int] = []
    fits = [search.fit(ranking) for search in searches]
    for _ in range(size):
        pairs = list(zip(searches, fits, strict=True))
        gains = np.sum([search.gains(*fit) for search, fit in pairs], axis=0)
        gains[np.isin(pool, ranking)] = -np.inf
        best = np.argsort(-gains, kind="stable")[: 1 if searches[0].target.least_squares else _SHORTLIST]
        shortlist = [int(pool[at]) for at in best if at == best[0] or gains[at] > _CLOSE * max(gains[best[0]], 0)]
        tried = [[search.fit([*ranking, term], fit[1]) for search, fit in pairs] for term in shortlist]
        losses = [sum(search.shares @ fit[1].loss for search, fit in zip(searches, own, strict=True)) for own in tried]
        ranking.append(shortlist[winner := int(np.argmin(losses))])
        fits = tried[winner]
    return ranking


def _pool(tables: Sequence[Record], terms: Terms, size: int) -> Ints:
    """The terms to search among: all of them, or of very many, those with the largest effects."""
    most = np.clip(_POOL_CELLS / len(tables[0].y), *_POOL)
    if terms.widths.sum() <= most:
        return np.arange(len(terms.labels))
    squares = np.zeros(len(tables[0].sd))
    for table in tables:
        beta = table.parameters["beta"].reshape(table.n_draws, len(squares), -1)
        for part in blocks(len(squares), beta[:, 0].size):
            squares[part] += ((beta[:, part] * table.sd[part, None]) ** 2).mean(axis=(0, 2))
    totals = np.append(0, squares.cumsum())
    order = np.argsort(totals[terms.starts] - totals[terms.starts + terms.widths], kind="stable")
    return np.sort(order[: max(terms.widths[order].cumsum().searchsorted(most), size)])


class _Search:
    """One table's side of the search. Its draws are clustered, and each cluster is projected as one."""

    def __init__(self, rng: np.random.Generator, record: Record, terms: Terms, pool: Ints, clusters: int) -> None:
        self._record, self._terms, self._widths = record, terms, terms.widths[pool]
        self._candidates = Unit.of(take_columns(record.X, terms.own_columns(pool)), record.weights).values
        draws = np.clip(_DRAW_CELLS / (len(record.y) * cuts_of(record.model.family)), *_DRAWS)
        target = target_for(record.thinned(int(draws)))
        members = _cluster(rng, target.eta - target.fixed, clusters)
        self.target, self.shares = target.pooled(members / members.sum(axis=1, keepdims=True)), members.mean(axis=1)

    def fit(self, ranking: Sequence[int], near: Projected | None = None) -> tuple[Basis, Projected]:
        basis = Basis.of(take_columns(self._record.X, self._terms.columns(ranking)), self._record.weights)
        return basis, solve(self.target, basis, near)

    def gains(self, basis: Basis, fit: Projected) -> Floats:
        """What each term should take off the divergence, by a score test. That is exact for least squares."""
        found, Q, R = self.target.expand(fit.eta, fit.extra), basis.columns, self._residuals(basis)
        count, K, n = found.score.shape
        squares = (found.score.reshape(-1, n) @ R) ** 2
        if not self.target.least_squares:
            # Each class is taken alone. A column's curvature is what the others leave of it.
            weights = np.einsum("dkkn->dkn", found.information).reshape(-1, n)
            weights = np.maximum(weights, 1e-8 * weights.mean(axis=1, keepdims=True) + 1e-300)
            inverse_roots = np.linalg.inv(np.linalg.cholesky(cross_products(Q, weights)))
            whole = weights @ R**2
            left = whole - [
                (((root @ (Q.T * own)) @ R) ** 2).sum(axis=0) for root, own in zip(inverse_roots, weights, strict=True)
            ]
            squares /= np.maximum(left, 1e-9 * whole) + 1e-300
        gains = np.add.reduceat(squares.reshape(count, K, -1).sum(axis=1), self._widths.cumsum() - self._widths, axis=1)
        loss = found.loss[:, None]
        return self.shares @ (self.target.divergence(loss) - self.target.divergence(loss - gains / 2))

    def _residuals(self, basis: Basis) -> Floats:
        """What each term adds to the basis, as orthonormal columns and columns of zeros."""
        weights, Q = basis.weights, basis.columns
        R = self._candidates - Q @ ((Q.T * weights) @ self._candidates)
        for end, width in zip(self._widths.cumsum()[self._widths > 1], self._widths[self._widths > 1], strict=True):
            own = R[:, end - width : end] @ orthonormaliser(R[:, end - width : end], weights)
            R[:, end - width : end] = np.pad(own, ((0, 0), (0, width - own.shape[1])))
        length = np.sqrt(weights @ R**2)
        return R / np.where(length > RANK_TOLERANCE, length, np.inf)


def _cluster(rng: np.random.Generator, eta: Floats, count: int) -> Floats:
    """A row of zeros and ones for each k-means cluster of the draws."""
    points = (eta - eta.mean(axis=0)).reshape(len(eta), -1)
    points /= np.abs(points).max() or 1
    points /= np.sqrt(np.vecdot(points, points).mean()) or 1
    centres = vq.kmeans(points, points[rng.permutation(len(points))[:count]], thresh=1e-3)[0]
    codes = vq.vq(points, centres)[0]
    return 1.0 * (codes == np.unique(codes)[:, None])
