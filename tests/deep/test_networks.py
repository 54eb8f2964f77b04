"""Each new shape of network takes seconds to compile, so all but one are in the long run."""

import functools
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import hsstan
from hsstan.deep import CompressedNetwork, DeepGLM, HorseshoeNetwork, SampledTopNetwork, pruning
from hsstan.deep.members import member
from hsstan.deep.noise import Noise
from hsstan.families.hinge import Hinge
from tests import support

STORED = Path(__file__).parent.parent / "results" / "stored"
QUIET = {"seed": 1, "progress": False}


def study(n, seed=0):
    """The mean is 10 + |a| + 2 max(b, 0), and the noise sd is 0.2."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    mean = 10 + X.a.abs() + 2 * X.b.clip(lower=0)
    return X, mean + rng.normal(0, 0.2, n), mean


(X, Y, _), (NEW, NEW_Y, NEW_MEAN) = study(400), study(1000, seed=1)


def rmse(found):
    return np.sqrt(np.mean((found["mean"] - NEW_MEAN) ** 2))


def coverage(found, truth):
    return np.mean((found["lower"] <= truth) & (truth <= found["upper"]))


@pytest.fixture(scope="module")
def network():
    return HorseshoeNetwork((20,), members=2, temperature=1, **QUIET).fit(X, Y)


def assert_comes_back_whole(found, rows, folder, **options):
    found.save(folder / "network.nc")
    loaded = hsstan.load(folder / "network.nc")
    assert (type(loaded), str(loaded)) == (type(found), str(found))
    assert_frame_equal(loaded.predict(rows, "response", **options), found.predict(rows, "response", **options))
    assert_frame_equal(loaded.summary(), found.summary())
    return loaded


def test_a_network_learns_prunes_plots_and_comes_back_whole(network, tmp_path):
    assert network.converged
    assert rmse(network.predict(NEW)) < 0.08
    assert 0.85 < coverage(network.predict(NEW, "response"), NEW_Y) < 0.95
    best = stats.norm.logpdf(NEW_Y, NEW_MEAN, 0.2).mean()
    assert best - 0.1 < network.log_predictive(NEW, NEW_Y).mean() < best
    assert_allclose(network.predict(NEW[::-1])[::-1], network.predict(NEW), rtol=1e-6)
    assert_allclose(network.relevance, [1, 2**0.5, 0, 0], atol=0.15)  # of the true mean

    pruned = network.prune()
    assert pruned.active_units == network.active_units <= (5,)
    assert pruned.n_weights == 2 * (4 * pruned.active_units[0] + 1) < network.n_weights == 242
    assert (pruned.relevance[["c", "d"]] == 0).all()
    assert rmse(pruned.predict(NEW)) < 0.1
    assert assert_comes_back_whole(network, NEW, tmp_path).active_units == network.active_units
    assert_comes_back_whole(pruned, NEW, tmp_path)

    assert (
        [len(line.get_xdata()) for line in network.plot().lines]
        == [20, 20]
        == network.units().groupby("member").size().tolist()
    )
    assert network.plot("relevance", top=1).get_yticklabels()[0].get_text() == "b"
    assert_allclose(network.plot("training").lines[0].get_ydata(), network.history)
    for call, message in (
        (lambda: network.predict(NEW.drop(columns="a")), "'a'"),
        (lambda: network.predict(NEW.assign(a=np.nan)), "Fill them in, or leave"),
        (lambda: setattr(network, "posterior", "tied"), "posterior cannot change"),
        (lambda: pruned.prune(1), "pruned already"),
        (lambda: network.predict(NEW.to_numpy()[:, :3]), "3 columns"),
        (lambda: network.log_predictive(NEW, NEW_Y[::-1]), "different indexes"),
    ):
        with pytest.raises(hsstan.InputError, match=message):
            call()


@pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning")
def test_a_drawn_seed_is_kept_and_repeats_the_fit():
    options = {"members": 2, "temperature": 1, "max_steps": 250, "progress": False}
    found = HorseshoeNetwork((20,), **options).fit(X, Y)
    assert_frame_equal(HorseshoeNetwork((20,), seed=found.seed, **options).fit(X, Y).summary(), found.summary())


def test_predictions_take_a_seed(network):
    assert_frame_equal(network.predict(NEW, "response", seed=network.seed), network.predict(NEW, "response"))
    assert not network.predict(NEW, seed=2).equals(network.predict(NEW))


def test_options_from_numpy_survive_saving(tmp_path):
    found = HorseshoeNetwork(np.array([20]), members=2, temperature=1, standardize=np.True_, **QUIET).fit(X, Y)
    assert assert_comes_back_whole(found, NEW, tmp_path).standardize is True


def test_a_stored_network_still_opens():
    expected = pd.read_csv(STORED / "format_6_network.csv")
    assert_allclose(
        hsstan.load(STORED / "format_6_network.nc").predict(expected), expected[["mean", "lower", "upper"]], rtol=1e-4
    )


def test_a_stored_belief_network_still_opens():
    expected = pd.read_csv(STORED / "format_6_belief.csv", index_col=0)
    assert_frame_equal(hsstan.load(STORED / "format_6_belief.nc").weights, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HorseshoeNetwork(()), r"such as \(50,\)"),
        (lambda: HorseshoeNetwork((50, 0)), "entry of hidden"),
        (lambda: HorseshoeNetwork(posterior="full"), "'tied'"),
        (lambda: HorseshoeNetwork().predict(X), "has not been trained"),
        (lambda: HorseshoeNetwork(family="gamma").fit(X, Y), "'poisson'"),
        (lambda: HorseshoeNetwork((10**6, 10**6)).fit(X, Y), "Use smaller layers"),
        (lambda: CompressedNetwork(channels=(4,)), "go together"),
        (lambda: CompressedNetwork(channels=(4,), image=(3, 3)).fit(X, Y > 11), "9 values, and X has 4"),
        (lambda: CompressedNetwork(channels=(4,), image=(2, 2)).fit(X, Y > 11), "leave nothing"),
        (lambda: DeepGLM().fit(X, Y, [None, *range(399)]), "groups is missing in 1 rows"),
        (lambda: SampledTopNetwork(family="gaussian"), "its loss is its family"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(hsstan.InputError, match=message):
        call()


def test_without_jax_it_says_how_to_install_it():
    code = "import sys, hsstan; sys.modules['jax'] = None\ntry: hsstan.deep\nexcept ImportError as error: print(error)"
    assert 'pip install ".[deep]"' in support.python(code)


@pytest.mark.long
def test_a_seed_repeats_and_units_change_nothing(network):
    again = HorseshoeNetwork((20,), members=2, temperature=1, **QUIET).fit(X * [1, 1024, 1, 2.0**-20], Y * 256)
    assert_allclose(again.predict(NEW * [1, 1024, 1, 2.0**-20]), 256 * network.predict(NEW), rtol=1e-6)
    with pytest.warns(hsstan.ConvergenceWarning, match="Raise max_steps"):
        assert not HorseshoeNetwork((20,), members=2, max_steps=500, **QUIET).fit(X, Y).converged


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [
        {"posterior": "structured"},
        {"posterior": "tied"},
        {"prior": "horseshoe", "hidden": (12, 12)},
        {"prior": "gaussian"},
    ],
    ids=str,
)
def test_every_posterior_and_prior_learns_and_prunes(options, tmp_path):
    found = HorseshoeNetwork(**{"hidden": (20,), "members": 2} | QUIET | options).fit(X, Y)
    assert max(rmse(found.predict(NEW)), rmse(found.prune().predict(NEW))) < 0.15
    assert found.prune().n_weights < found.n_weights
    assert_comes_back_whole(found.prune(), NEW, tmp_path)


@pytest.mark.long
@pytest.mark.parametrize(("n", "p", "least"), [(100, 20, -2.22), (300, 10, -1.75)])
def test_noisy_data_are_not_memorised(rng, n, p, least):
    """The mean alone scores -2.22, and the truth -1.42. From 100 rows, this network learns only a little."""
    rows = rng.normal(size=(n + 1000, p))
    y, labels = rng.normal(2 * rows[:, 0]), rng.logistic(2 * rows[:, 0]) > 0
    found = HorseshoeNetwork(**QUIET).fit(rows[:n], y[:n])
    assert 0.85 < coverage(found.predict(rows[n:], "response"), y[n:]) < 0.99
    assert found.log_predictive(rows[n:], y[n:]).mean() > least
    assert (
        CompressedNetwork((50,), **QUIET).fit(rows[:n], labels[:n]).log_predictive(rows[n:], labels[n:]).mean() > -0.65
    )


@pytest.mark.long
@pytest.mark.parametrize("family", ["bernoulli", "categorical", "poisson"])
def test_other_families_beat_a_constant(family, rng, tmp_path):
    eta = 2 * (study(1400)[2].to_numpy() - 11.5)
    y = {
        "bernoulli": np.where(rng.logistic(eta) > 0, "case", "control"),
        "categorical": np.array(["low", "mid", "top"])[np.digitize(rng.logistic(eta), [-1, 1])],
        "poisson": rng.poisson(np.exp(3 + eta / 8)),
    }[family]
    rows = study(1400)[0].assign(arm=rng.choice(["x", "y", "z"], 1400))
    found = HorseshoeNetwork((10,), family=family if family == "poisson" else None, members=2, **QUIET).fit(
        rows[:700], y[:700]
    )
    constant = (
        stats.poisson.logpmf(y, y.mean()).mean()
        if family == "poisson"
        else -stats.entropy(np.unique(y, return_counts=True)[1])
    )
    assert found.log_predictive(rows[700:], y[700:]).mean() > constant + 0.12
    predicted = found.predict(rows[700:])
    assert abs(np.corrcoef(predicted.iloc[:, 0], eta[700:])[0, 1]) > 0.8
    assert family != "bernoulli" or predicted["mean"][eta[700:] > 1].mean() > 0.7
    assert_comes_back_whole(found, rows, tmp_path)


@pytest.mark.long
@pytest.mark.parametrize(
    "options", [{"prior": "jeffreys"}, {"channels": (6, 6), "image": (8, 8), "window": 2}], ids=str
)
def test_compression_keeps_the_accuracy(options, tmp_path):
    digits = hsstan.datasets.load("digits8x8_3v5").sample(frac=1, random_state=0)
    images, labels = digits.iloc[:, 1:].to_numpy(), digits["target"].to_numpy()
    found = CompressedNetwork((30,), **QUIET | options).fit(images[:280], labels[:280])
    pruned, total = found.prune(), found.compression().loc["total"]
    assert total["with_bits"] > total["by_pruning"] > 3
    assert total["kept"] == pruned.n_weights
    assert np.mean(pruned.predict(images[280:]).idxmax(axis=1) == labels[280:].astype(str)) > 0.95
    assert_comes_back_whole(pruned, images, tmp_path)
    # Cutting gives what zeroing the same weights does.
    fitted, rows = found._trained, found._trained.inputs.apply(images)[0]
    network, whole = found._network(fitted.outcome.family), member(fitted.params, 0)
    counts = [len(own["effect"][0]) for own in pruned._trained.params["layers"]]
    kept = pruning._strongest(pruning._ranked(whole), fitted.counts[fitted.losses <= 0.003][-1])
    assert counts[-1] == len(kept[-1])
    cut, masked = member(pruned._trained.params, 0), pruning._masked(network, whole, kept)
    assert_allclose(network(cut, rows, None, Noise()), network(masked, rows, None, Noise()), atol=1e-3)


@pytest.mark.long
def test_relevance_has_every_channel_of_an_image():
    """Only the first matters. With a window of 1, the first layer's shape is that of a dense one."""
    pixels = pd.concat([X, NEW.iloc[:400].add_suffix("2")], axis=1)
    found = CompressedNetwork((5,), channels=(3,), image=(2, 2, 2), window=1, temperature=1, **QUIET)
    found.fit(pixels, pixels.iloc[:, ::2].max(axis=1) > 1)
    assert found.relevance.index.tolist() == ["channel 0", "channel 1"]
    assert (found.prune().relevance > 0).to_dict() == {"channel 0": True, "channel 1": False}


@pytest.mark.long
@pytest.mark.parametrize("prior", ["horseshoe", "group_lasso"])
def test_a_deep_glm_finds_its_inputs(prior):
    found = DeepGLM(prior=prior, **QUIET).fit(X, Y)
    assert rmse(found.predict(NEW)) < 0.12
    assert 0.85 < coverage(found.predict(NEW, "response"), NEW_Y) < 0.97
    table = found.summary()
    assert table["relevance"][["a", "b"]].min() > 20 * table["relevance"][["c", "d"]].max()
    assert prior == "horseshoe" or table["penalty"][["c", "d"]].min() > 5 * table["penalty"][["a", "b"]].max()


@pytest.mark.long
def test_a_mixed_deep_glm_knows_old_groups_and_doubts_new_ones(rng, tmp_path):
    shifts, groups, new_groups = rng.normal(size=40), np.arange(400) % 40, np.arange(1000) % 40
    found = DeepGLM(**QUIET).fit(X, Y + shifts[groups], pd.Series(groups, name="site"))
    known = found.predict(NEW, "response", groups=new_groups)
    assert rmse(known.sub(shifts[new_groups], axis=0)) < 0.18
    assert 0.85 < coverage(known, NEW_Y + shifts[new_groups]) < 0.97
    unknown = found.predict(NEW, "response", groups=new_groups + 100, new_groups="sample")
    assert_frame_equal(unknown, found.predict(NEW, "response", new_groups="sample"))
    assert_frame_equal(known, found.predict(NEW.assign(site=new_groups), "response"))
    for labels, message in ((None, "each row's group"), (new_groups + 1, "not seen the group '40'")):
        with pytest.raises(hsstan.InputError, match=message):
            found.predict(NEW, groups=labels)
    assert_allclose(np.mean(unknown["upper"] - unknown["lower"]), 3.29 * np.hypot(shifts.std(), 0.2), rtol=0.2)
    assert_comes_back_whole(found, NEW, tmp_path, groups=new_groups)


@pytest.mark.long
@pytest.mark.parametrize("loss", ["logistic", "hinge", "check"])
def test_a_sampled_top_layer(loss, tmp_path, caplog):
    y, new_y = (Y, NEW_Y) if loss == "check" else (Y > 11.3, NEW_Y > 11.3)
    found = SampledTopNetwork((15,), loss=loss, quantile=0.9, **QUIET).fit(X, y)
    predicted = found.predict(NEW)["mean"]
    with jax.log_compiles():
        assert_allclose(found.predict(NEW[-7:])["mean"], predicted[-7:], rtol=1e-5)
    assert "Compiling" not in caplog.text
    if loss == "check":
        assert 0.85 < np.mean(predicted > NEW_Y) < 0.95
        assert np.sqrt(np.mean((predicted - NEW_MEAN - 0.2 * 1.2816) ** 2)) < 0.12
    else:
        assert np.mean((predicted > 0.5) == new_y) > np.mean((NEW_MEAN > 11.3) == new_y) - 0.03
    loaded = assert_comes_back_whole(found, NEW, tmp_path)
    assert_allclose(loaded.log_predictive(NEW, new_y), found.log_predictive(NEW, new_y))


@pytest.mark.long
def test_a_top_layer_that_does_not_mix_is_not_blamed_on_training(monkeypatch):
    monkeypatch.setattr("hsstan.deep.top.fit_matrix", functools.partial(hsstan.fit_matrix, draws=10))
    with pytest.warns(hsstan.ConvergenceWarning, match="top layer did not mix"):
        assert not SampledTopNetwork((15,), **QUIET).fit(X, Y > 11.3).converged


@pytest.mark.parametrize("method", ["gibbs", pytest.param("nuts", marks=pytest.mark.long)])
def test_the_hinge_posterior_matches_quadrature(method):
    x, y = np.array([-2, -1, -0.5, 0.5, 1, 2, 0.2, -0.3]), np.array([0, 0, 1, 0, 1, 1, 1, 1])
    found = hsstan.fit_matrix(x[:, None], y, free=[0], family=Hinge(), method=method, min_ess=2000, **QUIET).summary()
    a, b = np.meshgrid(*[np.linspace(-8, 8, 401)] * 2)
    shortfall = 1 - (2 * y - 1) * (a[..., None] + b[..., None] * (x - x.mean()) / x.std(ddof=1))
    weights = np.exp(-2 * shortfall.clip(0).sum(-1)) * stats.norm.pdf(b, 0, 2.5) * stats.t.pdf(a, 3, np.log(5 / 3), 2.5)
    slope = np.average(b, weights=weights)
    sd = np.sqrt(np.average((b - slope) ** 2, weights=weights))
    assert_allclose(found.loc["x0", ["mean", "sd"]] * x.std(ddof=1), [slope, sd], atol=0.1 * sd)


def test_the_augmentations_check_values():
    """The hinge's weights are inverse Gaussian, as is the check loss's: E[1 / latent] is 1 / (u |x|)."""
    from hsstan.engines.gibbs.rows import augment
    from hsstan.engines.gibbs.setup import build_target

    n, rng = 100_000, np.random.default_rng(0)
    for family, y, eta, scale, expected in (
        (Hinge(), 1, 0.3, 1, 1 / 0.7),
        (hsstan.Quantile(0.9), 0.7, 0, 0.045, 15.873016),
    ):
        problem = support.problem_of(rng.normal(size=(n, 1)), np.full(n, float(y)), family, hsstan.Horseshoe())
        target, (weights, z) = build_target(problem)[0]._replace(offset=np.zeros(n)), np.empty((2, n))
        augment(rng, target, np.full(n, float(eta)), np.zeros(4), weights, z)
        assert abs(weights.mean() / scale - expected) < 4 * weights.std() / scale / n**0.5
    assert_allclose(
        np.exp(hsstan.Quantile(0.9).log_likelihood(np.array([0.7, -0.7]), 0, {"sigma": 1})),
        [0.047933, 0.083915],
        rtol=1e-5,
    )
