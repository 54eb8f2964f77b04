from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import hsstan
from tests.cli.conftest import invoke
from tests.means import scores

STORED = Path(__file__).parent / "stored"
GENES = pd.Series([7, *scores(29)], pd.Index(["<b>", *(f"g{number}" for number in range(29))], name="gene"))


@pytest.fixture(scope="module", params=["means", "counts"])
def fit(request):
    if request.param == "means":
        return hsstan.normal_means(GENES, np.linspace(1, 2, 30), hsstan.HorseshoePlus(global_scale=0.1))
    return hsstan.sparse_counts(GENES.clip(0).round().to_numpy(), 3, gamma=2, alpha=0.7)


def test_a_series_keeps_its_index_and_nothing_of_the_callers_changes():
    y, sd, state = GENES.copy(), np.ones(30), np.random.get_state()[1].copy()  # noqa: NPY002
    fit = hsstan.normal_means(y, sd, tau=0.1)
    assert y.equals(GENES)
    y[:], sd[:] = 0, 5
    given = fit.mean
    given[:] = 0
    fit.maximum(draws=2)
    assert fit.mean.equals(hsstan.normal_means(GENES, tau=0.1).mean)
    assert fit.signals[fit.signals].index.tolist() == ["<b>"]
    assert fit.summary().index.identical(GENES.index)
    assert "<b>" not in fit._repr_html_()
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_it_comes_back_whole(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = hsstan.load(tmp_path / "fit.nc")
    assert (type(loaded), type(loaded.mean), str(loaded)) == (type(fit), type(fit.mean), str(fit))
    assert len(str(fit).splitlines()) <= 24
    assert_frame_equal(loaded.summary(), fit.summary())
    assert_array_equal(loaded.draws(draws=3), fit.draws(draws=3))
    assert not np.any(fit.draws(draws=3, seed=fit.seed + 1) == fit.draws(draws=3))


@pytest.mark.parametrize("kind", ["means", "counts"])
def test_the_stored_files_still_open(kind):
    expected = pd.read_csv(STORED / f"format_5_{kind}.csv", index_col=0)
    assert_frame_equal(hsstan.load(STORED / f"format_5_{kind}.nc").summary(), expected, rtol=1e-4)


def test_arviz_takes_the_draws():
    fit = hsstan.normal_means(2 * GENES, 2, seed=1)
    table = az.summary(fit.idata, round_to="none")
    for name, mean in (("tau", fit.tau), ("theta[<b>]", fit.mean["<b>"])):
        assert table.loc[name, "mean"] == pytest.approx(mean, abs=4 * table.loc[name, "mcse_mean"])


def test_the_plot_of_many_rows_keeps_the_extremes(rng):
    fit = hsstan.normal_means(y := np.append(rng.normal(size=20_000), [-9, 8, 400]), tau=0.01)
    drawn = {line.get_label(): line.get_xydata() for line in fit.plot().lines}
    assert len(drawn["Noise"]) < 4000
    assert_allclose(drawn["Signal"][[0, -2, -1]], np.column_stack([y, fit.mean])[-3:], rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.summary(level=90), "level=90"),
        (lambda fit: fit.draws(100), "pass draws="),
        (lambda fit: fit.maximum(draws=0), "draws=0"),
        (lambda fit: fit.ratio("a", 0), "no row 0"),
        (lambda fit: fit.product("a", "b"), "2 rows have the label 'b'"),
        (lambda fit: fit.draws(lambda _: np.broadcast_to(1.0, 10**12)), "GB of memory"),
    ],
)
def test_bad_requests_are_named(call, message):
    with pytest.raises(hsstan.InputError, match=message):
        call(hsstan.normal_means(pd.Series([1, 2, 3], ["a", "b", "b"]), tau=1))


def test_the_command_line_reads_a_saved_file(fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit.save("fit.nc")
    for options, printed in (("", "shrinkage"), ("--overview", "are signals"), ("--table parameters", "tau")):
        done = invoke(f"summary fit.nc {options}")
        assert (done.exit_code, printed in done.stdout) == (0, True)
    assert invoke("plot fit.nc --out fit.svg").exit_code == 0
    assert (tmp_path / "fit.svg").exists()
    for command in ("plot fit.nc --out other.png --kind trace", "select fit.nc", "predict fit.nc"):
        assert "does not apply" in invoke(command).stderr


def test_too_many_draws_are_refused():
    with pytest.raises(hsstan.InputError, match="GB of memory"):
        hsstan.normal_means(np.arange(5.0), tau=0.1).maximum(draws=10**13)
    with pytest.raises(hsstan.InputError, match="GB of memory"):
        hsstan.Horseshoe().draw_nonzero(100, 10, draws=10**13)
