import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import interpolate, special, stats

import hsstan
from hsstan.models.refit import reduced
from tests.support import SHARED, assert_round_trip, fit, needs_shared

PAPER = hsstan.FunctionalHorseshoe()
FORMULA = "y ~ s(wave) + s(line) + s(idle, toward='zero') + s(bowl, toward='quadratic') + free(arm) + z"
ROUGH = {"chains": 1, "draws": 400, "min_ess": 10}
QUICK = {"cores": 1, "progress": False}


def study(n=300):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((n, 5)), columns=["wave", "line", "idle", "bowl", "z"])
    data["arm"] = rng.choice(["a", "b"], n)
    data["truth"] = np.sin(2 * np.pi * data.wave) + 2 * data.line + 3 * data.bowl**2 + data.z + (data.arm == "b")
    return data.assign(y=data.truth + rng.normal(0, 0.4, n))


@pytest.fixture(scope="module", params=[None, PAPER], ids=["default", "published"])
def additive(request):
    return fit(FORMULA, study(), prior=request.param)


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_only_the_curved_term_leaves_its_null_shape(additive):
    table = additive.smooths()
    assert table.index.tolist() == ["s(wave)", "s(line)", "s(idle)", "s(bowl)"]
    assert table["toward"].tolist() == ["linear", "linear", "zero", "quadratic"]
    assert (table["nonlinear"] > 0.5).tolist() == [True, False, False, False]
    assert (table["k"] == (8 if additive.prior.name == PAPER.name else 20)).all()
    assert table.loc["s(wave)", "departure"] == pytest.approx(np.sqrt(0.5 - 3 / np.pi**2), abs=0.07)
    assert rmse(additive.predict()["mean"] - study().truth) < 0.4 * np.sqrt(25 / 300)


def test_print_has_a_line_for_each_smooth(additive):
    for text in (str(additive), additive._repr_html_()):
        assert "nonlinear" in text
        assert "s(wave)[" not in text


def test_bands_are_the_whole_term(additive):
    data, axes = study(), additive.plot(kind="smooths").figure.axes
    assert [ax.get_xlabel() for ax in axes] == ["wave", "line", "idle", "bowl"]
    for ax in axes:
        (x, curve), name = ax.lines[0].get_data(), ax.get_xlabel()
        at_grid = additive.predict(data.iloc[[0] * len(x)].assign(**{name: x}))["mean"]
        at_rows = additive.predict(data.iloc[[0] * len(data)].assign(**{name: data[name].to_numpy()}))["mean"]
        np.testing.assert_allclose(curve, at_grid - at_rows.mean(), atol=1e-8)
        np.testing.assert_allclose(ax.lines[2].get_xdata(), np.sort(data[name]), atol=1e-8)


def test_plot_keeps_the_leading_terms_within_the_given_axes(additive):
    figure, (left, _) = plt.subplots(1, 2)
    assert additive.plot(kind="smooths", top=2, ax=left) is left
    assert (len(figure.axes), left.get_xlabel()) == (3, "wave")


def test_saves(additive, tmp_path):
    assert_round_trip(additive, study(), tmp_path)


def test_validation_and_selection(additive):
    assert additive.kfold(5, **QUICK).elpd == pytest.approx(additive.loo(**QUICK).elpd, abs=25)
    selection = additive.select(validate=False, **QUICK)
    assert list(selection.ranking[:2]) == ["s(wave)", "z"]
    assert selection.submodel(1).smooths().index.tolist() == ["s(wave)"]


def test_a_fold_keeps_the_prior_scales():
    record = hsstan.prior_predictive("y ~ s(wave, k=6)", study(), draws=10)._record
    units = reduced(record.model, record.take(np.arange(100))).units
    np.testing.assert_allclose(1 / units.columns.scale[:4], [1, 1, (3.5 / 4.5) ** 3, (3.5 / 5.5) ** 3])


def test_imputed_tables_share_a_basis():
    data = study()
    pooled = fit(FORMULA, [data, data.assign(wave=0.98 * data.wave)], prior=PAPER, chains=2)
    assert pooled.smooths()["nonlinear"].round().tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("prior", [None, PAPER], ids=["default", "published"])
def test_a_line_is_fitted_as_by_least_squares(rng, prior):
    x, errors = np.linspace(0, 1, 100), []
    for y in 2 * x + rng.normal(0, 0.4, (8, 100)):
        result = fit("y ~ s(x)", {"x": x, "y": y}, prior=prior, **ROUGH)
        errors.append([result.predict()["mean"] - 2 * x, np.polyval(np.polyfit(x, y, 1), x) - 2 * x])
    own, least_squares = np.swapaxes(errors, 0, 1)
    assert rmse(own) < 1.2 * rmse(least_squares)


def test_a_curve_is_fitted_as_by_a_smoothing_spline(rng):
    x = np.linspace(0, 1, 200)
    truth = 3 * np.exp(-100 * (x - 0.5) ** 2)
    y = truth + rng.normal(0, 0.5, 200)
    error = rmse(fit("y ~ s(x)", {"x": x, "y": y}).predict()["mean"] - truth)
    assert error < 1.15 * rmse(interpolate.make_smoothing_spline(x, y)(x) - truth)


def test_a_binary_response(rng):
    x, errors = np.linspace(0, 1, 400), []
    truth = 2 * np.sin(2 * np.pi * x)
    for y in rng.random((4, 400)) < special.expit(truth):
        result = fit("y ~ s(x, toward='zero')", {"x": x, "y": y}, **ROUGH)
        assert result.smooths().loc["s(x)", "nonlinear"] > 0.5
        errors.append(result.predict(kind="link")["mean"] - truth)
    assert rmse(errors) < 0.5  # the best line's is 0.89
    assert result.plot().get_xlabel() == "x"  # there is no coefficient to draw


@pytest.mark.parametrize(
    ("prior", "options"),
    [(PAPER, {"chains": 2, "min_ess": 100}), pytest.param(None, {}, marks=pytest.mark.calibration)],
)
def test_four_active_terms_among_fifty(rng, prior, options):
    data = pd.DataFrame(rng.uniform(-1, 1, (400, 50))).add_prefix("x")
    formula = "y ~ " + " + ".join(f"s({name}, toward='zero')" for name in data)
    data["y"] = 2 * data.x0 + 3 * data.x1**2 + np.sin(4 * data.x2) + np.exp(1.5 * data.x3) + rng.normal(size=400)
    weights = fit(formula, data, prior=prior, **options).smooths()["nonlinear"]
    assert weights.index[weights > 0.5].tolist() == ["s(x0)", "s(x1)", "s(x2)", "s(x3)"]


def test_the_mixture_sampler_matches_quadrature_between_spike_and_slab(rng):
    x, b = np.linspace(0, 1, 60), 1e-8
    powers = np.linalg.qr(np.vander(x, 4, increasing=True))[0]  # with k = 4 the spline is a cubic
    noise = rng.normal(size=60)
    y = noise - powers @ (noise @ powers) + 72**0.5 * powers[:, 2]
    result = fit("y ~ s(x, k=4)", {"x": x, "y": y}, prior=hsstan.FunctionalHorseshoe(b=b), min_ess=1500)
    # The null shape's priors are as good as flat. Taking out the likelihood at omega = 1 leaves no pole.
    omega, sigma = (np.arange(4000)[:, None] + 0.5) / 4000, np.linspace(0.5, 3, 300)
    rest = stats.t.pdf(sigma / y.std(ddof=1), 3, scale=2.5) * sigma**-58 * np.exp(-(y @ y - 72) / (2 * sigma**2))
    spike = rest * np.exp(-36 / sigma**2)
    slab = (omega * rest * np.exp(-36 * omega / sigma**2) - spike) * stats.beta.pdf(omega, 0.5, b) / 4000
    total = spike.sum() + slab.sum()
    escape = ((1 - omega) * slab).sum() / total
    assert 0.2 < escape < 0.8
    assert result.smooths().loc["s(x)", "nonlinear"] == pytest.approx(escape, abs=0.04)
    assert result.parameters().loc["sigma", "mean"] == pytest.approx((spike + slab.sum(0)) @ sigma / total, rel=0.015)


def test_a_term_leaves_a_spike_that_its_own_sigma_would_keep_it_in(rng):
    x = np.linspace(0, 1, 60)
    result = fit(
        "y ~ s(x, k=20)", {"x": x, "y": np.cos(4 * np.pi * x) + rng.normal(0, 0.1, 60)}, prior=PAPER, draws=300
    )
    assert result.smooths().loc["s(x)", "nonlinear"] > 0.95


@needs_shared
def test_mcycle_converges():
    result = fit("accel ~ s(times)", SHARED / "data" / "mcycle.csv")
    assert result.converged
    assert result.smooths().loc["s(times)", "nonlinear"] > 0.9


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ wave", {"prior": PAPER}, "has none"),
        ("y ~ s(wave)", {"prior": PAPER, "family": "student_t"}, "student_t family"),
        ("y ~ s(wave) + (1 | arm)", {"prior": PAPER}, "group effects"),
        ("y ~ s(wave) + grouped(z + idle)", {"prior": PAPER}, "grouped"),
        ("y ~ s(wave)", {"prior": PAPER, "weights": "z"}, "weights"),
        ("y ~ s(wave)", {"prior": PAPER, "method": "nuts"}, "spike"),
        ("y ~ s(wave)", {"method": "gibbs"}, r"s\(\) or grouped"),
    ],
)
def test_refusals(no_compiler, formula, options, message):
    with pytest.raises(hsstan.InputError, match=message):
        fit(formula, study(), **options)


def test_a_fit_without_smooths_says_so():
    with pytest.raises(hsstan.InputError, match="no smooth term"):
        hsstan.prior_predictive("y ~ wave", study(), draws=10).smooths()
