"""``trend_filter``, and ``fit`` with ``tv()`` terms."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import hsstan
from hsstan import InputError
from hsstan.models.series_units import standardise_series
from hsstan.workflow.forecast import _largest_variances
from hsstan.workflow.future import filter_ahead
from tests.support import SHARED, fit, needs_shared

NILE = hsstan.datasets.load("nile").set_index("year")["volume"]
rough = pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning")


def trend(y, *arguments, **options):
    return hsstan.trend_filter(y, *arguments, **{"seed": 1, "progress": False} | options)


def quick(y, *arguments, **options):
    return trend(y, *arguments, chains=1, draws=150, **options)


@functools.cache
def nile(method="auto"):
    return trend(NILE, 1, method=method)


def economy(n=120):
    """The effect of a steps from 0 to 2, that of b is 1, and c and d have none."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    data["y"] = 5 + 2 * data.a * (data.index >= n / 2) + data.b + 0.5 * rng.normal(size=n)
    return data.assign(date=pd.date_range("2000-01-01", periods=n, freq="MS"))


@functools.cache
def moving(prior):
    return fit("y ~ tv(a + b + c) + .", economy(), time="date", prior=prior, chains=2, min_ess=100)


def test_the_niles_change_is_found():
    result = nile()
    assert result.converged
    assert result.change_points().idxmax() in (1898, 1899)
    assert result.trend.index.equals(NILE.index)
    assert_allclose(result.trend.loc[[1885, 1940], "mean"], [NILE[:28].mean(), NILE[28:].mean()], atol=25)
    assert "1899" in repr(result)


def test_nuts_and_gibbs_agree():
    first, second = (nile(method) for method in ("auto", "nuts"))
    assert (first.method, second.method, first.stan_code) == ("gibbs", "nuts", second.stan_code)
    for name in ("beta", "sigma", "phi"):
        a, b = (own.idata.posterior[name].values for own in (first, second))
        assert_allclose((a.mean(axis=(0, 1)) - b.mean(axis=(0, 1))) / b.std(axis=(0, 1)), 0, atol=0.2)
        assert_allclose(a.std(axis=(0, 1)), b.std(axis=(0, 1)), rtol=0.2)


@needs_shared
def test_tied_times_converge_and_the_noise_may_grow():
    data = pd.read_csv(SHARED / "data" / "mcycle.csv")
    assert (trend(data.accel, time=data.times).trend.groupby(data.times).nunique() == 1).all(axis=None)
    noise = trend(data.accel, time=data.times, volatility=True, chains=2, min_ess=100).noise()["mean"]
    assert noise[:12].mean() < 3 < 20 < noise[20:40].mean()


@pytest.mark.calibration
@pytest.mark.parametrize("name", ["well_log", "macrodata"])
def test_long_and_hard_series_converge_by_default(name):
    data = hsstan.datasets.load(name)
    if name == "well_log":
        assert trend(data.y).converged
    else:
        lagged = data[["infl", "unemp", "tbilrate"]].shift().assign(y=data.infl, time=data.year + data.quarter / 4)
        assert fit("y ~ tv(1 + .)", lagged[2:], time="time").converged


@rough
def test_units_order_and_the_kind_of_time_change_nothing():
    base, days = quick(NILE).trend, pd.date_range("2020-03-01", periods=100, tz="UTC")
    assert_allclose(quick(NILE[::-1] * 1024).trend[::-1], base * 1024)
    for times in (
        days,
        days.strftime("%Y-%m-%d"),
        pd.period_range("1959Q1", periods=100, freq="Q"),
        np.arange(100) * 4.0,
    ):
        assert_allclose(quick(NILE.set_axis(times)).trend, base)
    assert_allclose(quick(NILE.tolist()).trend, base)


@rough
def test_gaps_are_filled_with_wider_bands(rng):
    line = pd.Series(np.arange(80) + rng.normal(size=80))
    found = quick(line.mask((line.index < 3) | (abs(line.index - 40) < 8) | (line.index > 75))).trend
    assert_allclose(found["mean"][3:76], np.arange(3, 76), atol=1)
    assert ((found["lower"] < found.index) & (found.index < found["upper"]))[[0, 40, 79]].all()
    widths = found["upper"] - found["lower"]
    assert min(widths[0], widths[79]) > widths[20]


@rough
def test_a_line_stays_a_line_at_uneven_times(rng):
    times = rng.exponential(size=60).cumsum()
    result = quick(2 * times + rng.normal(0, 0.3, 60), time=times)
    assert_allclose(result.trend["mean"], 2 * times, atol=0.3)
    assert_allclose(result.predict([10.5, 70])["mean"], [21, 140], atol=1)


@rough
def test_order_zero_keeps_spikes_and_no_noise_is_no_trouble(rng):
    spikes = 8.0 * (np.arange(60) == 20)
    result = quick(spikes + rng.normal(size=60), 0, hsstan.Horseshoe())
    assert_allclose(result.trend["mean"], spikes, atol=2)
    assert result.change_points().idxmax() == 20
    assert_allclose(quick(np.repeat([1.0, 4.0], 20), 1).trend, np.repeat([[1] * 3, [4] * 3], 20, axis=0), atol=0.01)


@rough
@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (pd.Index([1, 3, 5, 9, 11, 13]), [15, 17]),
        (pd.period_range("2020Q1", periods=6, freq="Q"), ["2021Q3", "2021Q4"]),
        (pd.period_range("2024-01", periods=6, freq="2M"), ["2025-01", "2025-03"]),
        (pd.bdate_range("2024-12-16", "2024-12-27").drop("2024-12-25"), ["2024-12-30", "2024-12-31"]),
        (
            pd.date_range("2024-10-19", "2024-10-26", tz="Europe/London").delete(5),
            ["2024-10-27 00:00:00+01:00", "2024-10-28 00:00:00+00:00"],
        ),
        (
            pd.to_datetime(["2023-06-30", "2023-07-30", "2023-08-30", "2023-12-30", "2024-01-30"]),
            ["2024-02-29", "2024-03-30"],
        ),
        (pd.to_timedelta([1, 3, 5, 8, 10], "h"), ["0 days 12:00:00", "0 days 14:00:00"]),
        (pd.bdate_range("2024-01-04", periods=7), ["2024-01-15", "2024-01-16"]),
        (pd.date_range("2023-06-30", periods=8, freq="ME").delete(5), ["2024-02-29", "2024-03-31"]),
        (pd.date_range("2023-06-15", periods=8, freq=pd.DateOffset(months=1)).delete(5), ["2024-02-15", "2024-03-15"]),
    ],
)
def test_a_forecast_follows_the_calendar(rng, times, expected):
    found = quick(pd.Series(rng.normal(size=len(times)), times)).forecast(2)
    assert found.index.astype(str).tolist() == [*map(str, expected)]


def test_a_forecast_widens_and_includes_the_noise():
    level, values = nile().forecast(30, "mean"), nile().forecast(30)
    assert_allclose(values["mean"], nile().trend["mean"].iloc[-1])
    widths = level["upper"] - level["lower"]
    assert widths.iloc[-1] > widths.iloc[0]
    sigma = nile().parameters().loc["sigma", "mean"]
    assert (values["upper"] - values["lower"]).iloc[0] == pytest.approx(
        np.hypot(3.29 * sigma, widths.iloc[0]), rel=0.08
    )


def test_a_band_does_not_depend_on_the_other_times_asked_for():
    alone, among = (nile().predict(times).iloc[-1] for times in ([1971], 1970 + np.arange(1, 101) / 100))
    assert among["upper"] - among["lower"] == pytest.approx(alone["upper"] - alone["lower"], rel=0.1)


@rough
def test_a_constant_intercept_does_not_echo_a_slope_far_from_zero():
    data = economy(120)[:60]  # before the effect of a starts
    result = fit("y ~ tv(1 + b)", data.assign(b=data.b + 50), time="date", chains=1, draws=150)
    assert result.summary()["moving"].max() < 0.3


def test_a_column_that_starts_late_is_validated_in_any_units():
    data, options = economy(40), {"time": "date", "prior": hsstan.DoubleGamma(), "chains": 2, "min_ess": 30}
    first, second = (
        fit("y ~ tv(a) + b", data.assign(b=data.b * (data.index > 25) * unit), **options) for unit in (1, 2**30)
    )
    assert first.loo(refits=1).elpd == pytest.approx(second.loo(refits=1).elpd)


@pytest.mark.parametrize("prior", [None, hsstan.DoubleGamma()])
def test_effects_are_told_apart(prior):
    table, paths = moving(prior).summary(), moving(prior).paths()
    assert table["status"].to_dict() == {
        "(Intercept)": "constant",
        "a": "moving",
        "b": "constant",
        "c": "zero",
        "d": "zero",
    }
    assert_allclose(table["mean"], [5, 1, 1, 0, 0], atol=0.15)
    assert_allclose([paths["a", "mean"][:45].mean(), paths["a", "mean"][75:].mean()], [0, 2], atol=0.25)
    new = pd.DataFrame({"a": [1, 0], "b": [0, 2], "c": 0, "d": 0})
    assert_allclose(moving(prior).forecast(new)["mean"], [7, 7], atol=0.5)
    later = new.set_axis(pd.to_datetime(["2015-01-01", "2020-01-01"]))
    assert_array_equal(moving(prior).forecast(later), moving(prior).forecast(later.assign(date=later.index)))
    assert_allclose(moving(prior).predict(economy()), moving(prior).predict())


@rough
def test_a_column_far_from_zero_leaves_a_constant_intercept_constant():
    data = economy().assign(a=lambda own: own.a + 3)
    data["y"] += 6 * (data.index >= 60) + data.d
    result = fit("y ~ tv(a) + free(b) + offset(d)", data, time="date", chains=1, draws=150)
    assert result.summary().loc["(Intercept)", "mean"] == pytest.approx(5, abs=0.4)
    assert (result.predict()["mean"] - data.y).std() < 0.55


def test_validation_never_sees_the_future(rng):
    y = pd.Series(rng.normal(size=40))
    first, second = (trend(own, 1, chains=2, min_ess=50).loo(refits=2) for own in (y, y.mask(y.index >= 35, 50)))
    assert first.pointwise.index.tolist() == list(range(20, 40))
    assert_array_equal(first.pointwise[:15], second.pointwise[:15])
    assert second.pointwise[35] < -8
    assert second.predictions["mean"][37] == pytest.approx(50, abs=3)


def test_the_particle_filter_equals_a_refit():
    """Under a model with constant variances, whose steps have no heavy tails for the simulation to miss."""
    data, options = economy(70), {"time": "date", "prior": hsstan.DoubleGamma(), "chains": 2, "min_ess": 100}
    whole, early, late = (fit("y ~ tv(1 + a) + b", data[:n], **options) for n in (70, 60, 69))
    found = filter_ahead(np.random.default_rng(1), early._record, whole._record.take(np.arange(60, 70)))
    mean, lower, upper = late.forecast(data[69:]).iloc[0]
    assert found.prediction[-1] == pytest.approx(mean, abs=0.05)
    assert found.log_density[-1] == pytest.approx(
        stats.norm.logpdf(data.y[69], mean, (upper - lower) / 2 / special.ndtri(0.95)), abs=0.1
    )


def test_saved_series_come_back_whole(tmp_path):
    for result in (nile(), moving(hsstan.DoubleGamma())):
        result.save(tmp_path / "fit.nc")
        loaded = hsstan.load(tmp_path / "fit.nc")
        assert (type(loaded), repr(loaded), loaded.prior) == (type(result), repr(result), result.prior)
        pd.testing.assert_frame_equal(loaded.predict(kind="response"), result.predict(kind="response"))
        future = 3 if isinstance(result, hsstan.TrendFit) else economy().drop(columns="date")[:3]
        pd.testing.assert_frame_equal(loaded.forecast(future), result.forecast(future))
        assert loaded.idata.posterior.equals(result.idata.posterior)


def test_plots_show_the_tables():
    assert_allclose(nile().plot(steps=5).lines[1].get_ydata(), nile().trend["mean"])
    assert_allclose(np.array(nile().plot("changes").collections[0].get_segments())[:, 1, 1], nile().change_points())
    panels = moving(None).plot().figure.axes
    assert [panel.get_title("left") for panel in panels] == ["a: moving", "b: constant", "c: zero"]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (NILE, {"order": 3}, "order=3"),
        (NILE, {"prior": hsstan.Lasso()}, "DynamicHorseshoe"),
        (NILE, {"method": "pathfinder"}, "Choose from"),
        (NILE, {"time": [1, 2]}, "one value a row"),
        (NILE.reset_index(), {}, "one series"),
        ([1, 2, 3], {}, "at least 4"),
        ([7] * 9, {}, "does not vary"),
        ([1, 2, np.inf, 3, 5], {}, "infinite in the rows 2"),
        (["1,5", "2", "3", "4"], {}, "not numbers"),
        (NILE[:4].set_axis(["01/02/2024"] * 4), {}, "pandas.to_datetime"),
        (NILE[:4].set_axis([202311, 202312, 202401, 202402]), {}, "dates written as numbers"),
        (NILE[:4].set_axis(["2024-01-01", "2024-01-02", "2024-01-03", ""]), {}, "missing in 1 rows"),
        (NILE[:4].set_axis([1, 2, np.nan, 4]), {}, "missing in 1 rows"),
    ],
)
def test_bad_series_are_refused(y, options, message):
    with pytest.raises(InputError, match=message):
        trend(y, **options)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ tv(a)", {}, "go together"),
        ("y ~ a", {"time": "date"}, "go together"),
        ("y ~ a", {"prior": hsstan.DoubleGamma()}, "effects that move"),
        ("y ~ tv(a)", {"time": "day"}, "'day'"),
        ("y ~ tv(a):b", {"time": "date"}, "add it with"),
        ("I(y > 5) ~ tv(a)", {"time": "date"}, "bernoulli family"),
        ("y ~ tv(a)", {"time": "date", "weights": "b"}, "cannot have weights"),
        ("y ~ tv(C(b))", {"time": "date"}, "The limits are 50 and 20"),
    ],
)
def test_bad_moving_models_are_refused(formula, options, message):
    with pytest.raises(InputError, match=message):
        fit(formula, economy(), **options)


@rough
@pytest.mark.parametrize("order", [1, 2])
def test_a_forecast_of_a_random_walk_has_about_its_spread(rng, order):
    """Run on unbounded, the prior's steps gave bands that were many times too wide."""
    steps = rng.normal(size=150)
    y = 1e3 * (steps.cumsum() if order == 1 else steps.cumsum().cumsum())
    _, lower, upper = trend(y, order, chains=1, draws=500).forecast(20).iloc[-1]
    exact = 3.29e3 * np.linalg.norm(np.arange(1, 21) ** (order - 1))
    assert 0.5 < (upper - lower) / exact < np.abs(steps).max()


def test_a_moving_effects_forecast_is_bounded_in_its_own_units():
    result = moving(None)
    record, steps = result._record, np.diff(result.idata.posterior["beta"].values, axis=2)
    found = standardise_series(record.model, record)
    sizes = np.abs(np.diagonal(found.series.space.loadings @ found.slopes[:, found.moving]))
    assert_allclose(
        _largest_variances(record, found) * sizes**2,
        (steps**2 / np.diff(record.clock.grid)[:, None]).max(axis=2).reshape(-1, 3),
        rtol=1e-6,
    )
