"""Sigmoid belief networks, against exact enumeration and a Geweke test."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import hsstan
from hsstan.deep.belief import SigmoidBeliefNetwork, gibbs, prediction, variational
from hsstan.deep.belief.layers import Layer
from hsstan.deep.belief.meanfield import infer

KNOWN = (Layer(np.array([[2, -1, 0], [1, 1, -0.5], [-2, 0.5, 0.5]])), Layer(np.array([[0.3], [-0.2]])))
PLANTED = (Layer(np.column_stack([6 * np.eye(3).repeat(6, axis=0), np.full(18, -3)])), Layer(np.full((3, 1), -0.5)))


def every_state(width):
    return np.array([*itertools.product([0, 1], repeat=width)], np.int8).reshape(2**width, width)


def transition(weights, children):
    """The probability of each row of ``children``, given each state of their parents."""
    chance = special.expit(every_state(weights.shape[1] - 1) @ weights[:, :-1].T + weights[:, -1])
    return np.where(children[:, None], chance, 1 - chance).prod(axis=2)


def exact_log_probability(network, visible):
    probability = transition(network[0].mean, visible)
    for layer in network[1:]:
        probability = probability @ transition(layer.mean, every_state(len(layer.mean)))
    return np.log(probability[:, 0])


def planted_rows(n, seed):
    rows = prediction.generate(np.random.default_rng(seed), [PLANTED], n)
    return pd.DataFrame(rows, [f"row {i}" for i in range(n)], [f"item {j}" for j in range(18)])


@pytest.fixture(scope="module", params=["vb", pytest.param("gibbs", marks=pytest.mark.long)])
def fitted(request):
    return SigmoidBeliefNetwork(6, method=request.param, seed=1, progress=False).fit(planted_rows(600, 0))


def test_the_planted_units_are_found_and_the_rest_turned_off(fitted):
    assert fitted.converged
    influence = np.sort(fitted.summary().influence)
    assert influence[2] < influence[3] / 3
    assert fitted.active_units == (3,) or fitted.method == "gibbs"  # whose spare units wander, and never reach zero
    new = planted_rows(300, 1)
    truth = exact_log_probability(PLANTED, new.to_numpy()).mean()
    assert truth - 0.5 < fitted.log_predictive(new).mean() < fitted.log_predictive(new, draws=200).mean() < truth + 0.05
    hidden, causes = fitted.transform(new), new.to_numpy().reshape(-1, 3, 6).mean(axis=2)
    assert (np.abs(np.corrcoef(causes.T, hidden.T)[:3, 3:]).max(axis=1) > 0.95).all()
    assert_allclose(fitted.sample(20_000, seed=1).corr(), planted_rows(20_000, 2).corr(), atol=0.15)


def test_a_reconstruction_mends_a_flipped_cell(fitted):
    new = planted_rows(2, 1)
    new.iloc[0] = [0] + [1] * 5 + [0] * 12
    found = fitted.predict(new.iloc[:, ::-1], level=0.9)
    assert found["mean"].index.equals(new.index)
    assert_allclose(found["mean"].iloc[0], special.expit([3] * 6 + [-3] * 12), atol=0.05)
    assert (found["lower"].iloc[0] < found["mean"].iloc[0]).all()
    assert (found["mean"].iloc[0] < found["upper"].iloc[0]).all()
    assert_allclose(fitted.predict(new.to_numpy()[1:]), found["mean"][1:])
    assert fitted.predict(new, seed=fitted.seed).equals(fitted.predict(new))
    assert not fitted.predict(new, seed=2).equals(fitted.predict(new))


def test_a_saved_network_is_the_same(fitted, tmp_path):
    fitted.save(tmp_path / "network.nc")
    loaded, new = hsstan.load(tmp_path / "network.nc"), planted_rows(5, 1)
    assert (str(loaded), loaded._repr_html_()) == (str(fitted), fitted._repr_html_())
    assert f"{fitted.active_units[0]} of 6 active" in str(loaded)
    for table in (lambda own: own.predict(new), lambda own: own.sample(5, seed=1), lambda own: own.weights):
        pd.testing.assert_frame_equal(table(loaded), table(fitted))
    assert_allclose(loaded.plot().lines[0].get_ydata(), fitted.summary().influence.sort_values(ascending=False))
    assert_allclose(loaded.plot("training").lines[0].get_ydata(), fitted._trained.history[:, 2])


def test_the_bound_is_below_the_exact_value_and_sampling_reaches_it(rng):
    assert exact_log_probability(KNOWN, np.array([[1, 1, 0]])) == pytest.approx(-1.273428, abs=1e-6)
    rows = every_state(3)
    exact, ((hidden,), bound) = exact_log_probability(KNOWN, rows), infer(KNOWN, rows)
    assert (bound < exact).all()
    assert (bound > exact - 0.25).all()
    assert_allclose(hidden[6], [0.909598, 0.434550], atol=0.03)
    assert_allclose(prediction.log_estimate(rng, [KNOWN], rows, 2000), exact, atol=0.05)


def test_variational_scales_have_the_moments_of_their_bessel_law():
    squares, before = np.array([[0.5], [3.0]]), variational.Scales.initial(2, 1)
    after = before.given(squares)
    assert after.precision[0, 0] == pytest.approx(2 * 1.429625)
    law = stats.geninvgauss(0, np.sqrt(2 * 3.0), scale=np.sqrt(3.0 / 2))
    assert_allclose([after.precision[1, 0], after.xi[1, 0]], [law.expect(np.reciprocal), 1 / (law.mean() + 1)])


def two_layers(rng):
    return tuple(Layer(rng.normal(size=shape)) for shape in ((4, 4), (3, 3), (2, 1)))


@pytest.mark.long
def test_mean_field_maximises_the_bound_under_uncertain_weights(rng):
    """The bound is written again here, by enumerating the hidden states."""
    roots = [0.4 * rng.normal(size=(*layer.mean.shape, layer.mean.shape[1])) for layer in two_layers(rng)]
    network = tuple(Layer(own.mean, root @ root.mT) for own, root in zip(two_layers(rng), roots, strict=True))
    row = np.array([1, 0, 1, 1], np.int8)

    def bound(hidden):
        states, total = [row, hidden[:3], hidden[3:], hidden[:0]], stats.bernoulli.entropy(hidden).sum()
        for (mean, covariance), children, parents in zip(network, states, states[1:], strict=False):
            own = every_state(len(parents))
            chance, own = np.where(own, parents, 1 - parents).prod(axis=1), np.column_stack([own, np.ones(len(own))])
            size = np.sqrt(chance @ ((own @ mean.T) ** 2 + np.einsum("sa,jab,sb->sj", own, covariance, own)))
            total += (children - 0.5) @ (chance @ own @ mean.T) - np.log(2 * np.cosh(size / 2)).sum()
        return total

    hidden, found = infer(network, row[None])
    hidden = np.hstack(hidden)[0]
    assert found[0] == pytest.approx(bound(hidden), abs=1e-4)
    assert_allclose([(bound(hidden + step) - bound(hidden - step)) / 2e-5 for step in 1e-5 * np.eye(5)], 0, atol=1e-3)


@pytest.mark.long
def test_two_layers_generate_and_bound_their_exact_law(rng):
    network, rows = two_layers(rng), every_state(4)
    exact = exact_log_probability(network, rows)
    counts = np.bincount(prediction.generate(rng, [network], 50_000) @ [8, 4, 2, 1], minlength=16)
    assert stats.chisquare(counts, 50_000 * np.exp(exact)).pvalue > 1e-3
    assert (infer(network, rows)[1] < exact).all()
    assert_allclose(prediction.log_estimate(rng, [network], rows, 5000), exact, atol=0.05)


@pytest.mark.long
def test_gibbs_sweeps_keep_the_joint_law(rng):
    """Many short chains from exact draws of everything, since one long chain would stick in the horseshoe's tails."""
    sizes, n = (3, 2, 2, 0), 4

    def from_prior():
        scales, network, states = [], [], [np.empty((n, 0))]
        for children, parents in itertools.pairwise(sizes):
            phi = rng.gamma(0.5, 1 / rng.gamma(0.5), parents)
            zeta = rng.gamma(0.5, 1 / rng.gamma(0.5, 1 / phi, (children, parents)))
            scales.append(gibbs.Scales(zeta, phi))
            network.append(Layer(np.column_stack([rng.normal(0, np.sqrt(zeta)), rng.normal(size=children)])))
        for weights, _ in network[::-1]:
            chance = special.expit(states[0] @ weights[:, :-1].T + weights[:, -1])
            states.insert(0, 1.0 * (rng.random(chance.shape) < chance))
        return scales, tuple(network), states

    def features(scales, network, states):
        found = [np.log(own).mean() for layer in scales[:2] for own in layer]
        for (weights, _), children, parents in zip(network, states, states[1:], strict=False):
            fit = special.expit((2 * children - 1) * (parents @ weights[:, :-1].T + weights[:, -1]))
            found += [fit.mean(), children.mean(), np.log(np.abs(weights)).mean(), np.mean(weights[:, -1] ** 2)]
            found += [np.mean(weights[:, -1] * (children - 0.5))]
        return np.array(
            [*found, *(np.log(np.abs(network[at].mean[:, :-1]) / scales[at].zeta ** 0.5).mean() for at in (0, 1))]
        )

    _, network, states = from_prior()
    chain, changes = gibbs.Gibbs(states[:-1], network, rng), []
    for _ in range(4000):
        chain.scales, chain.network, chain.states = from_prior()
        before = features(chain.scales, chain.network, chain.states)
        for _ in range(4):
            chain.step()
        changes.append(features(chain.scales, chain.network, chain.states) - before)
    changes = np.delete(changes, 5, axis=1)  # the visible units are the data
    assert np.abs(stats.ttest_1samp(changes, 0).statistic).max() < 4


@pytest.mark.long
@pytest.mark.parametrize("method", ["vb", "gibbs"])
def test_a_second_layer_learns_what_ties_the_first(rng, method):
    network = (PLANTED[0], Layer(np.tile([6.0, -3], (3, 1))), Layer(np.zeros((1, 1))))
    rows, new = (prediction.generate(rng, [network], n) for n in (1500, 500))
    fitted = SigmoidBeliefNetwork((3, 2), method=method, seed=1, progress=False).fit(rows)
    assert fitted.transform(new, layer=2).shape == (500, 2)
    assert fitted.log_predictive(new, draws=400).mean() > exact_log_probability(network, new).mean() - 0.2


def test_a_seed_reproduces_a_fit_that_is_cut_short():
    def cut_short(seed):
        with pytest.warns(hsstan.ConvergenceWarning, match="max_iterations=3"):
            return SigmoidBeliefNetwork(6, max_iterations=3, seed=seed, progress=False).fit(planted_rows(50, 0))

    assert not cut_short(1).converged
    assert cut_short(1).weights.equals(cut_short(1).weights)
    assert not cut_short(1).weights.equals(cut_short(2).weights)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: SigmoidBeliefNetwork(()), r"such as \(50,\)"),
        (lambda _: SigmoidBeliefNetwork((5, 2.5)), "whole number"),
        (lambda _: SigmoidBeliefNetwork(501), "at most 500"),
        (lambda _: SigmoidBeliefNetwork(method="nuts"), "'vb', 'gibbs'"),
        (lambda _: SigmoidBeliefNetwork(validation=0.9), "from 0 to 0.5"),
        (lambda _: SigmoidBeliefNetwork().sample(1), "Call fit"),
        (lambda _: SigmoidBeliefNetwork().fit([[0, 255], [1, 0]]), "'x1' is 255 in row 0"),
        (lambda _: SigmoidBeliefNetwork().fit(pd.DataFrame({"a": [True, None]}, dtype="boolean")), "'a' is <NA>"),
        (lambda _: SigmoidBeliefNetwork().fit(np.ones((1, 3))), "at least 2 rows"),
        (lambda _: SigmoidBeliefNetwork().fit(np.ones((2, 10_001))), "at most 10,000"),
        (lambda own: own.predict(np.ones((2, 3))), "the network has 18"),
        (lambda own: own.predict(planted_rows(2, 0).iloc[:, 1:]), "item 0"),
        (lambda own: own.transform(planted_rows(2, 0), layer=2), "from 1 to 1"),
    ],
)
def test_bad_input_is_refused(fitted, call, message):
    with pytest.raises(hsstan.InputError, match=message):
        call(fitted)
