import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from hsstan import Bernoulli, Gaussian, InputError
from hsstan.families import Response

ETA, Y = np.array([-3.0, 0.2, 1.5, 8]), np.array([0.0, 1, 0, 1])


def test_log_likelihoods_equal_scipys():
    assert_allclose(Gaussian().log_likelihood(Y, ETA, 0.7), stats.norm.logpdf(Y, ETA, 0.7))
    assert_allclose(Bernoulli().log_likelihood(Y, ETA, 1.0), stats.bernoulli.logpmf(Y, special.expit(ETA)))


@pytest.mark.parametrize("family", [Gaussian(), Bernoulli()])
def test_score_and_weight_are_the_derivatives(family):
    low, middle, high = (family.log_likelihood(Y, ETA + step, 0.7) for step in (-1e-4, 0, 1e-4))
    assert_allclose(family.score(Y, ETA, 0.7), (high - low) / 2e-4, rtol=1e-6)
    assert_allclose(family.fisher_weight(ETA, 0.7), (2 * middle - high - low) / 1e-8, rtol=1e-4)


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
