"""``run_dir=`` on each kind of call."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import hsstan
from hsstan.engines.venue import Share, Unfinished
from hsstan.models.resume import resume
from hsstan.models.run_folder import RunFolder
from hsstan.progress import Progress
from tests import support
from tests.support import assert_same_draws

pytestmark = pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning")
SHORT = {"chains": 2, "draws": 40, "seed": 1, "progress": False}
GIBBS = SHORT | {"method": "gibbs"}
DATA = support.markers(n=40, p=4)
CALLS = {
    "nuts": lambda **more: hsstan.fit("y ~ free(age) + .", DATA, **SHORT | more),
    "gibbs": lambda **more: hsstan.fit("y ~ .", DATA, **GIBBS | more),
    "pathfinder": lambda **more: hsstan.fit("y ~ .", DATA, method="pathfinder", **SHORT | more),
    "groups": lambda **more: hsstan.fit("y ~ x + (1 + x | school)", support.mixed_study(n=60), **SHORT | more),
    "smooth": lambda **more: hsstan.fit("y ~ s(x1)", DATA, prior=hsstan.FunctionalHorseshoe(), **SHORT | more),
    "sparse": lambda **more: hsstan.fit_matrix(*support.sparse_study(30, 40, 0.5), **SHORT | more),
    "imputed": lambda **more: hsstan.fit("y ~ .", [DATA, DATA.assign(x4=DATA.x4 + DATA.x3)], **GIBBS | more),
    "trend": lambda **more: hsstan.trend_filter(DATA.y.set_axis(pd.period_range("2020", periods=40)), **SHORT | more),
    "graph": lambda **more: hsstan.graphical(DATA.drop(columns="sex"), **SHORT | more),
    "responses": lambda **more: hsstan.fit("y + x1 ~ .", DATA.rename(index=str), **SHORT | more),
    "moving": lambda **more: hsstan.fit("y ~ tv(x1) + x2", DATA.assign(t=range(40)), time="t", **SHORT | more),
}


@pytest.fixture
def no_sampling(monkeypatch):
    return lambda: monkeypatch.setattr("hsstan.engines.chains.run_round", lambda *_: pytest.fail("a round ran"))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_folder_holds_all_that_jobs_need_to_make_the_same_fit(tmp_path, call, no_sampling):
    with pytest.raises(Unfinished):
        call(run_dir=tmp_path, executor=Share())
    for chain in (1, 0):
        with pytest.raises(hsstan.InputError, match="not finished: it waits for chain 0"):
            hsstan.load(tmp_path)
        with suppress(Unfinished):
            resume(folder := RunFolder.at(tmp_path), folder.plan(1), Share((chain,)), Progress(enabled=False))
    with ThreadPoolExecutor(2) as pool:
        plain, elsewhere = call(), call(executor=pool)
    no_sampling()
    replayed, repeated = hsstan.load(tmp_path), call(run_dir=tmp_path, seed=None)
    for other in (elsewhere, replayed, repeated):
        assert_same_draws(other, plain)
        assert str(other) == str(plain)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    hsstan.fit("y ~ .", DATA, run_dir=(folder := tmp_path_factory.mktemp("run")), **GIBBS)
    return folder


def nudged(column):
    return DATA.assign(**{column: DATA[column] + 1e-8 * (DATA.index == 7)})


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"data": nudged("y")}, "values of 'y' have changed"),
        ({"data": nudged("x3")}, "values of 'x3' have changed"),
        ({"data": DATA[::-1]}, "values of 'y', 'age'"),
        ({"data": DATA[1:]}, "values of 'y'"),
        ({"data": DATA.rename(columns={"x1": "z"})}, "terms differ in 'x1', 'z'"),
        ({"weights": 1 + DATA.index % 2}, "the weights"),
        ({"formula": "y ~ free(x1) + ."}, "formula was 'y ~ .', and is now"),
        ({"prior": hsstan.Horseshoe()}, "prior was RegularizedHorseshoe"),
        ({"base_priors": hsstan.BasePriors(sigma_scale=1)}, "base_priors was"),
        ({"family": "student_t"}, "family was Gaussian"),
        ({"seed": 2}, "seed was 1, and is now 2"),
        ({"method": "nuts"}, "method was 'gibbs'"),
        ({"threads": 2}, "threads was 'unset'"),
        ({"standardize": False}, "standardize was True"),
        ({"data": [DATA, DATA]}, "imputed tables was 0"),
        ({"formula": "y ~ tv(x1)", "time": "age"}, "holds a regression model, not a series"),
    ],
)
def test_other_data_or_options_are_refused_by_name(started, change, named):
    before = {path: path.stat().st_mtime_ns for path in started.rglob("*")}
    with pytest.raises(hsstan.InputError, match=f"other data or options: .*{named}"):
        hsstan.fit(**{"formula": "y ~ .", "data": DATA, "run_dir": started} | GIBBS | change)
    assert {path: path.stat().st_mtime_ns for path in started.rglob("*")} == before


@pytest.mark.parametrize(
    ("options", "data", "named"),
    [
        ({"formula": "y ~ scale(x1) + x2"}, DATA.assign(x1=DATA.x1 / 100), ": the units or the levels of a column"),
        ({"formula": "y ~ tv(scale(x1))", "time": "age"}, DATA.assign(x1=DATA.x1 + 5), ": the units or the levels"),
        ({"formula": "y ~ .", "prior": hsstan.R2D2()}, DATA[1:], ": the values of 'y'"),
    ],
)
def test_data_are_named_when_they_change_what_was_learned_from_them(tmp_path, options, data, named):
    hsstan.fit(data=DATA, run_dir=tmp_path, **options, **GIBBS)
    with pytest.raises(hsstan.InputError, match=named):
        hsstan.fit(data=data, run_dir=tmp_path, **options, **GIBBS)


def test_a_refused_extension_leaves_the_run_finished(started):
    with pytest.raises(hsstan.InputError, match="GB of memory"):
        CALLS["gibbs"](run_dir=started, draws=10**10)
    assert_same_draws(hsstan.load(started), CALLS["gibbs"](draws=np.int64(40)))


def test_other_times_are_refused(tmp_path):
    hsstan.trend_filter(DATA.y, run_dir=tmp_path, **SHORT)
    with pytest.raises(hsstan.InputError, match="the times have changed"):
        hsstan.trend_filter(DATA.y, time=DATA.index**2, run_dir=tmp_path, **SHORT)


def test_the_last_digit_and_unused_columns_do_not_count(started, no_sampling):
    no_sampling()
    rounded = DATA.assign(x1=np.nextafter(DATA.x1, 9)).rename(index=str)
    assert_same_draws(hsstan.fit("y ~ .", rounded, run_dir=started, **GIBBS), hsstan.load(started))


def test_an_unfinished_extension_is_not_taken_for_the_fit(started, tmp_path):
    folder = shutil.copytree(started, tmp_path / "moved elsewhere")
    with pytest.raises(Unfinished):
        CALLS["gibbs"](run_dir=folder, chains=3, executor=Share())
    with pytest.raises(hsstan.InputError, match="waits for chain 2"):
        hsstan.load(folder)
    assert not RunFolder.at(folder).is_finished
    CALLS["gibbs"](run_dir=folder, chains=3)
    assert_same_draws(hsstan.load(folder), CALLS["gibbs"](chains=3))


def test_an_unseeded_run_keeps_its_seed(tmp_path):
    first = CALLS["gibbs"](run_dir=tmp_path, seed=None)
    assert_same_draws(CALLS["gibbs"](run_dir=tmp_path, seed=None), first)


def test_calls_that_start_together_share_one_run(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: CALLS["gibbs"](run_dir=tmp_path / "run"), range(4)))
    for own in fits:
        assert_same_draws(own, hsstan.load(tmp_path / "run"))


def test_refused_input_leaves_the_folder_free(tmp_path):
    with pytest.raises(hsstan.InputError, match="exact linear function"):
        hsstan.fit("y ~ .", DATA.assign(x1=DATA.y), run_dir=tmp_path, **GIBBS)
    assert not any(tmp_path.iterdir())


def test_a_users_own_files_are_left_alone(tmp_path):
    (tmp_path / "fit.nc").write_text("mine")
    for run_dir, message in ((tmp_path, "write over its 'fit.nc'"), (tmp_path / "fit.nc" / "run", "is a file")):
        with pytest.raises(hsstan.InputError, match=message):
            CALLS["gibbs"](run_dir=run_dir)
    with pytest.raises(hsstan.InputError, match="not a run folder"):
        hsstan.load(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("name", ["specification/model.json", "specification/data.npz", "plan.json"])
def test_a_cut_off_specification_is_named(started, tmp_path, name):
    file = shutil.copytree(started, tmp_path / "run") / name
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(hsstan.InputError, match=f"no whole {name}"):
        CALLS["gibbs"](run_dir=tmp_path / "run")


def test_a_newer_format_is_refused(started, tmp_path):
    file = shutil.copytree(started, tmp_path / "run") / "specification" / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"hsstan_run_format": 99}))
    with pytest.raises(hsstan.InputError, match="newer format"):
        hsstan.load(tmp_path / "run")


@pytest.mark.parametrize(
    ("name", "validate"),
    [
        ("gibbs", lambda fit, **more: fit.kfold(2, **more)),
        ("imputed", lambda fit, **more: fit.select(k=2, max_terms=1, **more).reference),
        ("trend", lambda fit, **more: fit.loo(refits=2, start=0.9, **more)),
    ],
)
def test_refits_share_the_fits_folder_and_go_to_an_executor(tmp_path, name, validate, no_sampling):
    fit, quick = CALLS[name](run_dir=tmp_path, draws=60), {"min_ess": 5, "progress": False}
    plain, reseeded = validate(fit, **quick), validate(fit, run_dir=tmp_path, seed=2, **quick)
    with ThreadPoolExecutor(2) as pool:
        elsewhere = validate(fit, run_dir=tmp_path, executor=pool, **quick)
    no_sampling()
    assert plain.elpd == elsewhere.elpd == validate(hsstan.load(tmp_path), run_dir=tmp_path, **quick).elpd
    assert plain.elpd != reseeded.elpd


@pytest.mark.parametrize("name", ["nuts", "gibbs", "smooth", "trend", "graph", "responses"])
def test_folders_of_run_format_1_open_and_go_on(tmp_path, name, no_sampling):
    """Never rewrite these. Each has one chain of 12 draws, made by its entry in CALLS, and that fit's means."""
    shutil.unpack_archive(support.ROOT / "tests" / "results" / "stored" / "run_format_1.zip", tmp_path)
    longer = CALLS[name](run_dir=shutil.copytree(tmp_path / name, tmp_path / "longer"), chains=1, draws=15)
    no_sampling()
    stored = hsstan.load(tmp_path / name)
    np.testing.assert_allclose(stored.summary()["mean"], np.load(tmp_path / f"{name}.npy"), rtol=1e-9)
    # Both began at the stored end of the warm-up, which must still mean what it meant.
    first, again = (own._record.posterior["beta"][0, 0] for own in (stored, longer))
    np.testing.assert_allclose(again, first, rtol=1e-3, atol=1e-5)
