import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hsstan
from hsstan.sklearn import HorseshoeClassifier, HorseshoeRegressor
from tests import support

SHORT = {"chains": 1, "draws": 60}


@pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning", "ignore::hsstan.DataWarning")
@parametrize_with_checks([HorseshoeRegressor(**SHORT), HorseshoeClassifier(**SHORT)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [HorseshoeRegressor, HorseshoeClassifier])
def test_a_parallel_grid_search_prefers_the_prior_that_fits(estimator, small):
    X, y = small.filter(regex="^x"), small.y if estimator is HorseshoeRegressor else np.where(small.y > 3, "b", "a")
    grid = {f"{estimator.__name__.lower()}__base_priors": [hsstan.BasePriors(free_scale=scale) for scale in (1e-3, 2)]}
    pipeline = make_pipeline(StandardScaler(), estimator(free=[0, 1, 2], random_state=1))
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_index_ == 1
    assert search.best_score_ > 0.7


@pytest.mark.filterwarnings("ignore::hsstan.DataWarning")
def test_the_coefficients_are_the_fits_with_zero_for_a_constant(small):
    X = small[["x1", "x2", "age"]].assign(x2=7.0)
    model = HorseshoeRegressor(free=["age"], random_state=3).fit(X, small.y)
    means = hsstan.fit_matrix(X, small.y, free=["age"], seed=3, progress=False).summary()["mean"]
    assert_allclose([model.intercept_, *model.coef_], means.reindex(["(Intercept)", *X], fill_value=0))
    assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_)


def test_the_second_class_is_the_event_whatever_it_is_called(small):
    X, y = small[["x1"]], np.where(small.y > 3, "case", "control")
    model = HorseshoeClassifier(random_state=1).fit(X, y)
    assert model.coef_[0, 0] < 0
    assert np.corrcoef(model.predict_proba(X)[:, 0], small.x1)[0, 1] > 0.9


def test_an_ordinal_fit_follows_the_categories_order(small):
    X, y = small[["x1", "x2", "x3"]], pd.qcut(small.y, 3, labels=["low", "mid", "high"])
    model = HorseshoeClassifier(family="ordinal", random_state=1).fit(X, y)
    assert model.coef_[0, 0] > 0
    assert model.score(X, y) > 0.7
    with pytest.raises(hsstan.InputError, match="no order"):
        model.fit(X, y.astype(str))


def test_a_response_with_no_noise_gives_its_exact_coefficients(small):
    X = small[["x1", "x2", "x3"]].to_numpy()
    with pytest.warns(hsstan.DataWarning):
        assert_allclose(HorseshoeRegressor(random_state=1).fit(X, X @ [1, 0, -2]).coef_, [1, 0, -2], atol=1e-3)


def test_a_family_of_the_wrong_kind_is_refused(small):
    with pytest.raises(hsstan.InputError, match="Choose from 'gaussian'"):
        HorseshoeRegressor(family="cox").fit(small[["x1"]], small.y)


def test_the_rest_of_the_package_needs_no_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; import hsstan; hsstan.fit, hsstan.compare\n"
    assert "[sklearn]" in support.python(code + "try: hsstan.sklearn\nexcept ImportError as error: print(error)")
