"""Simulating data and then updating the parameters must preserve the prior (Geweke 2004).

The long run tests each step alone, since the others would repair its errors.
"""

import numba
import numpy as np
import pytest
from scipy import stats

import hsstan
from hsstan.engines.gibbs.target import NO_SLAB
from hsstan.engines.graphs import effects, joint, precision, scales, setup
from hsstan.engines.graphs.sweep import run_sweeps
from hsstan.engines.graphs.target import Chain, Entries, Pairs, Tuning
from hsstan.priors.laws import HALF_CAUCHY, RAYLEIGH, GammaPower

N, Q, P, CYCLES = 6, 4, 4, 3
TAU, NOISE, FREE = 0.3, 0.5, np.array([True, False, False, False])
LIMIT = stats.norm.isf(0.001 / 2 / 1000)  # 0.1% over about 1,000 comparisons in this file
X = np.random.default_rng(1).normal(size=(N, P)) @ (np.eye(P) + 0.6)
PRIOR = hsstan.RegularizedHorseshoe(slab_scale=0.7, slab_df=6)
UPPER = np.triu_indices(Q, 1)


def symmetric(values):
    return np.tril(values) + np.tril(values, -1).swapaxes(-1, -2)


def draw_edges(rng, lasso, count):
    """Those draws of the unrestricted prior that are positive definite."""
    size = 40 * count, 1, 1
    if lasso:
        tau, local = 1 / rng.gamma(5, 1 / 2, size), np.sqrt(rng.exponential(2, (size[0], Q, Q)))
        rates = np.tile(0.5 / tau[:, 0], Q)
    else:
        tau, local = TAU * np.abs(rng.standard_cauchy(size)), np.abs(rng.standard_cauchy((size[0], Q, Q)))
        rates = rng.gamma(0.5, 2 * NOISE**2, (size[0], Q))
    values = symmetric(rng.normal(0, tau * local))
    values[:, range(Q), range(Q)] = rng.exponential(1 / rates)
    kept = np.flatnonzero(np.linalg.eigvalsh(values)[:, 0] > 0)[:count]
    assert len(kept) == count
    for at, own in zip(kept, symmetric(local[kept]), strict=True):
        yield Entries(values[at].copy(), np.log(own), own, np.array([np.log(tau[at, 0, 0]), NO_SLAB])), rates[at].copy()


def draw_effects(rng, p):
    tau, local = TAU * abs(rng.standard_cauchy()), np.abs(rng.standard_cauchy((Q, p)))
    slab = PRIOR.slab_scale * np.sqrt(PRIOR.slab_df / rng.chisquare(PRIOR.slab_df))
    sd = np.where(FREE[:p], 0.8, ((tau * local) ** -2 + slab**-2) ** -0.5)
    return Entries(rng.normal(0, sd), np.log(local), local, np.log([tau, slab]))


def quantities(target, chain):
    edges, B = chain.edges, chain.effects
    S, sds = residuals(target, B.values), np.exp(edges.log_scales[0]) * edges.local
    found = [edges.values[UPPER], np.log(np.diag(edges.values)), edges.log_local[UPPER], (edges.values / sds)[UPPER]]
    found += [edges.log_scales[:1], [np.linalg.slogdet(edges.values)[1], (S * edges.values).sum()]]
    if B.values.size:
        found += [B.values[0], B.values[:, 1], B.log_local[1, 1:], B.log_scales, B.values[1, 1:] / B.local[1, 1:]]
    return np.concatenate(found)


def residuals(target, B):
    return target.YY - target.YX @ B.T - B @ target.YX.T + B @ target.XX @ B.T


def largest_z(step, *, lasso=False, p=0, repeats=1500, spoil=lambda target: target):
    """Of each quantity's change, and the change in its distance from the median. Both are symmetric about 0."""
    rng, pairs = np.random.default_rng(0), []
    laws = (RAYLEIGH, GammaPower(5, -1, 2), 1.0) if lasso else (HALF_CAUCHY, HALF_CAUCHY, TAU)
    priors = setup.edge_shrinkage(Q, *laws), setup.effect_shrinkage(Q, FREE[:p], PRIOR, TAU, 0.8)
    alike = Pairs(np.array([[1, 2], [1, 3], [0, 2]]), np.array([0.9, 0.6, 1.0]))
    target = setup.build_target(N, X, X[:, :p], *priors, tied=lasso, noise_scale=NOISE * (not lasso))
    target = spoil(
        target._replace(y_pairs=alike, n_rivals=np.array([3, 0, 2, 1]), x_pairs=alike if p else target.x_pairs)
    )
    steps, drifts = np.array([0.8, 0.5, 0.6, 0.7, 0.4, 0.6]), rng.normal(0, 0.1, (5, Q))
    tunings = [Tuning(rng.uniform(0.1, 2, (Q, width)), 1.0, steps, drifts) for width in (Q, p)]
    for edges, rates in draw_edges(rng, lasso, repeats):
        chain, seen = Chain(edges, draw_effects(rng, p), rates), []
        for _ in range(CYCLES):
            noise = np.linalg.solve(np.linalg.cholesky(edges.values).T, rng.normal(size=(Q, N))).T
            Y = X[:, :p] @ chain.effects.values.T + noise
            target = target._replace(YY=Y.T @ Y, YX=Y.T @ X[:, :p])
            seen = seen or [quantities(target, chain)]
            for own in tunings:
                own.steps[:] = np.abs(steps) * rng.choice([-1, 1], 6)
            step(rng, target, chain, *tunings)
        pairs.append([seen[0], quantities(target, chain)])
    before, after = np.swapaxes(pairs, 0, 1)
    centre = np.median(pairs, axis=(0, 1))
    changes = np.hstack([after - before, np.abs(after - centre) - np.abs(before - centre)])
    changes[np.abs(changes) < 1e-9] = 0
    assert ((changes != 0).mean(axis=0) > 0.5).any()
    ranks = np.sign(changes) * stats.rankdata(np.abs(changes), axis=0)
    return np.abs(ranks.sum(axis=0) / np.sqrt((ranks**2).sum(axis=0) + 1)).max()


def sweep(rng, target, chain, edges, own):
    run_sweeps(rng, target, chain, edges, own, 0.0, 1)


@numba.njit
def _alone(which, rng, target, chain, edges, own):
    S = effects.residual_products(target, chain.effects.values)
    if which == 0:
        precision.update_columns(rng, target, chain, S, edges.cut)
    elif which == 1:
        precision.update_rates(rng, target, chain)
        precision.update_columns(rng, target, chain, S, 0.0)
    elif which == 2:
        scales.move_tau(rng, target, chain, S, True, edges, 0.0)
    elif which == 3:
        effects.update_by_response(rng, target, chain, own.cut)
    elif which == 4:
        effects.update_by_predictor(rng, target, chain, own.cut)
    elif which == 5:
        scales.move_tau(rng, target, chain, S, False, own, 0.0)
    else:
        scales.move_slab(rng, target.effects, chain.effects, own, 0.0)


MODELS = {"horseshoe": {}, "lasso": {"lasso": True}, "responses": {"p": P}}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("repeats", [500, pytest.param(10_000, marks=pytest.mark.calibration)])
def test_a_sweep_keeps_the_prior(model, repeats):
    print(z := largest_z(sweep, repeats=repeats, **MODELS[model]))
    assert z < LIMIT


@pytest.mark.parametrize("model", ["lasso", "responses"])
@pytest.mark.parametrize("repeats", [150, pytest.param(4000, marks=pytest.mark.calibration)])
def test_joint_moves_keep_the_prior(monkeypatch, model, repeats):
    def step(rng, target, chain, *_):
        joint.move_jointly(rng, N, residuals(target, chain.effects.values), chain, 0.5 * np.eye(Q) + 0.1, 0.4)

    monkeypatch.setattr(joint, "_MOST_ENTRIES", 4)
    monkeypatch.setattr(joint, "_RESOLVED", 0.02)
    print(z := largest_z(step, repeats=repeats, **MODELS[model]))
    assert z < LIMIT


@pytest.mark.calibration
@pytest.mark.parametrize(("which", "lasso"), [*((own, False) for own in range(7)), (0, True), (1, True), (2, True)])
def test_each_step_keeps_the_prior(which, lasso):
    print(z := largest_z(lambda *arguments: _alone(which, *arguments), lasso=lasso, p=P, repeats=10_000))
    assert z < LIMIT


@pytest.mark.parametrize(
    "spoil",
    [
        lambda target: target._replace(rows=N - 1.0),
        lambda target: target._replace(effects=target.effects._replace(slab_scale=1.0)),
    ],
)
def test_a_wrong_model_is_caught(spoil):
    print(z := largest_z(sweep, p=P, repeats=300, spoil=spoil))
    assert z > LIMIT
