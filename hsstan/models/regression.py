"""Horseshoe regression: ``fit`` and ``fit_matrix``."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hsstan.design import screening
from hsstan.design.design import Design, formula_design
from hsstan.design.matrix import matrix_design
from hsstan.engines.choice import choose_method, require_room
from hsstan.engines.regression import sample_regression
from hsstan.errors import ConvergenceWarning, DataWarning
from hsstan.families import Family, Gaussian
from hsstan.models.options import Options
from hsstan.models.records import make_record
from hsstan.models.standardised import screen, standardise
from hsstan.priors import BasePriors, Prior
from hsstan.progress import Progress
from hsstan.results.fit import Fit
from hsstan.results.rows import mean_linear_predictor


def fit(
    formula: str,
    data: Any,
    *,
    family: Family | str | None = None,
    prior: Prior | None = None,
    base_priors: BasePriors | None = None,
    method: str = "auto",
    chains: int = 4,
    draws: int | None = None,
    min_ess: float = 400,
    seed: int | None = None,
    cores: int | None = None,
    threads: int | None = None,
    missing: str = "error",
    standardize: bool = True,
    progress: bool = True,
    weights: Any = None,
) -> Fit:
    """Fit a regression with a horseshoe prior, sampling until it has converged.

    Parameters
    ----------
    formula
        Such as ``"y ~ free(age + sex) + ."``. Every term is shrunk unless it is inside ``free()``,
        and ``.`` is every column not used elsewhere. ``(1 + x | g)`` adds group effects, and the columns of
        ``grouped(a + b)`` are shrunk together. ``Surv(time, event)`` and ``Trials(successes, total)`` are responses.
    data
        A pandas or polars table, or the path of a CSV, TSV, Parquet or Excel file.
    family
        ``"gaussian"``, ``"student_t"``, ``"quantile"``, ``"bernoulli"``, ``"binomial"``, ``"poisson"``,
        ``"negative_binomial"``, ``"gamma"``, ``"ordinal"``, ``"categorical"``, ``"weibull"``, ``"cox"``, or an object
        such as ``Quantile(0.9)``. By default two values are Bernoulli, an ordered Categorical is ordinal, other labels
        are categorical, ``Surv`` is Cox, ``Trials`` is binomial, and other numbers are Gaussian.
    prior
        ``RegularizedHorseshoe()`` (the default), ``Horseshoe()``, ``HorseshoePlus()``, ``GeneralizedDoublePareto()``,
        ``DirichletLaplace()``, ``InverseGammaGamma()``, ``R2D2()``, ``Lasso()`` or ``Ridge()``.
    base_priors
        Scales of the priors on the intercept, the free terms, sigma and group sds.
    method
        ``"nuts"`` and ``"gibbs"`` sample the same posterior, and ``"auto"`` picks the faster for the data's shape.
        ``"pathfinder"`` is a quick approximation.
    chains, cores
        The number of chains, and how many run at once: by default, one for each CPU allotted to this process.
    threads
        Threads inside a NUTS chain. By default they are used where the data are large enough for that to pay.
    draws
        Draws a chain. By default sampling goes on until R-hat is small and every ESS reaches ``min_ess``.
    seed
        Reproduces the fit, whatever ``cores`` is. By default one is drawn, and kept as ``fit.seed``.
    missing
        ``"error"`` refuses rows with missing values, and ``"drop"`` leaves them out.
    standardize
        False puts the priors on the columns' own units. Results are in those units either way.
    progress
        Show progress on standard error.
    weights
        A column's name, or a number for each row. A row counts as often as its weight.

    Raises
    ------
    InputError
        For a formula, data or options that cannot be used, before anything compiles.
    """
    options = Options(
        family, prior, base_priors, draws, seed, missing, standardize, method, chains, min_ess, cores, threads, progress
    )
    return _fit(formula_design(formula, data, missing, weights), options)


def fit_matrix(
    X: Any,
    y: Any,
    *,
    free: Iterable[int | str] | None = (),
    grouped: Iterable[Iterable[int | str]] | None = None,
    names: Sequence[str] | None = None,
    family: Family | str | None = None,
    prior: Prior | None = None,
    base_priors: BasePriors | None = None,
    method: str = "auto",
    chains: int = 4,
    draws: int | None = None,
    min_ess: float = 400,
    seed: int | None = None,
    cores: int | None = None,
    threads: int | None = None,
    missing: str = "error",
    standardize: bool = True,
    progress: bool = True,
    weights: Any = None,
) -> Fit:
    """:func:`fit` for arrays, with the same options.

    Parameters
    ----------
    X
        A NumPy array, a SciPy sparse matrix (which stays sparse) or a table, with no column for the intercept.
    y
        One value for each row of ``X``; or two columns, (time, event) or (successes, total), with ``family=``.
    free
        Positions or names of the columns that are not shrunk.
    grouped
        Lists of such columns. Those of one list are shrunk together.
    names
        Labels for the columns of an array. By default x0, x1, ...
    """
    options = Options(
        family, prior, base_priors, draws, seed, missing, standardize, method, chains, min_ess, cores, threads, progress
    )
    return _fit(matrix_design(X, y, free, names, missing, weights, grouped), options)


def _warn(notes: Iterable[str], category: type[Warning]) -> None:
    for note in notes:
        warnings.warn(note, category, stacklevel=4)


def _fit(design: Design, options: Options) -> Fit:
    plan, labels = options.plan(), design.recipe.labels()
    # The chains have the CPUs, and BLAS rounds differently with each number of threads.
    with threadpool_limits(1, "blas"):
        problem, units = standardise(design, options.family, options.prior, options.base_priors, options.standardize)
        method = choose_method(problem, options.method, plan.threads)
        require_room(problem, plan, method)
        notes = screen(design, problem, labels)
        _warn(notes, DataWarning)
        labels = problem.family.name_coefficients(labels)
        sampled = sample_regression(
            problem, options.method, units.conversion(), labels, plan, Progress(options.progress)
        )
    problem = replace(problem, X=np.empty((0, 0)))  # frees the standardised columns before their originals are built
    record = make_record(design, options, problem, units, sampled, plan.seed, notes)
    if isinstance(problem.family, Gaussian):
        outliers = screening.outlying_rows(record.y - mean_linear_predictor(record), design.index, design.response.name)
        _warn(outliers, DataWarning)
        record = replace(record, model=replace(record.model, notes=(*notes, *outliers)))
    if not record.diagnostics.converged:
        _warn([record.diagnostics.verdict()], ConvergenceWarning)
    return Fit(record)
