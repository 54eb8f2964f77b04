import subprocess

import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hsstan
from hsstan.engines.cmdstan.toolchain import find_toolchain
from hsstan.progress import Progress
from tests import support


def test_the_summary_equals_arvizs(base_fit):
    summary, posterior = base_fit.summary(level=0.8), base_fit.idata.posterior
    assert summary.columns.tolist() == ["mean", "sd", "lower", "upper", "shrinkage", "ess_bulk", "ess_tail", "r_hat"]
    assert summary.index.tolist() == ["(Intercept)", *posterior["term"].values]
    assert posterior["beta"].dims == ("chain", "draw", "term")
    assert_allclose(summary["mean"][1:], posterior["beta"].mean(["chain", "draw"]))
    assert_allclose(summary["upper"][1:], posterior["beta"].quantile(0.9, ["chain", "draw"]))
    assert_allclose(summary["ess_bulk"][1:], az.ess(base_fit.idata)["beta"])
    assert_allclose(summary["r_hat"][1:], az.rhat(base_fit.idata)["beta"])


def test_effects_per_sd_and_as_odds_ratios(base_fit, binary_fit, table):
    ratio = base_fit.summary(per_sd=True)["mean"] / base_fit.summary()["mean"]
    assert_allclose(ratio[["age", "sex[T.m]"]], [table.age.std(), (table.sex == "m").std()])
    odds = np.exp(binary_fit.idata.posterior["beta"]).mean(["chain", "draw"])
    assert_allclose(binary_fit.summary(exponentiate=True)["mean"][1:], odds)
    with pytest.raises(hsstan.InputError, match="differences"):
        base_fit.summary(exponentiate=True)


def test_diagnostics_match_the_draws(base_fit):
    diagnostics, idata = base_fit.diagnostics(), base_fit.idata
    energy = idata.sample_stats["energy"].values
    assert diagnostics.divergences == idata.sample_stats["diverging"].sum()
    assert diagnostics.e_bfmi == pytest.approx((np.diff(energy).var(axis=1) / energy.var(axis=1)).min(), rel=0.01)
    assert diagnostics.r_hat == pytest.approx(max(float(x.max()) for x in az.rhat(idata).data_vars.values()), abs=2e-3)
    assert all(word in str(diagnostics) for word in ("R-hat", "ESS", "Divergences", "Tree depth", "E-BFMI"))


def test_arviz_can_use_the_fit(binary_fit):
    idata = binary_fit.to_arviz()
    expected = stats.bernoulli.logpmf(idata.observed_data["y"].values, binary_fit.predict_draws())
    assert_allclose(idata.log_likelihood["y"].values.reshape(expected.shape), expected, atol=1e-12)
    assert idata.posterior_predictive["y"].shape == idata.log_likelihood["y"].shape
    loo = az.loo(idata)
    elpd = loo.elpd_loo if az.__version__.startswith("0.") else loo.elpd
    assert elpd == pytest.approx(-np.log(np.exp(-expected).mean(axis=0)).sum(), abs=1)


def test_the_print_is_one_screen(base_fit):
    lines = str(base_fit).splitlines()
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 100
    assert "The 10 largest of 107 effects" in str(base_fit)
    assert next(line for line in lines if line.startswith("x")).startswith("x1 ")


def test_names_stay_text_in_html_and_plots(small):
    names = {"x1": "<script>alert(1)</script>", "x2": r"cost $\oops$"}
    fit = support.fit(f"y ~ `{names['x1']}` + .", small.rename(columns=names))
    assert "<script>" not in fit._repr_html_()
    assert "&lt;script&gt;" in fit._repr_html_()
    ax = fit.plot()
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()][:2] == list(names.values())


def test_the_plot_shows_the_largest_intervals(base_fit):
    ax = base_fit.plot(top=3)
    expected = base_fit.summary(per_sd=True).loc[["x1", "x2", "x3"], ["lower", "upper"]]
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], expected)


def test_stock_stanc_takes_the_code_alone(base_fit, tmp_path):
    (tmp_path / "model.stan").write_text(base_fit.stan_code)
    stanc = find_toolchain(Progress(enabled=False)).cmdstan / "bin" / "stanc"
    assert subprocess.run([stanc, "model.stan"], cwd=tmp_path, check=False).returncode == 0
