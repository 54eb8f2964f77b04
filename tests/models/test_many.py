from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hsstan
from tests import support
from tests.support import assert_same_draws
from tests.toy import LosesOne

pytestmark = pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning")
SHORT = {"chains": 2, "draws": 40, "seed": 1, "progress": False, "method": "gibbs"}
DATA = support.markers(n=60, p=4).rename(columns={"x4": "IL-6 `a`"})


def test_each_response_gets_its_own_fit_without_the_others():
    fits = hsstan.fit_many("~ free(age) + .", DATA, responses=["y", "IL-6 `a`"], **SHORT)
    assert_same_draws(fits["y"], hsstan.fit("y ~ free(age) + .", DATA.drop(columns="IL-6 `a`"), **SHORT))
    assert fits["IL-6 `a`"].terms == fits["y"].terms
    table = fits.summary(level=0.5)
    assert table.index.names == ["response", "term"]
    assert table.loc["y"].equals(fits["y"].summary(level=0.5))


def test_subsets_take_their_own_rows_and_weights():
    weights = 1 + np.arange(60) % 2
    fits = hsstan.fit_many({"all": "y ~ .", "one": "y ~ x1"}, DATA, by="sex", weights=weights, **SHORT)
    assert list(fits) == [("f", "all"), ("f", "one"), ("m", "all"), ("m", "one")]
    men = (DATA.sex == "m").to_numpy()
    assert_same_draws(
        fits["m", "all"], hsstan.fit("y ~ .", DATA[men].drop(columns="sex"), weights=weights[men], **SHORT)
    )


def test_one_failure_loses_no_other_fit(tmp_path):
    DATA.to_csv(tmp_path / "good.csv", index=False)
    tables = {"flat": DATA.assign(y=1.0), "file": tmp_path / "good.csv", "gone": tmp_path / "gone.csv"}
    with pytest.warns(hsstan.DataWarning) as caught:
        fits = hsstan.fit_many("y ~ .", tables | {"constant": DATA.assign(x3=0)}, **SHORT)
    assert (list(fits), list(fits.errors), fits.converged) == (["file", "constant"], ["flat", "gone"], False)
    messages = [str(own.message) for own in caught if own.category is hsstan.DataWarning]
    assert [text[:11] for text in messages] == ["'constant':", "2 of 4 fits"]
    assert {own.filename for own in caught} == {__file__}
    assert "2 failed" in repr(fits)
    with pytest.raises(KeyError, match="There is no file"):
        fits["gone"]


def test_a_lost_worker_loses_no_other_fit():
    with LosesOne() as pool, pytest.warns(hsstan.DataWarning, match="worker died"):
        fits = hsstan.fit_many("y ~ .", DATA, by="sex", executor=pool, **SHORT)
    assert (list(fits), list(fits.errors)) == (["m"], ["f"])


def test_each_fit_has_a_run_folder_inside_the_given_one(tmp_path):
    data, options = DATA.assign(site=np.resize(["../a", "../A"], 60)), SHORT | {"seed": None, "run_dir": tmp_path / "r"}
    first, second = (hsstan.fit_many("y ~ .", data, by="site", **options) for _ in range(2))
    assert_same_draws(first["../a"], second["../a"])
    assert len({path.name.lower() for path in tmp_path.glob("r/*")}) == 2
    assert {hsstan.load(path).seed for path in tmp_path.glob("r/*")} == {own.seed for own in first.values()}


def test_one_program_serves_every_fit(monkeypatch):
    from hsstan.engines.cmdstan import executable

    build, built = executable.build, set()
    monkeypatch.setattr(executable, "build", lambda code, *rest: built.add(code) or build(code, *rest))
    assert len(hsstan.fit_many("~ .", DATA, responses=["y", "x1"], by="sex", **SHORT | {"method": "nuts"})) == 4
    assert len(built) == 1


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ .", {}, "That is one fit"),
        ("y ~ .", {"responses": ["y"]}, "no left side"),
        ("~ .", {"responses": ["y", "Y"]}, "no column 'Y'"),
        ("~ .", {"responses": ["y", "y"]}, "twice"),
        ([], {}, "nothing to fit"),
        ("y ~ .", {"by": "gaps"}, "'gaps'"),
        ("y ~ nothing", {"by": "sex"}, "no column 'nothing'"),
        ("y ~ .", {"by": "sex", "chain": 2}, "Did you mean 'chains'"),
        ("y ~ .", {"by": "sex", "executor": ThreadPoolExecutor}, "submit method"),
    ],
)
def test_bad_requests_are_refused(formula, options, message):
    with pytest.raises(hsstan.InputError, match=message):
        hsstan.fit_many(formula, DATA.assign(gaps=np.resize(["a", None], 60)), **options)
