import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hsstan
from hsstan import InputError
from hsstan.workflow import search
from tests import studies
from tests.support import BASE_FORMULA, fit, held_out_density, markers, mixed_study, sparse_study


def test_it_recovers_a_planted_set_and_its_curve_matches_fresh_rows():
    data = markers(n=2100, p=150)
    train, fresh = data[:100], data[100:]
    found = fit(BASE_FORMULA, train).select(max_terms=8)
    assert (found.size, found.terms, found.ranking[:3]) == (3, ["x1", "x2", "x3"], ["x1", "x2", "x3"])
    assert (found.stability[:3] == 1).all()
    table = found.summary()
    assert table.index.tolist() == list(range(9))
    for size in table.index:
        expected = 100 * held_out_density(found.submodel(size), fresh).mean()
        assert table.elpd[size] == pytest.approx(expected, abs=2 * table.se[size])


@pytest.mark.parametrize("binary", [False, pytest.param(True, marks=pytest.mark.long)])
def test_pure_noise_suggests_no_term(rng, binary):
    data = pd.DataFrame(rng.normal(size=(50, 200))).add_prefix("x")
    result = fit("y ~ .", data.assign(y=rng.normal(size=50) > 0 if binary else rng.normal(size=50)), method="gibbs")
    found = result.select(max_terms=5, k=5)
    assert (found.size, found.terms) == (0, [])
    assert found.submodel().predict(data)["mean"].nunique() == 1
    assert "Suggested size 0" in repr(found)


@pytest.mark.parametrize("name", studies.NAMES)
def test_every_family_finds_its_terms(name):
    data = studies.study(name, 800 if name != "ordinal" else 1200)
    result = studies.fit_study(name, data, "a + b + c", chains=2, min_ess=100)
    found = result.select(k=2, min_ess=30)
    assert found.ranking == ["a", "b", "c"]
    assert found.size == 2
    assert found.summary().elpd_diff[3] == pytest.approx(0, abs=0.01)
    assert found.reference.elpd == pytest.approx(result.loo().elpd, abs=10)
    few, every = found.submodel().predict(data[["a", "b"]]).iloc[:, 0], result.predict(data).iloc[:, 0]
    assert (few - every).pow(2).mean() < 0.1 * every.var()
    for ax in (result.plot("ppc"), found.validation().plot()):
        ax.figure.canvas.draw()
        assert ax.lines


def test_a_factor_enters_whole_and_the_rest_stays(tmp_path):
    data = mixed_study(n=200)
    data = data.assign(y=data.y + 3 * (data.room == "c") + data.noise, w=data.noise**2, age=np.sin(data.x))
    result = fit("y ~ free(age) + room + x + w + offset(noise) + (1 | school)", data)
    found = result.select(validate=False)
    assert (found.ranking, found.stability) == (["room", "x", "w"], None)
    first = found.submodel(1)
    assert first.terms == ["age", "room[T.b]", "room[T.c]"]
    assert_allclose(first.group_effects("school")["mean"], result.group_effects("school")["mean"], atol=0.1)
    rows = data[["age", "room", "noise", "school"]][:5]
    assert_allclose(first.predict(rows.assign(noise=rows.noise + 1)), first.predict(rows) + 1)
    assert_allclose(found.submodel(3).predict()["mean"], result.predict()["mean"], atol=0.1)
    for submodel in (first, found.submodel(0)):
        submodel.save(tmp_path / "panel.nc")
        loaded = hsstan.load(tmp_path / "panel.nc")
        assert (repr(loaded), loaded.method) == (repr(submodel), "projection")
        pd.testing.assert_frame_equal(loaded.summary(), submodel.summary())
        assert_array_equal(loaded.predict(rows), submodel.predict(rows))


@pytest.mark.filterwarnings("ignore::hsstan.DataWarning")
def test_a_sparse_matrix_is_searched_among_its_largest_effects(monkeypatch):
    monkeypatch.setattr(search, "_POOL", (10, 10))
    X, y = sparse_study(n=150, p=60, density=0.1)
    found = hsstan.fit_matrix(X[:, ::-1], y, seed=1, progress=False).select(k=3, max_terms=5)
    assert sorted(found.terms) == ["x57", "x58", "x59"]
    assert np.corrcoef(found.submodel().predict(X[:, ::-1])["mean"], y)[0, 1] > 0.9


def test_it_says_when_no_size_is_enough(small):
    found = fit("y ~ .", small).select(max_terms=1, k=2)
    assert (found.size, found.terms, found.submodel(1).terms) == (None, None, ["x1"])
    assert "No submodel of up to 1 terms" in repr(found)
    with pytest.raises(InputError, match="Raise max_terms"):
        found.submodel()
    with pytest.raises(InputError, match="from 0 to 1"):
        found.submodel(2)


def test_bad_options_are_refused(binary_fit, small):
    for options in ({"max_terms": 0}, {"validate": "no"}, {"tolerance": -1}, {"validate": False, "k": 3}):
        with pytest.raises(InputError, match=next(iter(options))):
            binary_fit.select(**options)
    with pytest.raises(InputError, match="Every term is free"):
        fit("y ~ free(x1)", small).select()


def test_it_says_when_the_folds_chose_other_terms(rng):
    cause = rng.normal(size=60)
    data = pd.DataFrame(cause[:, None] + rng.normal(0, 0.5, (60, 40))).add_prefix("x").assign(z=rng.normal(size=60))
    found = fit("y ~ .", data.assign(y=cause + data.z + rng.normal(0, 0.8, 60))).select(k=5, max_terms=12)
    rare = [term for term in found.terms if found.stability[term] < 0.5]
    assert rare
    assert "z" not in rare
    assert f"Most folds chose other terms in place of {rare[0]!r}" in " ".join(repr(found).split())
    assert found.submodel().summary()["shrinkage"][1:].isna().all()


def test_a_submodels_spline_keeps_its_judgement(rng):
    data = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"])
    result = fit(
        "y ~ s(a) + b", data.assign(y=np.sin(2 * data.a) + data.b + rng.normal(0, 0.3, 100)), chains=2, min_ess=100
    )
    found = result.select(validate=False).submodel(2)
    assert found.smooths()["nonlinear"].equals(result.smooths()["nonlinear"])
    assert np.isnan(found.summary().loc["b", "shrinkage"])
