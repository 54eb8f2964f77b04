"""Simulating data and then updating the parameters must preserve the prior (Geweke 2004).

Each step is tested alone, since the others would repair its errors. Then a bug is planted in its source.
"""

import functools
import importlib.util
import inspect
from dataclasses import replace

import numba
import numpy as np
import pytest
from scipy import sparse, stats

import hsstan
from hsstan.engines import gaussian
from hsstan.engines.gibbs import active, joint, jumps, shared, sites
from hsstan.engines.gibbs.rows import augment, log_likelihood
from hsstan.engines.gibbs.setup import build_target
from hsstan.engines.gibbs.sweep import Trace, run_sweeps
from hsstan.engines.gibbs.target import NO_SLAB, Chain
from hsstan.engines.gibbs.tuning import initial_tuning
from hsstan.matrices import CentredSparse
from tests import likelihoods, textbook
from tests.support import name_of, problem_of

N, P, CYCLES = 7, 6, 4
LIMIT = stats.norm.isf(0.001 / 2 / 2000)  # 0.1% over about 2,000 comparisons in this file
GAUSSIAN, LOGIT, PROBIT, STUDENT_T, QUANTILE, BINOMIAL = textbook.GIBBS_FAMILIES
TOTALS = np.array([3.0, 1, 0, 5, 2, 1, 4])
RATES = np.array([0.7, 1, 0.25, 0.6, 0.1, 0.4, 1])  # unequal for the twins, so that their swap must allow for it
DEFAULT = textbook.SAMPLED_BY_STAN[0]


@functools.cache
def sites_step(module=sites):
    update = module.update_sites

    @numba.njit
    def step(rng, target, chain, tuning):
        weights, z = np.empty(N), np.empty(N)
        augment(rng, target, chain.eta, chain.log_scales, weights, z)
        update(rng, target, chain, weights, z - chain.eta)

    return step


@functools.cache
def active_step(module=active):
    choose, update = module.choose_members, module.update_active

    @numba.njit
    def step(rng, target, chain, tuning):
        weights, z, members = np.empty(N), np.empty(N), np.empty(P + 1, np.intp)
        augment(rng, target, chain.eta, chain.log_scales, weights, z)
        size, cut = choose(rng, target, chain, tuning, members)
        update(rng, target, chain, tuning, members[:size], cut, weights, z - chain.eta)

    return step


@functools.cache
def jumps_step(module=jumps):
    choose, jump = active.choose_members, module.jump

    @numba.njit
    def step(rng, target, chain, tuning):
        members = np.empty(P + 1, np.intp)
        size, cut = choose(rng, target, chain, tuning, members)
        jump(rng, target, chain, tuning, members[:size], cut, np.empty(N))

    return step


@functools.cache
def shared_step(module=shared):
    move_shared, empty_proposal = module.move_shared, module.empty_proposal

    @numba.njit
    def step(rng, target, chain, tuning):
        scratch = empty_proposal(chain)
        fit = log_likelihood(target, chain.eta, chain.log_scales)
        for move in range(len(tuning.steps)):
            fit = move_shared(rng, target, chain, tuning, move, fit, scratch)[1]

    return step


def joint_step(kernel):
    def step(rng, target, chain, tuning):
        X = target.X
        if len(X.rows):
            matrix = CentredSparse(sparse.csc_array((X.values, X.rows, X.starts[:-1]), (N, P)), X.centre[:-1])
        else:
            matrix = X.values.reshape(P, N).T
        update = joint.Joint(target, matrix, kernel)
        update.update(rng, chain, tuning, np.full(len(update.directions), 0.8))

    return step


def whole_sweep(rng, target, chain, tuning):
    run_sweeps(rng, target, chain, tuning, 0.0, 0, 1, 2, Trace(*np.empty((3, 0, 4))))


def features(target, chain, z_scores):
    """Bounded, so that heavy tails cannot hide a shift. The last ones tie the parameters to the data."""
    beta, eta = chain.beta, chain.eta + target.offset
    surprise = (target.y - eta) / np.exp(chain.log_scales[2]) if target.family < 3 else (2 * target.y - 1) * eta
    logs = [*chain.log_scales, *chain.log_local[[1, 2, -2]], np.sort(chain.log_local[1:-1])[-1]]
    others = [*beta[[0, 1, -1]], *np.abs(beta[[0, 1, 2, -1]]), beta[1] * beta[2], np.mean(z_scores**2)]
    return np.arctan([*logs, *others, np.abs(eta).mean(), surprise.mean(), np.abs(surprise).mean()])


def largest_shift(step, family, prior, repeats, *, stored_sparsely=False):
    """The largest z score of the change in any feature."""
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(N, P)) + rng.normal(size=(N, 1))) * (rng.random((N, P)) < 0.7)
    values[:, 2] = -values[:, 1] * rng.normal(1, 0.2, N)  # near twins
    unit = 0.4 if prior.global_law else 1.0
    problem = problem_of(
        values,
        np.column_stack([0 * TOTALS, TOTALS]) if family == BINOMIAL else np.zeros(N),
        family,
        prior,
        1,
        0.3 * rng.normal(size=N),
        unit,
    )
    centred, base = np.column_stack([problem.X, np.ones(N)]), problem.base
    if stored_sparsely:
        problem = replace(problem, X=CentredSparse(sparse.csc_array(values), values.mean(axis=0)))
    target = build_target(problem)[0]
    tuning = initial_tuning(target)._replace(cut=1.0, crowd=0.7, rates=RATES, effort=1.0)

    def sds(chain):
        shrunk = textbook.Scales(chain.log_local[1:-1], *chain.log_scales[:2]).sd
        return np.concatenate([[base.free_scale], shrunk, chain.local[-1:]])

    def observe(chain):
        chain.eta[:] = centred @ chain.beta
        return features(target, chain, chain.beta / np.maximum(sds(chain), 1e-150))

    changes = []
    for _ in range(repeats):
        sigma = base.sigma_scale * abs(rng.standard_t(3)) if family.has_sigma else 1.0
        scales = textbook.draw_scales(rng, prior, P + 1, unit * sigma)
        local = np.exp(scales.log_local)
        local[[0, -1]] = base.free_scale, base.intercept_scale * np.sqrt(3 / rng.chisquare(3))
        extra = np.append(likelihoods.draw_extra(rng, family)[1], 0)
        log_scales = np.array([scales.log_tau, min(scales.log_slab, NO_SLAB), np.log(sigma), extra[0]])
        chain = Chain(np.zeros(P + 1), scales.log_local, local, log_scales, np.zeros(N))
        chain.beta[:] = rng.normal(0, sds(chain))
        tuning.steps[:] = rng.choice([-0.8, 0.8], len(tuning.steps))
        for cycle in range(CYCLES):
            chain.eta[:] = centred @ chain.beta
            known = {"sigma": np.exp(chain.log_scales[2]), "nu": 1 + np.exp(chain.log_scales[3]), "total": TOTALS}
            target.y[:] = family.draw(rng, chain.eta + target.offset, known) / np.maximum(target.counts, 1)
            if cycle == 0:
                before = observe(chain)
            step(rng, target, chain, tuning)
        assert prior.slab or chain.log_scales[1] == NO_SLAB
        changes.append(observe(chain) - before)
    changes = np.array(changes)
    moved = np.abs(changes).max(axis=0) > 1e-9
    assert np.isfinite(changes).all()
    assert moved.sum() >= 5
    return np.abs(stats.ttest_1samp(changes[:, moved], 0).statistic).max()


def planted(module, right, wrong, folder):
    source = inspect.getsource(module)
    assert source.count(right) == 1
    (folder / "planted.py").write_text(source.replace(right, wrong).replace("@entry", "@kernel"))
    spec = importlib.util.spec_from_file_location("planted", folder / "planted.py")
    changed = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(changed)
    return changed


STEPS = [
    (sites_step, GAUSSIAN, sites, "gain - 0.5 * math.log(ratio)", "gain - 0.1 * math.log(ratio)"),
    (active_step, GAUSSIAN, active, " * tuning.rates[k] / tuning.rates[j]", ""),
    (jumps_step, LOGIT, jumps, "prior - log_proposal(prior, u, centre)", "prior - log_proposal(prior, old, centre)"),
    (shared_step, GAUSSIAN, shared, "odds += math.log(max(x, 1.0) / max(new_x, 1.0))", "pass"),
]
KERNELS = [
    ("Tall", "whitened + rng.standard_normal(len(sd))", "whitened + 0.8 * rng.standard_normal(len(sd))"),
    ("Wide", " - rng.standard_normal(len(self.y))", ""),
    ("Wide", "whitened[:, -1] @ whitened[:, :-1]", "0 * whitened[:, -1] @ whitened[:, :-1]"),
    ("Iterative", "np.sqrt(weights) * rng.standard_normal", "weights * rng.standard_normal"),
]


@pytest.mark.long
@pytest.mark.parametrize(("make", "family", "module", "right", "wrong"), STEPS, ids=[row[0].__name__ for row in STEPS])
def test_each_step_keeps_the_prior_until_a_bug_is_planted(tmp_path, make, family, module, right, wrong):
    assert largest_shift(make(), family, DEFAULT, 4000) < LIMIT
    assert largest_shift(make(), PROBIT, DEFAULT, 4000, stored_sparsely=True) < LIMIT
    assert largest_shift(make(planted(module, right, wrong, tmp_path)), family, DEFAULT, 4000) > LIMIT


@pytest.mark.parametrize(("name", "right", "wrong"), KERNELS, ids=[row[0] for row in KERNELS])
def test_each_joint_draw_keeps_the_prior_until_a_bug_is_planted(monkeypatch, tmp_path, name, right, wrong):
    assert largest_shift(joint_step(getattr(gaussian, name)), GAUSSIAN, DEFAULT, 1000) < LIMIT
    assert largest_shift(joint_step(getattr(gaussian, name)), LOGIT, DEFAULT, 500, stored_sparsely=True) < LIMIT
    broken = getattr(planted(gaussian, right, wrong, tmp_path), name)
    monkeypatch.setattr(joint, name, broken, raising=False)
    assert largest_shift(joint_step(broken), GAUSSIAN, DEFAULT, 1000) > LIMIT


@pytest.mark.parametrize("prior", [hsstan.Ridge(), hsstan.DirichletLaplace(a=0.5)], ids=repr)
@pytest.mark.parametrize("kernel", [gaussian.Tall, gaussian.Wide])
def test_joint_draws_keep_priors_of_other_forms(kernel, prior):
    assert largest_shift(joint_step(kernel), GAUSSIAN, prior, 700) < LIMIT


@pytest.mark.parametrize("prior", [*textbook.SAMPLED_BY_STAN, *textbook.TINY_SHAPES], ids=repr)
@pytest.mark.parametrize("family", textbook.GIBBS_FAMILIES[:3], ids=name_of)
def test_a_sweep_keeps_each_prior(family, prior):
    assert largest_shift(whole_sweep, family, prior, 1500) < LIMIT


@pytest.mark.parametrize("prior", [DEFAULT, hsstan.DirichletLaplace(a=0.5)], ids=name_of)
@pytest.mark.parametrize("family", [STUDENT_T, QUANTILE, BINOMIAL], ids=name_of)
def test_the_other_augmentations_keep_the_prior(family, prior):
    assert largest_shift(whole_sweep, family, prior, 1500) < LIMIT
    assert largest_shift(joint_step(gaussian.Wide), family, prior, 300) < LIMIT
