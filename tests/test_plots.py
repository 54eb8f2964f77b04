import itertools
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hsstan
from hsstan.api.fit import PLOTS
from hsstan.plots.series import plot_paths
from tests import support


@pytest.fixture(scope="module")
def odd_names():
    data = support.markers(p=4).rename(columns={"x1": r"$\oops$", "y": r"$\frac$"})
    return support.fit(r"`$\frac$` ~ s(`$\oops$`, k=5) + .", data)


@pytest.mark.parametrize("kind", PLOTS)
def test_each_kind_draws_on_the_given_axes_with_names_as_text(odd_names, kind):
    ax = plt.subplots()[1]
    assert odd_names.plot(kind, ax=ax) is ax
    ax.figure.canvas.draw()
    assert ax.has_data()
    assert ax.get_xlabel()


def test_the_selection_plot_shows_the_summary(odd_names):
    found = odd_names.select(validate=False)
    ax = found.plot()
    ax.figure.canvas.draw()
    assert_allclose(ax.lines[1].get_xdata(), found.summary()["elpd_diff"])


@pytest.mark.parametrize("kind", ["coefficients", "shrinkage", "model_size", "trace"])
def test_no_labels_overlap_at_five_thousand_terms(rng, kind):
    record = hsstan.prior_predictive("y ~ .", support.markers(n=30, p=5000), draws=20, seed=1)._record
    ax = hsstan.Fit(replace(record, model=replace(record.model, method="nuts"))).plot(kind)
    ax.figure.canvas.draw()
    texts = [text for text in (*ax.get_xticklabels(), *ax.get_yticklabels(), *ax.texts) if text.get_text()]
    assert len(texts) < 40
    assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in itertools.combinations(texts, 2))


def test_the_predictive_check_shows_observed_and_expected_shares(binary_fit):
    ax, share = binary_fit.plot("ppc"), binary_fit._record.y.mean()
    assert_allclose([bar.get_height() for bar in ax.patches], [1 - share, share])
    assert_allclose(ax.lines[0].get_ydata(), [1 - share, share], atol=0.02)


def test_calibration_bins_the_held_out_predictions(binary_fit):
    predicted, y = binary_fit.loo().predictions["mean"].to_numpy(), binary_fit._record.y
    expected = np.c_[predicted, y][predicted.argsort()].reshape(10, 20, 2).mean(axis=1)
    assert_allclose(binary_fit.plot("calibration").lines[0].get_xydata(), expected)


def test_plots_that_do_not_apply_are_refused(small):
    with pytest.raises(hsstan.InputError, match="Plot a shrunk fit"):
        support.fit("y ~ free(x1)", small).plot("shrinkage")
    with pytest.raises(hsstan.InputError, match="'model_size', 'ppc'"):
        hsstan.prior_predictive("y ~ .", small).plot("pairs")


def test_axes_that_are_no_subplot_take_one_moving_effect_and_refuse_two():
    band = pd.DataFrame({"mean": [1, 2], "lower": [0, 1], "upper": [2, 3]})
    paths, statuses = pd.concat({"a": band, "b": band}, axis=1), pd.Series({"a": "moving", "b": "constant"})
    ax = plt.figure().add_axes((0.1, 0.1, 0.8, 0.8))
    assert plot_paths(paths, statuses[:1], 0.9, ax).get_title("left") == "a: moving"
    with pytest.raises(hsstan.InputError, match="Pass ax= from"):
        plot_paths(paths, statuses, 0.9, ax)
