"""Horseshoe regression: ``fit`` and ``fit_matrix``."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from hsstan.api.fit import Fit
from hsstan.api.graph import MultiFit
from hsstan.api.series import DynamicFit
from hsstan.design.design import formula_design
from hsstan.design.imputed import stacked_design
from hsstan.design.matrix import matrix_design
from hsstan.engines.remote import Executor
from hsstan.engines.venue import Share
from hsstan.errors import InputError
from hsstan.families import Family
from hsstan.families.response import SEVERAL
from hsstan.models.device import fit_on_device
from hsstan.models.options import Options, RunDir
from hsstan.models.regression import fit_design
from hsstan.models.responses import fit_responses
from hsstan.models.series import fit_moving
from hsstan.priors import BasePriors, Prior
from hsstan.priors.dynamic import DoubleGamma, DynamicHorseshoe, SeriesPrior


def fit(
    formula: str,
    data: Any,
    *,
    family: Family | str | None = None,
    prior: Prior | SeriesPrior | None = None,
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
    time: str | None = None,
    volatility: bool = False,
    run_dir: RunDir = None,
    executor: Executor | Share | None = None,
) -> Fit | DynamicFit | MultiFit:
    """Fit a regression with a horseshoe prior, sampling until it has converged.

    Parameters
    ----------
    formula
        Such as ``"y ~ free(age + sex) + ."``. Every term is shrunk unless it is inside ``free()``,
        and ``.`` is every column not used elsewhere. ``(1 + x | g)`` adds group effects, and the columns of
        ``grouped(a + b)`` are shrunk together. ``Surv(time, event)`` and ``Trials(successes, total)`` are responses.
        ``s(x)`` is a spline that is shrunk towards a line, or ``s(x, toward="zero")`` towards nothing.
        ``y1 + y2 ~ .`` fits several Gaussian responses with a sparse residual precision, and gives a MultiFit.
    data
        A pandas or polars table, or the path of a CSV, TSV, Parquet or Excel file. A list of them is the
        completed tables of a multiple imputation: each is fitted, and their draws are pooled.
    family
        ``"gaussian"``, ``"student_t"``, ``"quantile"``, ``"bernoulli"``, ``"binomial"``, ``"poisson"``,
        ``"negative_binomial"``, ``"gamma"``, ``"ordinal"``, ``"categorical"``, ``"weibull"``, ``"cox"``, or an object
        such as ``Quantile(0.9)``. By default two values are Bernoulli, an ordered Categorical is ordinal, other labels
        are categorical, ``Surv`` is Cox, ``Trials`` is binomial, and other numbers are Gaussian.
    prior
        ``RegularizedHorseshoe()`` (the default), ``Horseshoe()``, ``HorseshoePlus()``, ``GeneralizedDoublePareto()``,
        ``DirichletLaplace()``, ``InverseGammaGamma()``, ``R2D2()``, ``Lasso()`` or ``Ridge()``.
        ``FunctionalHorseshoe()`` is the published prior for ``s()`` terms.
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
    time
        The column of dates or times, for a formula with ``tv()`` terms, whose effects move. ``prior`` is then
        ``DynamicHorseshoe()`` (the default), ``DoubleGamma()`` or ``Horseshoe()``, and the result a DynamicFit.
    volatility
        With ``time``, let the size of the noise move too.
    run_dir
        A folder for checkpoints. Repeating the call goes on from them, also with more ``draws``, ``min_ess`` or
        ``chains``, and gives the draws of a run that was never stopped.
    executor
        Runs the chains: a ``concurrent.futures`` executor, a Dask client, a submitit executor or the like.

    Raises
    ------
    InputError
        For a formula, data or options that cannot be used, before anything compiles.
    """
    moving, prior = (prior, None) if time is not None else (None, prior)
    if isinstance(prior, DynamicHorseshoe | DoubleGamma) or (volatility and time is None):
        raise InputError("That prior, and volatility=, are for effects that move. Add a tv() term, and give time=.")
    options = Options.of(locals())
    if time is not None:
        return DynamicFit(fit_moving(formula, data, time, weights, moving, volatility, options))
    build = stacked_design if isinstance(data, list | tuple) else formula_design
    design = build(formula, data, missing, weights, options.smooth_size)
    return (
        MultiFit(fit_responses(design, options))
        if design.response.wrapper == SEVERAL
        else Fit(fit_design(design, options))
    )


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
    run_dir: RunDir = None,
    executor: Executor | None = None,
    device: str | None = None,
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
    device
        ``"gpu"`` samples a horseshoe probit regression in JAX, with all its state on the GPU, and ``"cpu"`` runs the
        same code on the CPU. It suits very many rows. A float32 ``X`` is not copied: the fit refers to it.
    """
    options = Options.of(locals())
    design = functools.partial(matrix_design, X, y, free, names, missing, weights, grouped, lean=device is not None)
    return Fit(fit_design(design(), options) if device is None else fit_on_device(design, options, device))
