"""Horseshoe regression: ``fit`` and ``fit_matrix``."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from hsstan.design import screening
from hsstan.design.columns import require_columns
from hsstan.design.design import build_design
from hsstan.design.matrix import matrix_formula
from hsstan.design.tables import as_table
from hsstan.design.terms import Formula, expand
from hsstan.engines.regression import require_room, sample_regression
from hsstan.errors import ConvergenceWarning, DataWarning
from hsstan.families import Family
from hsstan.models.options import Options
from hsstan.models.standardised import screen, standardise
from hsstan.priors import BasePriors, Prior
from hsstan.priors.base import implied_nonzero
from hsstan.progress import Progress
from hsstan.results.fit import Fit
from hsstan.results.record import Model, Record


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
        ``"gaussian"``, ``"bernoulli"``, or an object such as ``Bernoulli(event="relapse")``.
        By default a response with two values is Bernoulli, and other numbers are Gaussian.
    prior
        ``RegularizedHorseshoe()`` (the default), ``Horseshoe()`` or ``HorseshoePlus()``.
    base_priors
        Scales of the priors on the intercept, the free terms and sigma.
    method
        ``"auto"`` or ``"nuts"``. Both run Stan's NUTS on the program that suits the data.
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
    return _fit(terms, table, options, formula, None)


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
        A NumPy array, a SciPy sparse matrix (which is made dense) or a table, with no column for the intercept.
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
    terms, table, columns = matrix_formula(X, y, free, names)
    return _fit(terms, table, options, None, columns)


def _warn(notes: Iterable[str], category: type[Warning]) -> None:
    for note in notes:
        warnings.warn(note, category, stacklevel=4)


def _fit(
    terms: Formula, table: pd.DataFrame, options: Options, formula: str | None, columns: tuple[str, ...] | None
) -> Fit:
    plan = options.plan()
    # The chains have the CPUs, and BLAS rounds differently with each number of threads.
    with threadpool_limits(1, "blas"):
        design = build_design(terms, table, options.missing)
        problem, units = standardise(design, options.family, options.prior, options.base_priors, options.standardize)
        require_room(problem, plan)
        labels = design.recipe.labels()
        notes = screen(design, problem, labels)
        _warn(notes, DataWarning)
        run, code = sample_regression(problem, units.restore, labels, plan, Progress(options.progress))

    y = design.response if problem.family.has_sigma else problem.y
    if problem.family.has_sigma:
        fitted = design.X @ run.posterior["beta"].mean(axis=(0, 1)) + run.posterior["intercept"].mean() + design.offset
        outliers = screening.outlying_rows(y - fitted, design.index, design.response_name)
        _warn(outliers, DataWarning)
        notes += outliers
    if not run.diagnostics.converged:
        _warn([run.diagnostics.verdict()], ConvergenceWarning)

    n, p = len(y), int((~problem.free).sum())
    shrinkage = np.zeros(len(labels))
    shrinkage[~problem.free] = 1 - run.means["escaped"]
    model = Model(
        formula=formula,
        matrix_columns=columns,
        response=design.response_name,
        recipe=design.recipe,
        family=problem.family,
        prior=problem.prior if p else None,
        base_priors=problem.base,
        global_scale=problem.global_scale if p else None,
        expected_nonzero=implied_nonzero(problem.global_scale, n, p, problem.family.pseudo_sd(y)) if p else None,
        standardize=bool(options.standardize),
        missing=options.missing,
        n_dropped=design.n_dropped,
        method="nuts",
        seed=int(plan.seed),
        stan_code=code,
        notes=tuple(notes),
    )
    record = Record(
        model,
        design.X,
        y,
        design.offset,
        design.index,
        units.columns.sd,
        run.posterior,
        run.stats,
        shrinkage,
        run.diagnostics,
    )
    return Fit(record)
