"""Estimators for scikit-learn's pipelines and searches. They need the ``sklearn`` extra."""

from typing import Any, Self

import numpy as np

from hsstan.api.fit import Fit
from hsstan.api.regression import fit_matrix
from hsstan.arrays import Floats
from hsstan.errors import DataWarning, InputError, NoNoiseError, check_choice, needs_extra, warn
from hsstan.families import Family, Ordinal
from hsstan.priors import BasePriors, Prior
from hsstan.results.prediction import mean_predictions
from hsstan.results.rows import new_rows

with needs_extra("sklearn", "hsstan.sklearn", "scikit-learn 1.6 or later"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["HorseshoeClassifier", "HorseshoeRegressor"]

_NUMBERS = ("gaussian", "student_t", "quantile", "poisson", "negative_binomial", "gamma")
_CLASSES = ("bernoulli", "categorical", "ordinal")
_JITTER = 1e-4  # of the response's sd
_MATRIX = {"accept_sparse": ("csc", "csr"), "dtype": (np.float64, np.float32)}


class _Horseshoe(BaseEstimator):  # type: ignore[misc]
    fit_: Fit

    def __init__(
        self,
        *,
        family: Family | str | None = None,
        prior: Prior | None = None,
        base_priors: BasePriors | None = None,
        free: Any = None,
        method: str = "auto",
        chains: int = 4,
        draws: int | None = None,
        min_ess: float = 400,
        standardize: bool = True,
        cores: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.family = family
        self.prior = prior
        self.base_priors = base_priors
        self.free = free
        self.method = method
        self.chains = chains
        self.draws = draws
        self.min_ess = min_ess
        self.standardize = standardize
        self.cores = cores
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _seed(self) -> int | None:
        """A whole number is the seed itself. None leaves NumPy's global state alone."""
        state = self.random_state
        return check_random_state(state).randint(2**31 - 1) if isinstance(state, np.random.RandomState) else state

    def _sample(self, X: Any, y: Any, family: Family | str) -> tuple[Floats, Floats]:
        """Returns the posterior means: the intercepts, and a row of coefficients for each."""
        options = self.get_params(deep=False) | {"family": family, "seed": self._seed(), "progress": False}
        del options["random_state"]
        self.fit_ = fit_matrix(X, y, names=getattr(self, "feature_names_in_", None), **options)
        record, K = self.fit_._record, self.fit_.family.n_predictors
        coefficients = np.zeros((K, X.shape[1]))  # a constant column was left out
        coefficients[:, np.isin(record.model.matrix_columns or (), record.model.terms)] = record.means.reshape(-1, K).T
        return record.moments.mean[:K] if record.moments else record.intercepts.mean(axis=(0, 1)), coefficients

    def _predictions(self, X: Any) -> Floats:
        check_is_fitted(self)
        record, X = self.fit_._record, validate_data(self, X, reset=False, **_MATRIX)
        return mean_predictions(record, new_rows(record, X, "error"))


class HorseshoeRegressor(RegressorMixin, _Horseshoe):  # type: ignore[misc]
    """:func:`hsstan.fit_matrix` for a response of numbers, with the same options. ``random_state`` is its seed.

    Attributes
    ----------
    coef_, intercept_
        Posterior means, in the units of X.
    fit_
        The whole :class:`hsstan.Fit`, for intervals, validation and selection.
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2, **_MATRIX)
        family, y = self.family or "gaussian", y.astype(float)
        check_choice("family", getattr(family, "name", family), _NUMBERS)
        try:
            (intercept,), (self.coef_,) = self._sample(X, y, family)
        except NoNoiseError:
            # Estimators are expected to fit such data, and with so little noise the answer is the exact one.
            warn([f"y is an exact linear function of X, so noise of {_JITTER:g} of its sd was added."], DataWarning)
            noise = _JITTER * y.std() * np.random.default_rng(0).standard_normal(len(y))
            (intercept,), (self.coef_,) = self._sample(X, y + noise, family)
        self.intercept_ = float(intercept)
        return self

    def predict(self, X: Any) -> Floats:
        """The posterior mean of the expected response."""
        return self._predictions(X)


class HorseshoeClassifier(ClassifierMixin, _Horseshoe):  # type: ignore[misc]
    """:func:`hsstan.fit_matrix` for classes, with the same options. ``random_state`` is its seed.

    ``family`` may be ``Bernoulli(link="probit")``, or ``"ordinal"`` for numbers or an ordered Categorical.

    Attributes
    ----------
    coef_, intercept_
        Posterior means, with a row for each class; or one row, for two classes or ordered ones.
    fit_
        The whole :class:`hsstan.Fit`. Its classes are positions in ``classes_``.
    """

    def fit(self, X: Any, y: Any) -> Self:
        dtype = getattr(y, "dtype", None)
        X, y = validate_data(self, X, y, ensure_min_samples=2, **_MATRIX)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has one class, {self.classes_[0]!r}. Give rows of two classes or more.")
        family = self.family or ("bernoulli" if len(self.classes_) == 2 else "categorical")
        check_choice("family", getattr(family, "name", family), _CLASSES)
        if getattr(family, "event", None) is not None or getattr(family, "classes", None):
            raise InputError("scikit-learn puts the classes in sorted order. Leave event= and classes= out of family.")
        if getattr(family, "name", family) == "ordinal":
            family = Ordinal([str(code) for code in self._ranked(dtype)])
        self.intercept_, self.coef_ = self._sample(X, codes, family)
        return self

    def _ranked(self, dtype: Any) -> list[int]:
        """Positions in ``classes_``, from the lowest class to the highest."""
        if getattr(dtype, "ordered", False):
            return np.argsort(dtype.categories.get_indexer(self.classes_)).tolist()
        if self.classes_.dtype.kind not in "biuf":
            raise InputError("The classes of y have no order. Give numbers, or an ordered pandas Categorical.")
        return list(range(len(self.classes_)))

    def predict_proba(self, X: Any) -> Floats:
        """The posterior mean of each class's probability."""
        found = self._predictions(X)
        if isinstance(family := self.fit_.family, Ordinal):
            return found[:, np.argsort([int(code) for code in family.classes])]
        return found if found.ndim == 2 else np.column_stack([1 - found, found])

    def predict(self, X: Any) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
