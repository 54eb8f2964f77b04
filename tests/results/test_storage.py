import os
import tracemalloc
from dataclasses import replace
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import hsstan
from tests import support
from tests.support import assert_round_trip

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def saved(base_fit, tmp_path):
    base_fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@pytest.mark.filterwarnings("ignore::hsstan.DataWarning")
def test_a_formula_fit_comes_back_whole(small, tmp_path):
    data = small.rename(columns={"x4": 'CD4/"µ"'}).assign(x5=1).set_axis([f"p{row}" for row in range(100)])
    formula = "y ~ free(sex) * scale(x1) + poly(x2, 2) + C(x3 > 0) + offset(age / 20) + ."
    prior = hsstan.RegularizedHorseshoe(expected_nonzero=np.int64(2), slab_df=np.float32(5))
    assert_round_trip(support.fit(formula, data, prior=prior, chains=np.int64(3), seed=2**70), data, tmp_path)


def test_a_binary_matrix_fit_comes_back_whole(small, tmp_path):
    X = small[["x1", "x4"]].to_numpy()
    assert_round_trip(hsstan.fit_matrix(X, small.y > 3, free=[0, 1], seed=1, progress=False), X, tmp_path)


@pytest.mark.filterwarnings("ignore::hsstan.DataWarning", "ignore::hsstan.ConvergenceWarning")
@pytest.mark.parametrize("most_numbers", [2**28, 2000])
def test_a_sparse_fit_comes_back_whole(monkeypatch, tmp_path, most_numbers):
    monkeypatch.setattr("hsstan.engines.segment.MOST_NUMBERS", most_numbers)
    X, y = support.sparse_study(n=60, p=30, density=0.05)
    options = {"family": hsstan.Bernoulli(link="probit"), "prior": hsstan.R2D2(), "draws": 100, "progress": False}
    fit = hsstan.fit_matrix(X, y > 0, seed=1, **options)
    assert len(fit.terms) < 30
    assert_round_trip(fit, X, tmp_path)


@pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning")
def test_an_approximation_comes_back_whole(small, tmp_path):
    assert_round_trip(support.fit("y ~ .", small, method="pathfinder", draws=50), small, tmp_path)


def test_it_predicts_elsewhere_without_cmdstan(base_fit, saved, table, tmp_path):
    table.to_csv(tmp_path / "new.csv", index=False)
    code = "import sys, hsstan; print(*hsstan.load('fit.nc').predict('new.csv')['mean'])"
    code += "; assert 'hsstan.engines' not in sys.modules"
    printed = support.python(code, cwd=tmp_path, env=os.environ | {"HSSTAN_CACHE": "none", "PATH": ""})
    assert_allclose(np.array(printed.split(), float), base_fit.predict()["mean"], rtol=1e-12)


def test_arviz_opens_the_file(base_fit, saved):
    assert_array_equal(az.from_netcdf(saved).posterior["beta"], base_fit.idata.posterior["beta"])


def test_a_failed_save_keeps_the_earlier_file(binary_fit, saved, monkeypatch):
    def disk_full(_, path, **__):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(xr.DataTree, "to_netcdf", disk_full)
    with pytest.raises(OSError, match="No space"):
        binary_fit.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_cut_off_and_foreign_files_are_refused(saved):
    for content in (saved.read_bytes()[:-5000], b"", b"y,x\n1,2\n", bytes(xr.Dataset().to_netcdf(engine="h5netcdf"))):
        saved.write_bytes(content)
        with pytest.raises(hsstan.InputError, match="not a whole fit"):
            hsstan.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["hsstan_format"] = [99]
    with pytest.raises(hsstan.InputError, match="Upgrade hsstan"):
        hsstan.load(saved)


@pytest.mark.parametrize(
    ("number", "printed"),
    [(1, "RegularizedHorseshoe"), (2, "DirichletLaplace"), (3, "RegularizedHorseshoe"), (4, "2 imputed tables")],
)
def test_every_format_still_opens(number, printed):
    """The files in ``stored/`` were written once, by the release that introduced their format. Never rewrite them."""
    fit = hsstan.load(STORED / f"format_{number}.nc")
    expected = pd.read_csv(STORED / f"format_{number}.csv")
    assert_allclose(fit.predict(expected), expected[["mean", "lower", "upper"]], rtol=1e-10)
    assert fit.summary().index.tolist() == ["(Intercept)", *fit.terms]
    assert printed in str(fit)


def test_stored_row_labels_still_open():
    found, expected = hsstan.load(STORED / "format_7.nc").predict(), pd.read_csv(STORED / "format_7.csv")
    assert_allclose(found, expected[["mean", "lower", "upper"]], rtol=1e-10)
    assert found.index.equals(pd.DatetimeIndex(expected["day"]))


def test_a_stored_time_series_still_opens():
    fit, expected = hsstan.load(STORED / "format_4_series.nc"), pd.read_csv(STORED / "format_4_series.csv")
    assert_allclose(fit.predict(expected), expected[["mean", "lower", "upper"]], rtol=1e-10)
    assert str(fit.forecast(expected[["x"]]).index[0]) == "2022Q1"


@pytest.mark.parametrize("kind", ["graph", "responses"])
def test_a_stored_precision_still_opens(kind):
    expected = pd.read_csv(STORED / f"format_5_{kind}.csv", index_col=[0, 1])
    pd.testing.assert_frame_equal(hsstan.load(STORED / f"format_5_{kind}.nc").summary()[expected.columns], expected)


def test_a_wide_fit_loads_and_summarises_in_bounded_memory(base_fit, rng, tmp_path):
    p, record = 2000, base_fit._record
    design = support.design_of("y ~ . - age - sex", support.markers(p=p))
    beta = rng.normal(size=(*record.posterior["intercept"].shape, p))
    columns = {
        "X": design.matrix(),
        "sd": np.ones(p),
        "shrinkage": np.ones(p),
        "posterior": record.posterior | {"beta": beta},
    }
    hsstan.Fit(replace(record, model=replace(record.model, recipe=design.recipe), **columns)).save(tmp_path / "wide.nc")
    tracemalloc.start()
    try:
        fit = hsstan.load(tmp_path / "wide.nc")
        assert len(fit.summary()) == p + 1
        assert len(str(fit).splitlines()) <= 30
        assert tracemalloc.get_traced_memory()[1] < 3 * beta.nbytes
    finally:
        tracemalloc.stop()
