"""Horseshoe regression: ``fit`` and ``fit_matrix``."""

import numbers
import secrets
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from hsstan.design import screening
from hsstan.design.columns import require_columns
from hsstan.design.design import build_design
from hsstan.design.syntax import Column
from hsstan.design.tables import as_table, is_matrix, matrix_table
from hsstan.design.terms import Formula, Term, expand
from hsstan.engines.regression import require_room, sample_regression
from hsstan.engines.rounds import Plan
from hsstan.errors import ConvergenceWarning, DataWarning, InputError, check_choice, quoted
from hsstan.families import Family
from hsstan.machine import allotted_cpus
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
    options = _Options(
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
    options = _Options(
        family, prior, base_priors, method, chains, draws, min_ess, seed, cores, missing, standardize, progress
    )
    if names is not None and not is_matrix(X):
        raise InputError("names is for arrays. Rename the table's own columns instead.")
    table = matrix_table(X, None if names is None else list(names)) if is_matrix(X) else as_table(X)
    columns = tuple(table.columns)
    if not columns:
        raise InputError("X has no columns. Give it one for each predictor.")
    response = "y"
    while response in columns:
        response += "_"
    unshrunk = _free_columns(() if free is None else free, columns)
    terms = Formula(Column(response), tuple(Term((Column(name),), name in unshrunk) for name in columns))
    table = pd.concat([table, _response_column(y, X, table.index).rename(response)], axis=1)
    return _fit(terms, table, options, None, columns)


def _free_columns(free: Iterable[int | str], columns: Sequence[str]) -> set[str]:
    entries = [free] if isinstance(free, str | numbers.Integral) else list(free)
    positions = range(-len(columns), len(columns))
    known = {*columns, *positions}
    if unknown := [entry for entry in entries if isinstance(entry, bool | np.bool_ | float) or entry not in known]:
        raise InputError(
            f"free has {quoted(unknown)}. Give names of columns of X, or positions from 0 to {len(columns) - 1}."
        )
    by_position = {entry: columns[entry] for entry in entries if not isinstance(entry, str)}
    if both := [entry for entry, name in by_position.items() if str(entry) in columns and str(entry) != name]:
        raise InputError(
            f"free has {quoted(both)}, which is both a position and another column's name. Give names as text."
        )
    return {entry for entry in entries if isinstance(entry, str)} | set(by_position.values())


def _response_column(y: Any, X: Any, index: pd.Index) -> pd.Series:
    shape = np.array(y, object).shape if isinstance(y, list | tuple) else np.shape(y)
    if shape not in ((len(index),), (len(index), 1)):
        raise InputError(f"X has {len(index):,} rows, but y has the shape {shape}. Give one value a row.")
    if isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame) and not y.index.equals(index):
        raise InputError("X and y have different indexes. Align them, or pass y.to_numpy() to match rows by position.")
    return (pd.Series(y) if len(shape) == 1 else pd.DataFrame(y).iloc[:, 0]).set_axis(index)


@dataclass(frozen=True)
class _Options:
    family: Family | str | None
    prior: Prior | None
    base_priors: BasePriors | None
    method: str
    chains: int
    draws: int | None
    min_ess: float
    seed: int | None
    cores: int | None
    missing: str
    standardize: bool
    progress: bool

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("auto", "nuts"))
        if not isinstance(self.prior, Prior | None):
            raise InputError(f"prior={self.prior!r}: give a prior such as hsstan.RegularizedHorseshoe(), with its ().")
        if not isinstance(self.base_priors, BasePriors | None):
            raise InputError(f"base_priors={self.base_priors!r}: give, for example, hsstan.BasePriors(free_scale=5).")
        for name in ("standardize", "progress"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise InputError(f"{name}={getattr(self, name)!r}: give True or False.")

    def plan(self) -> Plan:
        seed = secrets.randbits(31) if self.seed is None else self.seed
        cores = allotted_cpus() if self.cores is None else self.cores
        return Plan(chains=self.chains, draws=self.draws, min_ess=self.min_ess, seed=seed, cores=cores)


def _warn(notes: Iterable[str], category: type[Warning]) -> None:
    for note in notes:
        warnings.warn(note, category, stacklevel=4)


def _fit(
    terms: Formula, table: pd.DataFrame, options: _Options, formula: str | None, columns: tuple[str, ...] | None
) -> Fit:
    plan = options.plan()
    # The chains have the CPUs, and BLAS rounds differently with each number of threads.
    with threadpool_limits(1, "blas"):
        design = build_design(terms, table, options.missing)
        require_room(len(design.X), design.X.shape[1], plan)
        problem, units = standardise(design, options.family, options.prior, options.base_priors, options.standardize)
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
