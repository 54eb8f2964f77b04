"""Spike-and-slab regression by a search over subsets, from a formula to a record."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from hsstan.design import screening
from hsstan.design.design import Design, build_design, read_formula
from hsstan.design.recipe import Recipe
from hsstan.design.tables import as_table
from hsstan.engines.search import averaging
from hsstan.engines.search.direct import solve, spread
from hsstan.engines.search.problem import NONE, Hyperparameters, Problem, build_problem
from hsstan.engines.search.run import LISTED, Search, Settings
from hsstan.engines.search.slab import MOST_SIGNAL, learn_ratio
from hsstan.errors import (
    ConvergenceWarning,
    DataWarning,
    InputError,
    check_between,
    check_choice,
    check_count,
    check_flag,
    warn,
)
from hsstan.families import Gaussian, resolve_family
from hsstan.families.response import SEVERAL
from hsstan.machine import one_blas_thread, require_memory
from hsstan.models.search_units import SearchUnits
from hsstan.progress import Progress
from hsstan.results.search import ALGORITHMS, SearchModel, SearchRecord

_MOST_TERMS, _DEFAULT_MOST_TERMS, _MOST_COUNT = 1000, 300, 10**15
_TARGET_ERROR = 0.004  # the standard error of every inclusion probability at which sampling stops


@dataclass(frozen=True)
class SearchOptions:
    algorithm: str
    inclusion: float | None
    slab_variance: float | None
    noise_variance: float | None
    max_terms: int | None
    evaluations: int | None
    restarts: int | None
    temperature: float
    average: str
    max_steps: int | None
    intercept: bool
    standardize: bool
    missing: str
    seed: int
    progress: bool

    def __post_init__(self) -> None:
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        check_choice("average", self.average, ("auto", "sampled", "visited"))
        if self.inclusion is not None and not (isinstance(self.inclusion, numbers.Real) and 0 < self.inclusion < 1):
            raise InputError(f"inclusion={self.inclusion!r}: give a probability between 0 and 1, such as 0.05.")
        for name in ("slab_variance", "noise_variance"):
            if getattr(self, name) is not None:
                check_between(name, getattr(self, name), 1e-200, 1e200)
        for name, least in {"max_terms": 1, "evaluations": 1, "restarts": 0, "max_steps": 100}.items():
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)
        if self.max_terms is not None:
            check_between("max_terms", self.max_terms, 1, _MOST_TERMS)
        check_between("temperature", self.temperature, 1e-3, 1e3)
        if self.algorithm == "fbmp" and self.temperature != 1:
            raise InputError("FBMP is greedy, and has no temperature. Leave it out, or use algorithm='sss' or 'fmoss'.")
        for name in ("intercept", "standardize", "progress"):
            check_flag(name, getattr(self, name))


def search_design(formula: str, data: Any, missing: str) -> Design:
    """Refuses what a search cannot fit."""
    if isinstance(data, list | tuple):
        raise _unsupported("a list of imputed tables", "Search each table, or use hsstan.fit.")
    table = as_table(data)
    terms = read_formula(formula, table, missing)
    if terms.moving:
        raise _unsupported("tv() terms", "Use hsstan.fit with time=.")
    if terms.groups:
        raise _unsupported("group effects", "Put the group inside free(), or use hsstan.fit.")
    design = replace(build_design(terms, table, missing), formula=formula)
    if design.response.wrapper == SEVERAL:
        raise _unsupported("several responses", "Search for each in turn, or use hsstan.fit.")
    if not isinstance(family := resolve_family(None, design.response), Gaussian):
        raise _unsupported(
            f"the {family.name} response {design.response.name!r}, since it scores only Gaussian models",
            "Use hsstan.fit, and then select().",
        )
    if design.recipe.bundles():
        raise _unsupported("grouped() or s() terms", "Use plain terms or poly(), or hsstan.fit.")
    if design.recipe.free().all():
        raise InputError("There is nothing to search: no term is outside free(). Add some, or use hsstan.fit.")
    return design


def _unsupported(what: str, remedy: str) -> InputError:
    return InputError(f"A model search cannot take {what}. {remedy}")


def run_search(design: Design, options: SearchOptions) -> SearchRecord:
    recipe, (n, p) = design.recipe, (len(design.index), len(design.recipe.free()))
    assert isinstance(recipe, Recipe)
    room = 8.0 * (5 * n * p + min(p, max(n, 4096)) ** 2 + 3 * p * (options.max_terms or _DEFAULT_MOST_TERMS))
    require_memory(room, f"Searching {n:,} rows of {p:,} columns", "Use fewer rows or terms.")
    with one_blas_thread():
        X = np.asarray(design.matrix())
        units, columns, y, notes = SearchUnits.of(design, X, options.intercept, options.standardize)
        notes = design.notes() + notes
        problem = build_problem(columns, y, units.rows)
        given = _hyperparameters(problem, units, options)
        warn(notes, DataWarning)
        rng = np.random.default_rng(options.seed)
        search, evaluations = _search(problem, given, options, rng)
        kind, average = _average(search, options, rng)
        solved = solve(problem, search.law, average.models, averaging.draw_models(average, rng), rng)
        found_at, incumbent_scores, incumbents = search.incumbents()
        mean = units.coefficients(sparse.csr_array((average.weights @ solved.means)[None])).toarray()[0]
        draws = units.coefficients(solved.draws, solved.sigma, rng)
        path = units.coefficients(solve(problem, search.law, incumbents).means)
    inclusion, searched = np.ones(p), np.flatnonzero(~recipe.free())
    inclusion[searched] = average.inclusion.clip(0, 1)
    listed = np.where(average.listed == NONE, NONE, searched[average.listed])
    residuals = design.response.values - design.offset - mean[0] - X @ mean[1:]
    late = screening.outlying_rows(residuals, design.index, design.response.name) + _size_limit(
        search, average, options
    )
    # Given variances have the response's units, and so then has the density.
    shift = -units.rows * math.log(units.response_scale) if search.law.noise else 0.0
    model = SearchModel(
        formula=str(design.formula),
        recipe=recipe,
        algorithm=options.algorithm,
        average=kind,
        inclusion=options.inclusion and float(options.inclusion),
        variance_ratio=search.law.ratio / units.common_scale**2,
        noise_variance=search.law.noise * units.response_scale**2 or None,
        learned_ratio=not (given.slab and given.noise),
        max_terms=given.most_terms,
        intercept=bool(options.intercept),
        standardize=bool(options.standardize),
        missing=options.missing,
        n_dropped=design.n_dropped,
        seed=options.seed,
        evaluations=evaluations,
        steps=average.steps,
        error=average.error,
        covered=None if math.isnan(average.covered) else min(float(average.covered), 1.0),
        notes=(*notes, *late),
    )
    warn(late, DataWarning)
    warn([] if model.converged else [model.verdict()], ConvergenceWarning)
    return SearchRecord(
        model,
        design.index,
        X=X,
        offset=design.offset,
        inclusion=inclusion,
        mean=mean,
        sigma=solved.sigma * units.response_scale,
        scores=average.scores + shift,
        found_at=found_at,
        incumbent_scores=incumbent_scores + shift,
        draws=draws,
        listed=spread(listed, np.ones(listed.shape), p),
        incumbents=spread(np.where(incumbents == NONE, NONE, searched[incumbents]), np.ones(incumbents.shape), p),
        path=path,
    )


def _hyperparameters(problem: Problem, units: SearchUnits, options: SearchOptions) -> Hyperparameters:
    p, slab, noise = len(problem.Xy), options.slab_variance, options.noise_variance
    slab = slab and float(slab) * (units.common_scale / units.response_scale) ** 2
    noise = noise and float(noise) / units.response_scale**2
    for name, share in {"slab_variance": slab, "noise_variance": noise}.items():
        if share is not None and not 1e-12 <= share <= 1e12:
            raise InputError(
                f"{name}={getattr(options, name)!r} is {share:.3g} times what would explain the response. "
                "Give it in the response's squared units, or leave it out to have it learned."
            )
    if slab and noise and slab / noise * problem.squares.max() > MOST_SIGNAL:
        raise InputError(
            "slab_variance is so far above noise_variance that rounding would decide between models. Keep their "
            f"ratio below {MOST_SIGNAL / problem.squares.max() / units.common_scale**2:.3g}, or leave one out."
        )
    most = options.max_terms or min(max(problem.rows, averaging.MOST_ENUMERATED), _DEFAULT_MOST_TERMS)
    inclusion = options.inclusion and float(options.inclusion)
    return Hyperparameters(inclusion, slab, noise, min(int(most), p))


def _search(
    problem: Problem, given: Hyperparameters, options: SearchOptions, rng: np.random.Generator
) -> tuple[Search, int]:
    """Also returns the evaluations of the algorithm itself."""
    p, progress = len(problem.Xy), Progress(options.progress)
    ratio, lead = (
        (given.slab / given.noise, None) if given.slab and given.noise else learn_ratio(problem, given, progress)
    )
    budget = options.evaluations or min(2000 * max(p, 1000), 50 * 2**p)
    search = Search(problem, given, given.law(problem, ratio), progress, LISTED)
    search.run(Settings(options.algorithm, min(int(budget), _MOST_COUNT), options.restarts, options.temperature), rng)
    evaluations = search.evaluations
    if lead is not None and options.average != "visited":
        search.visit(lead)
    return search, evaluations


def _average(search: Search, options: SearchOptions, rng: np.random.Generator) -> tuple[str, averaging.Average]:
    p = len(search.problem.Xy)
    if options.average == "visited":
        return "visited", averaging.over_visited(search)
    if options.average == "auto" and p <= averaging.MOST_ENUMERATED:
        return "enumerated", averaging.over_all(search)
    steps = options.max_steps or int(np.clip(5e8 / p, 32_000, 512_000))
    return "sampled", averaging.by_sampling(search, int(steps), _TARGET_ERROR, rng)


def _size_limit(search: Search, average: averaging.Average, options: SearchOptions) -> list[str]:
    most, full = len(search.scorer.members), average.models[:, -1] != NONE
    if options.max_terms or most == len(search.problem.Xy) or average.weights @ full < 0.01:
        return []
    return [f"The models reach the limit of {most:,} terms. Raise max_terms, or use hsstan.fit for so many effects."]
