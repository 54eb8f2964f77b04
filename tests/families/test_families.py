import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import hsstan
from hsstan import Bernoulli, InputError
from hsstan.families import Response
from tests import likelihoods
from tests.likelihoods import COX, FAMILIES
from tests.support import name_of

Y = np.array([0.0, 1, 0, 1])
each_family = pytest.mark.parametrize("family", FAMILIES, ids=name_of)


def point(rng, family, n):
    """A response, eta, the extra parameters, and all parameters by name."""
    y = likelihoods.any_response(rng, family, n)
    extra = 0.5 * rng.normal(size=len(family.guess_extra(y, np.ones(n))[0])) + 1.5 * (family.name == "student_t")
    eta = rng.normal(size=(n, len(family.predictors)) if family.predictors else n)
    return y, eta, extra, family.parameters(extra) | {"sigma": 0.7}


@each_family
def test_the_log_likelihood_equals_scipys_for_one_draw_and_for_many(rng, family):
    y, eta, extra, parameters = point(rng, family, 12)
    expected = likelihoods.log_likelihood(family, y, eta, 0.7, extra)
    assert_allclose(family.log_likelihood(y, eta, parameters), expected, 1e-6, 1e-12)
    many = family.parameters(np.array([0 * extra, extra])) | {"sigma": np.array([1, 0.7])}
    assert_allclose(family.log_likelihood(y, np.array([0 * eta, eta]), many)[1], expected, 1e-6, 1e-12)


@pytest.mark.parametrize("family", [family for family in FAMILIES if family.name != "quantile"], ids=name_of)
def test_the_linearised_likelihood_has_the_true_slope(rng, family):
    y, eta, _, parameters = point(rng, family, 12)
    heading = rng.normal(size=eta.shape)
    up, down = (family.log_likelihood(y, eta + step * heading, parameters) for step in (1e-5, -1e-5))
    root, residual = family.linearise(y, eta, parameters)
    assert_allclose(np.einsum("ia,iab,ib->i", residual, root, heading.reshape(12, -1)), (up - down) / 2e-5, 1e-5, 1e-6)


@pytest.mark.parametrize("family", FAMILIES[:-1], ids=name_of)
def test_draws_follow_the_likelihood_and_have_its_mean(rng, family):
    _, eta, _, parameters = point(rng, family, 12)
    eta, known = np.repeat(eta[:1], 20_000, axis=0), parameters | {"total": np.full(20_000, 5.0)}
    draws, mean = family.draw(rng, eta, known), family.mean(eta[:1], parameters)[0]

    def density(values):
        second = [np.full(len(values), 5 if family.name == "binomial" else 1)]
        y = np.column_stack([values, *second]) if family.name in ("binomial", "weibull", "cox") else values
        return np.exp(family.log_likelihood(y, eta[: len(values)], parameters))

    low, high = np.quantile(draws, [0.1, 0.4], method="inverted_cdf")
    if (draws == draws.round()).all():
        expected = density(np.arange(low, high + 1)).sum()
    else:
        expected = integrate.simpson(density(grid := np.linspace(low, high, 2001)), x=grid)
    assert stats.binomtest(int(((draws >= low) & (draws <= high)).sum()), len(draws), min(expected, 1)).pvalue > 1e-4
    if family.name == "quantile":
        draws, mean = 1.0 * (draws < mean), family.q
    outcomes = (
        np.eye(len(mean))[draws.astype(int)] if np.ndim(mean) else draws / (5 if family.name == "binomial" else 1)
    )
    assert (np.abs(stats.ttest_1samp(outcomes, mean).statistic) < 4.2).all()


@each_family
def test_prior_draws_follow_the_textbook(rng, family):
    intercepts, extra = family.draw_prior(rng, 2000, np.zeros(1), 1.5)
    ours, theirs = zip(*(likelihoods.draw_extra(rng, family, 1.5) for _ in range(2000)), strict=True)
    expected = stats.t(3, scale=1.5).cdf if family.has_intercept else np.ravel(ours)
    assert stats.kstest(intercepts.ravel(), expected).pvalue > 1e-4
    assert all(stats.kstest(*pair).pvalue > 1e-4 for pair in zip(extra.T, np.transpose(theirs), strict=True))


@pytest.mark.parametrize("family", [hsstan.Weibull(), COX], ids=name_of)
def test_a_survival_curve_is_the_likelihood_of_a_censored_row_and_its_area_is_the_mean(rng, family):
    _, eta, _, parameters = point(rng, family, 5)
    times = np.append(0, np.geomspace(1e-9, COX.horizon if family == COX else 1e6, 4001))
    curves = family.survival(times, 3 * eta, parameters)
    censored = family.log_likelihood(np.tile([times[3000], 0], (5, 1)), 3 * eta, parameters)
    assert_allclose(curves[:, [0, 3000]].T, [np.ones(5), np.exp(censored)])
    assert_allclose(family.mean(3 * eta, parameters), integrate.simpson(curves, x=times), 1e-3)


@pytest.mark.parametrize(
    ("levels", "event"),
    [
        (("M", "R"), "R"),
        (("case", "control"), "case"),
        (("AML", "Healthy donor"), "AML"),
        (("abnormal", "normal"), "abnormal"),
        (("disease", "no disease"), "disease"),
        (("diabetic", "nondiabetic"), "diabetic"),
        (("no", "yes"), "yes"),
        (("Case", "HealthyControl"), "Case"),
        (("cancer", "noCancer"), "cancer"),
    ],
)
def test_the_default_event(levels, event):
    family, y = Bernoulli().encode(Response("y", Y, levels))
    assert family.event == event
    assert_allclose(y, Y if event == levels[1] else 1 - Y)


def test_a_chosen_event():
    assert_allclose(Bernoulli(event=3).encode(Response("y", 3 + 2 * Y))[1], 1 - Y)
    with pytest.raises(InputError, match=r"event='relapse'.*'a', 'b'"):
        Bernoulli(event="relapse").encode(Response("y", Y, ("a", "b")))


def test_two_reference_labels_need_a_chosen_event():
    with pytest.raises(InputError, match="Name one"):
        Bernoulli().encode(Response("y", Y, ("healthy", "normal")))
