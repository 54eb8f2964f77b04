import itertools
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import hsstan
from hsstan import InputError
from hsstan.cli.summary import summary
from tests.support import ROOT

ALGORITHMS = ("fbmp", "sss", "fmoss")
RAW = {"intercept": False, "standardize": False}
GIVEN = {"inclusion": 0.25, "slab_variance": 1, "noise_variance": 0.1} | RAW


def search(data, algorithm="sss", formula="y ~ .", **options):
    return hsstan.model_search(formula, data, algorithm, **{"seed": 1, "evaluations": 20_000} | options)


def study(n, p, effects=(1.0, -1.0, 0.5), noise=0.3, correlation=0.0, seed=0):
    """The effects belong to the last columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + (1 - correlation**2) ** 0.5 * X[:, j]
    y = X[:, p - len(effects) :] @ np.array(effects) + noise * rng.normal(size=n)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def direct_score(data, terms, inclusion, slab_variance, noise_variance, **_):
    values, p = data.to_numpy(), data.shape[1] - 1
    X, y = values[:, [*map(data.columns.get_loc, terms)]], values[:, data.columns.get_loc("y")]
    F = noise_variance * np.eye(len(y)) + slab_variance * X @ X.T
    density = -(np.linalg.slogdet(2 * np.pi * F)[1] + y @ np.linalg.solve(F, y)) / 2
    return density + len(terms) * np.log(inclusion) + (p - len(terms)) * np.log(1 - inclusion)


def subsets(names):
    return [own for size in range(len(names) + 1) for own in itertools.combinations(names, size)]


@pytest.fixture(scope="module", params=range(2))
def enumerated(request):
    """Twelve similar columns, with the exact probability of each model and each term."""
    data = study(16, 12, (1, -1, 0, 0.7, 0, 0, -0.8, 0.5), correlation=0.9, seed=request.param)
    data, models = data.copy(), subsets(data.columns[:-1].tolist())  # a copy is one block, and quicker to read
    exact = pd.Series(special.softmax([direct_score(data, own, **GIVEN) for own in models]), pd.Series(models))
    return data, exact, [exact[[name in own for own in models]].sum() for name in data.columns[:-1]]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_check_values(algorithm):
    X = [(1, 1, 0, 1), (1, 0.8, 1, 0), (0, 0.2, 1, 1), (1, 1, 0, -1), (0, 0, 1, 1)]
    data = pd.DataFrame(X, columns=[*"abcd"]).assign(y=[2, 1.1, -0.9, 2.1, -1])
    visited, exact = search(data, algorithm, average="visited", **GIVEN), search(data, algorithm, **GIVEN)
    scores = dict(zip(visited.models["terms"], visited.models["score"], strict=True))
    found = [scores[tuple(terms)] for terms in ("ac", "abc", "a", "")]
    assert_allclose(found, [-8.053209, -8.879596, -16.341661, -57.138958], atol=1e-6)
    assert visited.best == exact.best == ["a", "c"]
    assert_allclose(exact.models["probability"][0], 0.557866, atol=1e-6)
    assert_allclose(exact.inclusion, [0.862356, 0.401672, 0.997636, 0.075046], atol=1e-6)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_search_finds_the_best_of_all_models(enumerated, algorithm):
    data, exact, _ = enumerated
    assert tuple(search(data, algorithm, average="visited", evaluations=None, **GIVEN).best) == exact.idxmax()


@pytest.mark.long
@pytest.mark.parametrize("given", [GIVEN, {}], ids=["given", "learned"])
def test_each_search_finds_the_best_on_many_data_sets(given):
    for seed in range(100, 200):
        data = study(16, 12, (1, -1, 0, 0.7, 0, 0, -0.8, 0.5), correlation=0.9, seed=seed)
        found = [search(data, own, average="visited", evaluations=None, **given).best for own in ALGORITHMS]
        assert found == [search(data, evaluations=1, **given).best] * 3


def test_the_averages_match_enumeration(enumerated):
    data, exact, inclusion = enumerated
    whole, sampled = search(data, **GIVEN), search(data, "fbmp", average="sampled", evaluations=1, **GIVEN)
    assert_allclose(whole.inclusion, inclusion, atol=1e-9)
    assert_allclose(whole.models["probability"], exact.nlargest(1000), atol=1e-9)
    assert_allclose(sampled.inclusion, inclusion, atol=0.02)  # five times the standard error that it aims for
    assert_allclose(sampled.models["probability"][:5], exact.nlargest(5), rtol=0.02)
    assert (abs(sampled.coef - whole.coef) < 0.1 * whole.summary()["sd"]).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("p", "noise", "tolerance"), [(40, 0.1, 1e-9), (40, 1e-7, 1e-4), (1100, 0.1, 1e-9)])
def test_updates_equal_direct_scores(algorithm, p, noise, tolerance, monkeypatch):
    """With copied columns, and on wide data with room for few rows of the cross products."""
    monkeypatch.setattr("hsstan.engines.search.problem._GRAM_CELLS", 7 * p)
    data, given = study(20, p, noise=noise**0.5, correlation=0.9), GIVEN | {"noise_variance": noise}
    data["x0"] = data[f"x{p - 1}"]
    with pytest.warns(hsstan.DataWarning, match="copies"):
        found = search(data, algorithm, average="visited", evaluations=100_000, **given)
    assert found.models["terms"].is_unique
    for table in (found.models[::40], found.trace):
        expected = [direct_score(data, terms, **given) for terms in table["terms"]]
        assert_allclose(table["score"], expected, rtol=tolerance)


def test_fbmp_is_greedy_and_counts_what_it_scores():
    data = study(30, 20)
    found, chosen = search(data, "fbmp", average="visited", restarts=0, **GIVEN), []
    for _ in range(3):
        rest = data.columns[:-1].difference(chosen)
        chosen.append(max(rest, key=lambda name: direct_score(data, [*chosen, name], **GIVEN)))
    assert [set(own) for own in found.trace["terms"][:4]] == [set(chosen[:size]) for size in range(4)]
    assert found.trace["evaluations"][:4].tolist() == [1, 21, 40, 58]
    assert found.evaluations == 1 + sum(range(7, 21))  # the published depth is 14
    X = data[chosen].to_numpy()
    expected = X.T @ np.linalg.solve(0.1 * np.eye(30) + X @ X.T, data["y"])
    assert_allclose(found.trace_coef.iloc[3][chosen], expected)


def test_the_default_priors_are_the_documented_ones():
    """Flat priors are the limit of wide ones, and the noise and inclusion are integrated numerically."""
    data = study(15, 4, noise=1)
    found, Z = search(data, formula="y ~ free(x0) + ."), (data - data.mean()) / data.std()
    fixed = 1e7 * (1 + np.outer(Z["x0"], Z["x0"]))

    def evidence(terms, ratio):
        X, noises, k = Z[list(terms)].to_numpy(), np.geomspace(1e-2, 1e2, 200)[:, None, None], len(terms)
        F = fixed + noises * (np.eye(15) + ratio * X @ X.T)
        density = np.exp(-(np.linalg.slogdet(F)[1] + np.linalg.solve(F, Z["y"].to_numpy()) @ Z["y"].to_numpy()) / 2)
        return density.sum() * integrate.quad(lambda q: q**k * (1 - q) ** (3 - k) * 3 * (1 - q) ** 2, 0, 1)[0]

    ratio, models = found.hyperparameters["variance_ratio"], [own[1:] for own in found.models["terms"]]
    ratios = ratio * np.array([1, 2**-0.25, 2**0.25])
    table = np.array([[evidence(terms, own) for terms in models] for own in ratios])
    assert_allclose(found.models["probability"], table[0] / table[0].sum(), rtol=1e-4)
    assert (table.sum(axis=1) * ratios * stats.invgamma.pdf(ratios, 0.5, scale=0.125)).argmax() == 0


def test_one_clear_model_predicts_as_least_squares_does():
    data, new = study(40, 3, (1, 2, -1), noise=0.01), study(5, 3, seed=1).set_axis([*"vwxyz"])
    data[["x0", "x1"]] += 5
    found = search(data.assign(y=data["y"] + data["x2"]), formula="y ~ x0 + free(x1) + x2 + offset(x2)")
    X, rows = (np.column_stack([np.ones(len(own)), own.iloc[:, :3]]) for own in (data, new))
    beta, (squares,), *_ = np.linalg.lstsq(X, data["y"])
    leverage = np.vecdot(rows @ np.linalg.inv(X.T @ X), rows)
    assert_allclose(found.summary()["mean"], beta, rtol=1e-4)
    for kind, share in {"mean": leverage, "response": 1 + leverage}.items():
        own = found.predict(new, kind, level=0.8)
        assert own.index.equals(new.index)
        assert_allclose(own["mean"], rows @ beta + new["x2"], rtol=1e-3)
        assert_allclose(
            own["upper"] - own["lower"], 2 * stats.t.ppf(0.9, 36) * (share * squares / 36) ** 0.5, rtol=0.06
        )
    holed = new.assign(x0=[np.nan, 1, 2, 3, 4])
    assert found.predict(holed, missing="drop")["mean"].isna().tolist() == [True] + [False] * 4
    with pytest.raises(InputError, match="x0"):
        found.predict(holed)


def test_units_and_order_change_nothing():
    data = study(30, 20, correlation=0.7)
    units = np.geomspace(1e-6, 1e6, 21)
    other = ((data + 100) * units).iloc[::-1, ::-1]
    first, second = (search(own, "fbmp", "y ~ free(x3) + .", average="visited") for own in (data, other))
    assert first.inclusion["x3"] == 1
    assert set(first.best) == set(second.best) >= {"x3", "x17", "x18"}
    assert_allclose(first.inclusion, second.inclusion[first.terms], atol=1e-9)
    assert_allclose(first.models["score"], second.models["score"], atol=1e-9)
    assert_allclose(first.predict(data)["mean"], second.predict(other)["mean"][::-1] / units[-1] - 100, atol=1e-8)


@pytest.mark.parametrize(("name", "value"), [("noise_variance", 9.0), ("slab_variance", 100.0)])
def test_either_variance_may_be_given_alone(name, value):
    found = search(10 * study(200, 6), **{name: value})
    noise, ratio = found.hyperparameters["noise_variance"], found.hyperparameters["variance_ratio"]
    assert {"noise_variance": noise, "slab_variance": noise * ratio}[name] == pytest.approx(value)
    assert 6 < noise < 12
    assert 30 < noise * ratio < 200


@pytest.mark.parametrize(
    ("n", "p", "effects", "noise"),
    [(60, 40, (), 1), (30, 40, (1, 2), 0), (5000, 20, (0.1, 0.1), 1), (60, 1200, (1, -1, 1), 0.3)],
    ids=["pure noise", "perfect fit", "tall", "wide"],
)
def test_the_defaults_recover_the_truth(n, p, effects, noise):
    data = study(n, p, effects, noise)
    found, truth = search(data, max_steps=2000), data.columns[p - len(effects) : -1].tolist()
    assert found.best == found.inclusion.index[found.inclusion > 0.5].tolist() == truth
    least_squares = np.linalg.lstsq(data[truth].assign(one=1), data["y"])[0][:-1]
    assert_allclose(found.coef[truth], least_squares, atol=0.25 * noise / n**0.5 + 1e-6)


def test_copies_share_their_inclusion():
    data = study(50, 20)
    with pytest.warns(hsstan.DataWarning, match="copies"):
        found = search(data.assign(twin=-3 * data["x18"]))
    assert_allclose(found.inclusion["twin"], found.inclusion["x18"], atol=0.04)
    assert 0.5 < found.inclusion["twin"] < 0.7


def test_limits_are_kept_and_reported(monkeypatch):
    data = study(40, 30, (0.5,) * 10, noise=1, correlation=0.95)
    assert search(data, max_terms=2, average="visited").models["size"].max() == 2
    with pytest.warns(hsstan.ConvergenceWarning, match="Raise max_steps"):
        assert not search(data, max_steps=100).converged
    monkeypatch.setattr("hsstan.models.search._DEFAULT_MOST_TERMS", 2)
    with pytest.warns(hsstan.DataWarning, match="Raise max_terms"):
        search(data, average="visited")


@pytest.mark.parametrize("algorithm", ["sss", "fmoss"])
def test_the_seed_reproduces_a_search(algorithm):
    data, options = study(30, 60, correlation=0.9), {"average": "visited", "temperature": 3, "evaluations": 3000}
    first = search(data, algorithm, seed=None, **options)
    same, other = (search(data, algorithm, seed=first.seed + shift, **options) for shift in (0, 1))
    assert first.summary().equals(same.summary())
    assert not first.models.equals(other.models)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("flag ~ x0", {}, "bernoulli response"),
        ("g ~ x0", {}, "categorical response"),
        ("y + x1 ~ x0", {}, "several responses"),
        ("y ~ x0 + (1 | g)", {}, "group effects"),
        ("y ~ s(x0)", {}, r"s\(\) terms"),
        ("y ~ tv(x0)", {}, r"cannot take tv\(\)"),
        ("y ~ free(x0)", {}, "nothing to search"),
        ("y ~ x0 + offset(y2)", {}, "constant"),
        ("y ~ free(x0 + x1 + I(x0 + x1)) + x2", {}, "follows exactly"),
        ("I(2 * x0 + x1) ~ free(x0 + x1) + x2", {}, "exactly"),
        ("y ~ x0", {"algorithm": "best"}, "Choose from"),
        ("y ~ x0", {"inclusion": 1}, "between 0 and 1"),
        ("y ~ x0", {"noise_variance": 1e-30}, "squared units"),
        ("y ~ x0", {"noise_variance": 1e-9, "slab_variance": 1e9}, "rounding"),
        ("y ~ x0", {"max_terms": 5000}, "from 1 to 1000"),
        ("y ~ x0", {"evaluations": 0}, "whole number"),
        ("y ~ x0", {"algorithm": "fbmp", "temperature": 2}, "no temperature"),
    ],
)
def test_what_cannot_be_searched_is_refused(formula, options, message):
    data = study(30, 3).assign(flag=[0, 1] * 15, g=[*"abc"] * 10, y2=lambda own: own["y"])
    with pytest.raises(InputError, match=message):
        search(data, formula=formula, **options)


def test_a_search_prints_plots_and_comes_back_whole(tmp_path):
    data = study(30, 5).assign(g=[*"abc"] * 10).rename(index="row {}".format)
    found = search(data, formula="y ~ free(x0) + .")
    found.save(tmp_path / "search.nc")
    loaded = hsstan.load(tmp_path / "search.nc")
    for table in (lambda own: own.models, lambda own: own.trace_coef, lambda own: own.predict(kind="response")):
        pd.testing.assert_frame_equal(table(loaded), table(found))
    assert str(loaded) == str(found)
    assert "The average is exact" in found._repr_html_()
    assert {label.get_text() for label in found.plot(top=3).get_yticklabels()} == {"x2", "x3", "x4"}
    assert found.plot("trace").lines[0].get_ydata()[-1] == pytest.approx(found.models["score"][0])
    assert_allclose(found.idata.posterior["beta"].mean(["chain", "draw"]), found.coef, atol=0.01)
    assert "g[T.b]" in CliRunner().invoke(summary, [str(tmp_path / "search.nc")]).output


def test_a_stored_search_still_opens():
    stored = ROOT / "tests" / "results" / "stored"
    found, expected = hsstan.load(stored / "format_6_search.nc"), pd.read_csv(stored / "format_6_search.csv")
    assert_allclose(found.predict(expected), expected[["mean", "lower", "upper"]], rtol=1e-10)
    assert found.best == ["x0", "x2", "x3", "x4"]


@pytest.mark.long
def test_an_endless_search_can_be_interrupted():
    code = (
        "from tests.models.test_search import *; search(study(30, 50), average='visited'); print(flush=True);"
        "search(study(30, 50), evaluations=10**14)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, **pipes) as child:
        try:
            child.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(2)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()
