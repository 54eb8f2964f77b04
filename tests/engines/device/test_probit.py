"""Probit regression on a device. Each shape of X compiles for seconds, so the default run has one."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import arviz as az
import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import hsstan
from hsstan.engines.device import rows as device_rows
from hsstan.engines.device.latent import normal_above
from hsstan.engines.device.rows import Rows
from hsstan.engines.device.sampler import Probit
from hsstan.engines.device.sweep import Schedule
from hsstan.engines.problem import Problem
from hsstan.matrices import Rescaled
from hsstan.progress import ignore
from tests.support import assert_round_trip

PROBIT, CPU = hsstan.Bernoulli(link="probit"), jax.devices("cpu")[0]


def study(n=150):
    """Correlated columns in odd units, one of them two-valued, and events in the minority."""
    rng = np.random.default_rng(3)
    Z = rng.normal(size=(n, 6)) + 0.6 * rng.normal(size=(n, 1))
    Z[:, 5] = Z[:, 5] > 1
    y = Z[:, :3] @ [0.3, 1.2, -0.5] + rng.normal(size=n) > 0.8
    return (Z * [1, 100, 0.01, 1, 1, 1] + [0, 5000, 0, -3, 0, 0]).astype(np.float32), y


def fit(X, y, **options):
    return hsstan.fit_matrix(X, y, **{"family": PROBIT, "device": "cpu", "seed": 1, "progress": False} | options)


def assert_same_law(first, second):
    """Each pair of draws has the same mean, and the same mass below each outer decile of the second."""
    for own, other in zip(first, second, strict=True):
        low, high = np.quantile(other, [0.1, 0.9])
        for a, b in (
            (own, other),
            (1.0 * (own < low), 1.0 * (other < low)),
            (1.0 * (own > high), 1.0 * (other > high)),
        ):
            assert abs(a.mean() - b.mean()) < 4.5 * np.hypot(az.mcse(a).item(), az.mcse(b).item())


def quantities(fitted):
    draws = fitted._record.posterior
    scales = [np.log(draws[name]) for name in ("tau", "slab") if name in draws]
    return [*np.moveaxis(draws["beta"], -1, 0), draws["intercept"], *scales, fitted._record.stats["effective_nonzero"]]


@pytest.mark.parametrize(
    "options",
    [
        {"free": [0], "base_priors": hsstan.BasePriors(free_scale=0.2, intercept_scale=0.3)},
        pytest.param({"prior": hsstan.Horseshoe(expected_nonzero=1)}, marks=pytest.mark.long),
        pytest.param({"prior": hsstan.RegularizedHorseshoe(slab_scale=0.3)}, marks=pytest.mark.long),
        pytest.param({"free": range(6), "standardize": False}, marks=pytest.mark.long),
    ],
)
def test_the_posterior_is_that_of_the_gibbs_sampler(options):
    ours, theirs = (fit(*study(), min_ess=1500, **options, device=device, method="gibbs") for device in ("cpu", None))
    assert ours.converged
    assert (ours.method, ours.prior, ours.stan_code) == ("device", theirs.prior, theirs.stan_code)
    count = -1 if ours.prior is None else None  # with nothing shrunk, the count of non-zeros is constant
    assert_same_law(quantities(ours)[:count], quantities(theirs)[:count])


def test_a_seed_reproduces_a_fit_and_nothing_else_changes():
    (X, y), options = study(), {"chains": 2, "min_ess": 50}
    first, second, other = fit(X, y, cores=1, **options), fit(X, y, cores=2, **options), fit(X, y, seed=2, **options)
    assert_array_equal(first._record.posterior["beta"], second._record.posterior["beta"])
    assert not np.array_equal(first._record.posterior["beta"], other._record.posterior["beta"])
    assert_array_equal(X, study()[0])
    assert X.flags.writeable
    assert np.shares_memory(first._record.X, X)
    assert jax.numpy.ones(1).dtype == np.float32


def test_truncated_normals_are_right_far_into_the_tail_in_single_precision():
    shares = np.append((np.arange(4096) + 0.5) / 4096, [0, 1 - 2**-23]).astype(np.float32)
    cuts = np.array([-40, -3, 0, 4.9, 5.1, 8, 14, 300], np.float32)[:, None]
    found = np.asarray(jax.jit(normal_above)(shares, cuts))
    assert found.dtype == np.float32
    assert np.isfinite(found).all()
    assert (found >= cuts).all()
    exact = stats.truncnorm.isf(shares[:-2].astype(float) + 2**-24, cuts.astype(float), np.inf)
    assert_allclose(found[:, :-2], exact, rtol=1e-6, atol=1e-4)
    assert found[5, :-2].mean(dtype=float) == pytest.approx(8.121368, abs=2e-5)


@pytest.mark.parametrize(("shift", "fuses"), [(1, False), pytest.param(0, True, marks=pytest.mark.long)])
def test_products_read_the_callers_array_in_blocks(monkeypatch, rng, shift, fuses):
    monkeypatch.setitem(device_rows._BLOCK_CELLS, "cpu", 70)
    store = rng.normal(1e3, 1, 2000).astype(np.float32)
    values = store[-store.ctypes.data % 64 // 4 + shift :][: 103 * 7].reshape(103, 7)
    X = Rescaled(values, values.mean(axis=0).astype(float), rng.uniform(0.5, 2, 7))
    whole, theta, weights = np.column_stack([np.ones(103), X[:]]), rng.normal(size=8), rng.random(103)
    with jax.enable_x64(True):
        rows = Rows.of(X, CPU)
        assert rows.n_blocks == 3
        assert 0 <= rows.body.unsafe_buffer_pointer() - values.ctypes.data < 64
        products = jax.jit(lambda own, w: (own.times(theta), own.transposed_times(w), own.cross_products(w)))
        eta, sums, gram = products(replace(rows, fuses=fuses), weights)
    assert_allclose(eta, whole @ theta, atol=1e-5)
    assert_allclose(sums, weights @ whole, atol=1e-4)
    assert_allclose(gram, whole.T * weights @ whole, atol=1e-11)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "tpu"}, "Choose from 'gpu', 'cpu'"),
        ({"family": None}, "any family but"),
        ({"family": hsstan.Bernoulli()}, "any family but"),
        ({"prior": hsstan.HorseshoePlus()}, "any prior but"),
        ({"method": "nuts"}, "method='nuts'"),
        ({"run_dir": "run"}, "run_dir"),
        ({"executor": ThreadPoolExecutor()}, "an executor"),
        ({"weights": np.full(150, 2)}, "weights"),
        ({"grouped": [[0, 1]]}, "grouped"),
        ({"X": sparse.csr_array(study()[0])}, "sparse"),
        ({"X": np.eye(3, dtype=np.float32).repeat(3400, axis=1), "y": [0, 1, 1]}, "more than 10,000 columns"),
        ({"X": np.where(np.eye(150, 6), np.inf, study()[0])}, "infinite"),
    ],
)
def test_what_a_device_cannot_sample_is_refused(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(hsstan.InputError, match=message):
        fit(**dict(zip("Xy", study(), strict=True)) | options)
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="there is a GPU")
def test_a_missing_gpu_is_explained():
    with pytest.raises(hsstan.InputError, match=r'JAX sees no GPU.*pip install.*device="cpu"'):
        fit(*study(), device="gpu")


class FixedTau(hsstan.Horseshoe):
    global_law = None


@pytest.mark.long
@pytest.mark.parametrize("period", [1, 2, 8])
def test_each_schedule_has_the_exact_mean(rng, period):
    x, y = np.array([[-2, -1, -0.5, 0.5, 1, 2]], np.float32).T, np.array([0.0, 0, 1, 0, 1, 1])
    X, base = Rescaled(x, np.zeros(1), np.ones(1)), hsstan.BasePriors(intercept_scale=1e-6)
    problem = Problem(X, np.zeros(1, bool), y, 0 * y, np.ones(6), PROBIT, FixedTau(), base, 1.0, np.zeros(1))
    sampler = Probit(problem, None, CPU, rng)
    state = replace(sampler.start(rng), theta=np.array([0, 0.5]), local=np.array([-14.0, 0]))
    beta = sampler._run(state, Schedule(period, 1), 200_000, rng, ignore).theta[None, 100:, 1]
    assert az.mcse(beta).item() < 0.005
    assert abs(beta.mean() - 0.622068) < 4 * az.mcse(beta).item()


@pytest.mark.long
def test_a_device_fit_is_an_ordinary_one(tmp_path):
    X, y = study(n=152)
    X[:2, 0] = np.nan
    with pytest.warns(hsstan.DataWarning, match="Constant.*x6"):
        fitted = fit(np.column_stack([X, np.ones(152, np.float32)]), y, missing="drop")
    pd.testing.assert_frame_equal(fitted.summary(), fit(X[2:], y[2:]).summary())
    assert_round_trip(fitted, np.column_stack([X, np.ones(152)])[2:], tmp_path)
    assert fitted.kfold(3, progress=False).elpd == pytest.approx(fitted.loo().elpd, abs=6)
    assert fitted.select(progress=False).ranking[0] == "x1"


@pytest.mark.long
def test_tables_and_other_layouts_give_the_same_posterior():
    X, y = study()
    assert_array_equal(fit(np.asfortranarray(X), y).summary(), fit(X, y).summary())
    assert_same_law(quantities(fit(pd.DataFrame(X).add_prefix("x"), y, seed=2)), quantities(fit(X, y)))


@pytest.mark.long
def test_copied_and_separating_columns_are_noted():
    X, y = study()
    X[:, 3], X[:, 4] = 2 * X[:, 0], y + 0.1 * X[:, 4].clip(-1, 1)
    with pytest.warns(hsstan.DataWarning) as caught:
        fit(X, y, min_ess=50)
    assert ["('x0', 'x3')" in str(caught[0].message), "'x4' separates" in str(caught[1].message)] == [True, True]


@pytest.mark.long
def test_tall_separable_data_mix_well_with_no_copy():
    rng, effects = np.random.default_rng(0), [1.3, 4, -1, 1.6, 5, -2]
    X = rng.standard_normal((100_000, 250), np.float32)
    y = X[:, :6] @ effects + rng.normal(size=len(X)) > 0
    tracemalloc.start()
    try:
        fitted = fit(X, y, chains=2, draws=400, min_ess=50)
        assert tracemalloc.get_traced_memory()[1] < 0.75 * X.nbytes
    finally:
        tracemalloc.stop()
    found = fitted.summary().loc[[f"x{j}" for j in range(6)]]
    assert (found.ess_bulk > 160).all()
    assert (abs(found["mean"] - effects) < 4 * found["sd"]).all()
