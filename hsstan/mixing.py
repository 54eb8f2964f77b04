"""R-hat and effective sample sizes (Vehtari, Gelman, Simpson, Carpenter and Bürkner 2021).

These equal ArviZ's, but treat many quantities at once: they run between rounds of sampling,
where ArviZ's loop over quantities would take longer than the fit.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft, special

from hsstan.arrays import Floats, Ints, blocks


@dataclass(frozen=True)
class Mixing:
    """One value per quantity."""

    r_hat: Floats
    ess_bulk: Floats
    ess_mean: Floats


@dataclass(frozen=True)
class Moments:
    """One value per quantity, from running sums. With no ranks, ``ess`` and ``r_hat`` are those of the mean."""

    mean: Floats
    sd: Floats
    ess: Floats
    r_hat: Floats


def flat_draws(draws: Floats) -> Floats:
    """With the axes (chain, draw, quantity)."""
    return draws.reshape(*draws.shape[:2], -1)


def measure_mixing(draws: Floats) -> Mixing:
    """``draws`` has the axes (chain, draw, quantity)."""

    def measure(block: Floats) -> Floats:
        halves = _split(block)
        scores = _normal_scores(halves)
        folded = _normal_scores(np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
        # A prior with a tiny shape can leave squares that underflow, or even zero to the last bit in every draw.
        size = np.abs(halves).max(axis=(1, 2), keepdims=True)
        found = [np.maximum(_r_hat(scores), _r_hat(folded)), _ess(scores), _ess(halves / np.where(size, size, 1))]
        return np.where(size.ravel(), found, [[1], [halves[0].size], [halves[0].size]])

    return Mixing(*_by_block(measure, draws))


def ess_tail(draws: Floats) -> Floats:
    """The smaller ESS of the 5% and 95% quantiles. ``draws`` has the axes (chain, draw, quantity)."""

    def measure(block: Floats) -> Floats:
        low, high = np.quantile(block, [0.05, 0.95], axis=(1, 2), keepdims=True)
        return np.minimum(_ess(_split(1.0 * (block <= low))), _ess(_split(1.0 * (block <= high))))

    return _by_block(measure, draws)


def slowest(draws: Floats, count: int) -> Ints:
    """The quantities whose means over eighths of the chains vary most: a quick guess at the smallest ESS."""
    length = draws.shape[1] // 8
    draws = draws[:, : 8 * length]
    means = np.concatenate([chain.reshape(8, length, -1).mean(axis=1) for chain in draws])
    squares = sum(np.einsum("ij,ij->j", chain, chain) for chain in draws) / draws[..., 0].size
    spread = np.maximum(squares - means.mean(axis=0) ** 2, 1e-15 * squares + np.finfo(float).tiny)
    return np.argsort(-means.var(axis=0) / spread, kind="stable")[:count]


def _by_block(measure: Callable[[Floats], Floats], draws: Floats) -> Floats:
    """Apply ``measure`` to blocks with the axes (quantity, chain, draw)."""
    chains, length, count = draws.shape
    parts = (np.ascontiguousarray(draws[..., part].transpose(2, 0, 1)) for part in blocks(count, 4 * chains * length))
    # With no quantities, one that is not kept gives the result its shape.
    return np.concatenate([*map(measure, parts)] or [measure(np.ones((1, chains, length)))[..., :0]], axis=-1)


def _split(block: Floats) -> Floats:
    half = block.shape[2] // 2
    return np.concatenate([block[..., :half], block[..., -half:]], axis=1)


def _normal_scores(block: Floats) -> Floats:
    """Rank-normalise. A rejected transition repeats a draw, so ties share their mean rank."""
    values = block.reshape(len(block), -1)
    size = values.shape[1]
    order = (values.argsort(axis=1) + size * np.arange(len(block))[:, None]).ravel()
    ordered = values.ravel()[order]
    differs = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    differs[::size] = True
    firsts = np.flatnonzero(differs)
    ties = np.diff(firsts, append=len(ordered))
    score_by_half_rank = special.ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    scores = np.empty(len(ordered))
    scores[order] = np.repeat(score_by_half_rank[2 * (firsts % size) + ties - 1], ties)
    return scores.reshape(block.shape)


def _r_hat(block: Floats) -> Floats:
    length = block.shape[2]
    within, between = block.var(axis=2, ddof=1).mean(axis=1), block.mean(axis=2).var(axis=1, ddof=1)
    ratio = np.divide(between, within, out=np.full(len(block), np.inf), where=within > 0)
    return np.sqrt(ratio + (length - 1) / length)


def _ess(block: Floats) -> Floats:
    """Geyer's initial monotone sequence estimator, pooled over chains."""
    count, chains, length = block.shape
    means = block.mean(axis=2, keepdims=True)
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(block - means, padded)
    covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), padded)[:, :length] / length
    within, total = covariance[:, :1] * length / (length - 1), covariance[:, :1] + means.var(axis=1, ddof=1)
    rho = 1 - np.divide(within - covariance, total, out=np.zeros_like(covariance), where=total > 0)
    rho[:, 0] = 1
    n_pairs = max((length - 1) // 2, 1)
    even = rho[:, : 2 * n_pairs : 2]
    pairs = even + rho[:, 1 : 2 * n_pairs : 2]
    kept = np.logical_and.accumulate(pairs > 0, axis=1)
    kept[:, -1] = False
    last = np.arange(count), kept.sum(axis=1)
    remainder = np.where((pairs[last] >= 0) | (even[last] > 0), even[last], 0)
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * kept).sum(axis=1) - 1 + remainder
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))
