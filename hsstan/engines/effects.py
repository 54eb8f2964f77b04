"""Group effects: their sds in the pilot fit, and the coordinates of ``stan/groups/some/groups.stan``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hsstan.arrays import Floats, Ints, blocks
from hsstan.engines.problem import EffectSet
from hsstan.engines.quadratic import Absorbed, probes

_LOG_SDS = np.linspace(-14, 6, 401)


class Spreads(NamedTuple):
    """For each set of effects: the posterior mean and sd of its log sd, and how many effects the data resolve."""

    log_sd: Floats
    uncertainty: Floats
    resolved: Floats

    def precision(self, sets: Sequence[EffectSet]) -> Floats:
        return np.repeat(np.exp(-2 * self.log_sd), [own.positions.stop - own.positions.start for own in sets])


def update_spreads(sets: Sequence[EffectSet], old: Spreads, fit: Absorbed, effects: Floats, scale: float) -> Spreads:
    """As if each set's effects were all observed with one noise variance, and their mean were not."""
    trial = probes(len(effects), 16)
    kept = 1 - (trial * fit.solve(trial)).sum(axis=1) * old.precision(sets)  # one less each shrinkage weight
    found = []
    for own, log_sd in zip(sets, old.log_sd, strict=True):
        estimates, share = effects[own.positions], float(np.clip(kept[own.positions].mean(), 1e-6, 1 - 1e-12))
        total = np.exp(2 * _LOG_SDS) + np.exp(2 * log_sd) * (1 - share) / share
        density = -0.5 * ((len(estimates) - 1) * np.log(total) + estimates @ estimates / share**2 / total)
        density += _LOG_SDS - 2 * np.log1p(np.exp(2 * _LOG_SDS) / (3 * scale**2))
        mass = np.exp(density - density.max())
        mean = np.average(_LOG_SDS, weights=mass)
        variance = max(np.average((_LOG_SDS - mean) ** 2, weights=mass), 0.5 / len(estimates))
        found.append((mean, np.sqrt(variance), share * len(estimates)))
    return Spreads(*np.transpose(found))


@dataclass(frozen=True)
class EffectCoordinates:
    """The fields are the Stan program's data of the same names."""

    effect_h: Floats
    effect_common: Floats
    effect_score: Floats
    effect_by_theta: Floats
    effect_by_beta: Floats
    theta_by_effect: Floats
    coupling: sparse.csr_array
    coupling_left: Floats
    coupling_right: Floats

    @classmethod
    def empty(cls, m: int, p: int) -> "EffectCoordinates":
        none, square = np.empty(0), np.empty((0, 0))
        by_theta, by_beta = np.empty((0, m)), np.empty((0, p))
        return cls(none, none, none, by_theta, by_beta, by_theta.T, sparse.csr_array((0, 0)), square, square)

    def data(self) -> dict[str, Any]:
        sizes = {"n_effects": len(self.effect_h), "n_couplings": self.coupling.nnz, "rank": len(self.coupling_right)}
        columns, starts = self.coupling.indices + 1, self.coupling.indptr + 1
        return (
            vars(self) | sizes | {"coupling": self.coupling.data, "coupling_column": columns, "coupling_start": starts}
        )

    def effects(
        self, sets: Sequence[EffectSet], z: Floats, sds: Floats, atanh_cor: Floats, theta: Floats, beta: Floats
    ) -> Floats:
        """Rows are draws, and ``theta`` has yet to make up for the effects."""
        pull = self.effect_score + theta @ self.effect_by_theta.T + beta @ self.effect_by_beta.T
        (effects, innovations), pairs = np.zeros((2, *z.shape)), iter(atanh_cor.T[..., None])
        for c, (own, before, _) in enumerate(sets):
            sd, prior_mean = sds[:, [c]], np.zeros(1)
            for earlier, angle in zip(sets[c - before : c], pairs, strict=False):
                prior_mean = prior_mean + sd * np.tanh(angle) * innovations[:, earlier.positions]
                sd = sd / np.cosh(angle)
            coupled = effects @ self.coupling[own].T + effects @ self.coupling_right.T @ self.coupling_left[own].T
            scale = (sd**-2 + self.effect_h[own]) ** -0.5
            d, centre = scale * self.effect_common[own], scale * (pull[:, own] + coupled + prior_mean / sd**2)
            s2 = 1 - np.vecdot(d, d)
            shift = np.vecdot(d, centre) / s2 + np.vecdot(d, z[:, own]) / (np.sqrt(s2) + s2)
            effects[:, own] = scale * (centre + z[:, own] + d * shift[:, None])
            innovations[:, own] = (effects[:, own] - prior_mean) / sd
        return effects


def integrate_effects(A: Floats, Z: sparse.csc_array, intercepts: Ints, precision: Floats) -> tuple[Floats, Floats]:
    """``A`` with the effects integrated out, and the means that make their columns orthogonal to the intercepts'."""
    basis, R = np.linalg.qr(A[:, intercepts])
    marginal = _with_intercepts(A[:, intercepts], Z, precision).residuals(A)
    return np.vstack([basis.T @ A, marginal]), np.linalg.solve(R, basis.T @ Z)


def choose_effect_coordinates(
    sets: Sequence[EffectSet],
    A: Floats,
    Z: sparse.csc_array,
    intercepts: Ints,
    means: Floats,
    precision: Floats,
    theta: Floats,
    beta: Floats,
    effects: Floats,
) -> EffectCoordinates:
    """Each set is given the coefficients and the sets before it, with later sets and the intercepts integrated out."""
    total, N, gram = len(effects), A[:, intercepts], sparse.csr_array(Z.T @ Z)
    (h, common, score), by_coefficient = np.empty((3, total)), np.empty((total, A.shape[1]))
    left, right = np.zeros((total, len(means) + len(sets))), np.vstack([means, np.zeros((len(sets), total))])
    couplings = []
    for c, (own, _, _) in enumerate(sets):
        columns, later = Z[:, own], _with_intercepts(N, Z[:, own.stop :], precision[own.stop :])
        by_coefficient[own] = -columns.T @ later.residuals(A)[: len(A)]
        by_sum = later.residuals(columns.sum(axis=1)[:, None])[: len(A), 0] @ Z  # exact for the set's mean
        alone = gram.diagonal()[own] + 1e-100
        h[own], common[own] = _diagonal_less_mean(columns, later, alone, by_sum[own].sum())
        # What the later sets absorb of a level's own precision, they absorb of its ties to earlier sets too.
        share, earlier = h[own] / alone, np.arange(total) < own.start
        coupling = sparse.csr_array(sparse.diags_array(-share) @ gram[own] @ sparse.diags_array(1.0 * earlier))
        left[own, : len(means)] = share[:, None] * (columns.T @ N)
        right[len(means) + c] = -by_sum - coupling.sum(axis=0) - left[own].sum(axis=0) @ right
        left[own, len(means) + c] = h[own] / h[own].sum()
        # The pilot's effects are where the others' pull leaves them.
        score[own] = (h + precision)[own] * effects[own] - common[own] * (common[own] @ effects[own])
        score[own] -= by_coefficient[own] @ np.append(theta, beta) + coupling @ effects
        score[own] -= left[own] @ (right @ (effects * earlier))
        couplings.append(coupling)
    by_effect = np.zeros((len(theta), total))
    by_effect[intercepts] = -means
    by_theta, by_beta = np.hsplit(by_coefficient, [len(theta)])
    return EffectCoordinates(
        h, common, score, by_theta, by_beta, by_effect, sparse.vstack(couplings, "csr"), left, right
    )


def _with_intercepts(N: Floats, Z: sparse.csc_array, precision: Floats) -> Absorbed:
    return Absorbed(sparse.hstack([Z, sparse.csc_array(N)], "csc"), np.pad(precision, (0, N.shape[1])))


def _diagonal_less_mean(
    columns: sparse.csc_array, later: Absorbed, alone: Floats, total: float
) -> tuple[Floats, Floats]:
    """h and c such that ``diag(h) - c c'`` has about the diagonal of these effects' precision, and its sum."""
    trial, diagonal = probes(len(alone), 64), np.zeros(len(alone))
    for part in blocks(trial.shape[1], columns.shape[0]):
        residuals = later.residuals(columns @ trial[:, part])[: columns.shape[0]]
        diagonal += (trial[:, part] * (columns.T @ residuals)).sum(axis=1)
    diagonal = diagonal.clip(1e-6 * alone, alone)
    shares = diagonal / diagonal.sum()
    h = np.minimum(diagonal + shares**2 * max(diagonal.sum() - total, 0) / max(1 - shares @ shares, 0.1), alone)
    return h, h * np.sqrt(np.clip(1 - total / h.sum(), 0, 1 - 1e-9) / h.sum())
