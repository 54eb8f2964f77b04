"""Horseshoe regression: ``fit`` and ``fit_matrix``."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hsstan.design import screening
from hsstan.design.columns import require_columns
from hsstan.design.design import Design, build_design
from hsstan.design.matrix import matrix_design
from hsstan.design.tables import as_table
from hsstan.design.terms import expand
from hsstan.engines.choice import choose_method, require_room
from hsstan.engines.regression import sample_regression
from hsstan.errors import ConvergenceWarning, DataWarning
from hsstan.families import Family
from hsstan.models.options import Options
from hsstan.models.standardised import screen, standardise
from hsstan.priors import BasePriors, Prior
from hsstan.progress import Progress
from hsstan.results.fit import Fit
from hsstan.results.record import Model, Record, posterior_means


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
    missing: str = "error",
    standardize: bool = True,
    progress: bool = True,
) -> Fit:
    """Fit a regression with a horseshoe prior, sampling until it has converged.

    Parameters
    ----------
    formula
        Such as ``"y ~ free(age + sex) + ."``. Every term is shrunk unless it is inside ``free()``,
        and ``.`` is every column not used elsewhere.
    data
        A pandas or polars table, or the path of a CSV, TSV, Parquet or Excel file.
    family
        ``"gaussian"``, ``"bernoulli"``, or an object such as ``Bernoulli(link="probit", event="relapse")``.
        By default a response with two values is Bernoulli, and other numbers are Gaussian.
    prior
        ``RegularizedHorseshoe()`` (the default), ``Horseshoe()``, ``HorseshoePlus()``, ``GeneralizedDoublePareto()``,
        ``DirichletLaplace()``, ``InverseGammaGamma()``, ``R2D2()``, ``Lasso()`` or ``Ridge()``.
    base_priors
        Scales of the priors on the intercept, the free terms and sigma.
    method
        ``"nuts"`` and ``"gibbs"`` sample the same posterior, and ``"auto"`` picks the faster for the data's shape.
        ``"pathfinder"`` is a quick approximation.
    chains, cores
        The number of chains, and how many run at once: by default, one for each CPU allotted to this process.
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

    Raises
    ------
    InputError
        For a formula, data or options that cannot be used, before anything compiles.
    """
    options = Options(
        family, prior, base_priors, method, chains, draws, min_ess, seed, cores, missing, standardize, progress
    )
    table = as_table(data)
    terms, named = expand(formula, table.columns.tolist())
    require_columns(named, table.columns.tolist())
    return _fit(build_design(terms, table, missing), options, formula, None)


def fit_matrix(
    X: Any,
    y: Any,
    *,
    free: Iterable[int | str] | None = (),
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
    missing: str = "error",
    standardize: bool = True,
    progress: bool = True,
) -> Fit:
    """:func:`fit` for arrays, with the same options.

    Parameters
    ----------
    X
        A NumPy array, a SciPy sparse matrix (which stays sparse) or a table, with no column for the intercept.
    y
        One value for each row of ``X``.
    free
        Positions or names of the columns that are not shrunk.
    names
        Labels for the columns of an array. By default x0, x1, ...
    """
    options = Options(
        family, prior, base_priors, method, chains, draws, min_ess, seed, cores, missing, standardize, progress
    )
    design, columns = matrix_design(X, y, free, names, missing)
    return _fit(design, options, None, columns)


def _warn(notes: Iterable[str], category: type[Warning]) -> None:
    for note in notes:
        warnings.warn(note, category, stacklevel=4)


def _fit(design: Design, options: Options, formula: str | None, columns: tuple[str, ...] | None) -> Fit:
    plan, labels = options.plan(), design.recipe.labels()
    # The chains have the CPUs, and BLAS rounds differently with each number of threads.
    with threadpool_limits(1, "blas"):
        problem, units = standardise(design, options.family, options.prior, options.base_priors, options.standardize)
        require_room(problem, plan, choose_method(problem, options.method))
        notes = screen(design, problem, labels)
        _warn(notes, DataWarning)
        progress = Progress(options.progress)
        run, method, code = sample_regression(problem, options.method, units.restore, labels, plan, progress)
    problem = replace(problem, X=np.empty((0, 0)))  # frees the standardised columns before their originals are built
    X, y = design.matrix(), design.response if problem.family.has_sigma else problem.y
    n, p = len(y), int((~problem.free).sum())
    shrinkage = np.zeros(len(labels))
    shrinkage[~problem.free] = 1 - run.means["escaped"]
    if problem.family.has_sigma:
        means = posterior_means(run.posterior, run.moments)
        outliers = screening.outlying_rows(
            y - design.offset - means[0] - X @ means[1:], design.index, design.response_name
        )
        _warn(outliers, DataWarning)
        notes += outliers
    if not run.diagnostics.converged:
        _warn([run.diagnostics.verdict()], ConvergenceWarning)

    model = Model(
        formula=formula,
        matrix_columns=columns,
        response=design.response_name,
        recipe=design.recipe,
        family=problem.family,
        prior=problem.prior if p else None,
        base_priors=problem.base,
        global_scale=problem.global_scale if p else None,
        expected_nonzero=problem.prior.guessed_nonzero(n, p, problem.family.pseudo_sd(y)) if p else None,
        standardize=bool(options.standardize),
        missing=options.missing,
        n_dropped=design.n_dropped,
        method=method,
        seed=int(plan.seed),
        stan_code=code,
        notes=tuple(notes),
    )
    record = Record(
        model,
        X,
        y,
        design.offset,
        design.index,
        units.columns.sd,
        run.posterior,
        run.stats,
        shrinkage,
        run.diagnostics,
        run.moments,
    )
    return Fit(record)
