"""Simulation-based calibration with ``s()`` terms: of the default program, and of the mixture sampler."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hsstan
from hsstan.models.options import Options
from hsstan.models.records import specify
from hsstan.models.standardised import standardise
from tests import textbook
from tests.engines.test_calibration import DEFAULT, N, linear_predictor, p_values
from tests.support import design_of, name_of, problem_of

FORMULA, WIDTHS = "y ~ free(a + w) + s(a, k=12) + z + s(b, toward='zero', k=6)", [10, 1, 5]


def simulate(rng, family, prior, _):
    data = pd.DataFrame(rng.normal(size=(N, 5)) + rng.normal(size=(N, 1)), columns=list("abwzy"))
    model, rows = specify(design_of(FORMULA, data), Options(prior=prior), 0)
    built = standardise(model, rows())[0]
    problem = replace(problem_of(built.X, built.y, family, prior, 2, 0.3 * rng.normal(size=N)), bundles=built.bundles)
    base = problem.base
    sigma = base.sigma_scale * abs(rng.standard_t(3)) if family.has_sigma else 1.0
    truth = {"sigma": sigma, "intercept": problem.intercept_location + base.intercept_scale * rng.standard_t(3, 1)}
    if isinstance(prior, hsstan.FunctionalHorseshoe):
        sds = sigma * np.sqrt(rng.gamma(prior.b, size=3) / rng.gamma(prior.a, size=3) / (N - 1))
    else:
        scales = textbook.draw_scales(rng, prior, 3, problem.global_scale * sigma)
        sds, truth["tau"] = scales.sd, np.exp(scales.log_tau)
    truth["beta"] = rng.normal(0, np.append([base.free_scale] * 2, sds.repeat(WIDTHS)))[None]
    return replace(problem, y=family.draw(rng, linear_predictor(problem, truth), truth)), truth


@pytest.mark.calibration
@pytest.mark.parametrize(
    ("family", "prior"),
    [(family, DEFAULT) for family in (hsstan.Gaussian(), hsstan.Bernoulli())]
    + [(hsstan.Gaussian(), hsstan.FunctionalHorseshoe(b=b)) for b in (0.5, 0.05)],
    ids=name_of,
)
def test_long_calibration(family, prior):
    found = p_values(family, prior, 400, "auto", simulate=simulate)
    print(found)
    assert min(found.values()) > 0.01 / 30  # 1% over about 30 tests


def test_short_calibration_of_the_mixture_sampler():
    found = p_values(hsstan.Gaussian(), hsstan.FunctionalHorseshoe(b=0.3), 40, "auto", simulate=simulate)
    assert min(found.values()) > 0.01 / 7
