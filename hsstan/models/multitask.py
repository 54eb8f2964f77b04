"""The horseshoe with learned feature dependencies (Hernandez-Lobato and Hernandez-Lobato 2013), up to a record."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints
from hsstan.design.design import Design, without_constants
from hsstan.design.matrix import replay_any
from hsstan.design.recipe import Recipe
from hsstan.design.scaling import Scaling, is_constant
from hsstan.design.tables import as_table
from hsstan.design.tasks import Membership, Name, named_tasks, new_response, spelt, stack, with_a_task
from hsstan.design.values import read_values
from hsstan.engines.multitask.task import LEAST_SIGMA, Task
from hsstan.errors import ConvergenceWarning, DataWarning, InputError, check_positive, quoted, refuse_any, warn
from hsstan.machine import one_blas_thread, require_memory
from hsstan.priors import BasePriors
from hsstan.progress import Advance, Progress
from hsstan.results.multitask import (
    TOLERANCE,
    Approximation,
    Hyperparameters,
    MultitaskModel,
    MultitaskRecord,
    TaskData,
)

if TYPE_CHECKING:
    from hsstan.engines.multitask.propagation import Propagation

MOST_RANK, MOST_SIDE = 200, 5000  # a task costs the cube of the lesser of its rows and columns
_DEFAULT_RANK, _FEWEST_ROWS = 20, 3
_NOTHING_SHARED = (
    "No correlation was learned, since what some tasks showed did not help the others. "
    "Give rank= to learn one anyway, or try sharing='scales' if the same features matter in all."
)


@dataclass(frozen=True)
class Settings:
    sharing: str
    rank: int | None
    sigma: Any
    tau: float | None
    missing: str
    seed: int
    progress: Progress


def fit_tasks(design: Design, tasks: Membership, task: str | None, settings: Settings) -> MultitaskRecord:
    recipe = design.recipe
    unsupported = {
        "group effects": design.groupings,
        "grouped() or s() terms": recipe.bundles(),
        "an offset": isinstance(recipe, Recipe) and recipe.offsets,
        "tv() terms": design.moving,
        "free terms alone": recipe.free().all(),
    }
    refuse_any(unsupported, "Tasks cannot be fitted together with {}. Use hsstan.fit or hsstan.fit_many.")
    X, y = np.asarray(design.matrix()), design.response.numbers("Gaussian")
    data = TaskData(X, y, tasks.codes, np.ones(X.shape[1]), design.index)
    _check(tasks.names, data, settings.rank or _DEFAULT_RANK)
    # What only differs between tasks is the intercepts' to explain.
    constant = np.logical_and.reduce([is_constant(X[rows]) for rows in data.rows])
    recipe, left_out = without_constants(recipe, constant, {})
    within = (X - data.centres[data.codes])[:, ~constant]
    whole = Scaling.of(X := X[:, ~constant], design.weights)
    two_valued = whole.scale != whole.sd
    data = replace(data, X=X, scale=np.where(two_valued, whole.scale, Scaling.of(within, design.weights).sd))
    notes = design.notes()
    notes += [f"{quoted(left_out)} does not vary within any task, so it was left out."] * bool(left_out)
    model = MultitaskModel(
        design.formula, task, recipe, design.matrix_columns, tasks.names, settings.sharing, settings.missing,
        design.n_dropped, settings.seed, tuple(notes),
    )  # fmt: skip
    warn(notes, DataWarning)
    return _fit(model, data, settings, None)


def fit_new_tasks(earlier: MultitaskRecord, tasks: Any, sigma: Any, progress: Progress) -> MultitaskRecord:
    model = earlier.model
    if model.formula and model.task:
        if isinstance(tasks, list | tuple):
            raise InputError(f"These tasks came in a table, so give the new ones in one too, named in {model.task!r}.")
        table = with_a_task(whole := as_table(tasks), model.task, model.missing)
        y, answered = new_response(model.formula, table, model.missing)
        rows, (names, codes) = table[answered], named_tasks(table[model.task][answered])
    else:
        alone = isinstance(tasks, tuple) and len(tasks) == 2 and not isinstance(tasks[0], tuple)
        rows, values, (names, codes) = stack([tasks] if alone else tasks, model.matrix_columns)
        whole, answered = rows, values.notna().to_numpy() | (model.missing == "error")
        y, rows, codes = read_values(values[answered]).values, rows[answered], codes[answered]
    found, index = replay_any(model.recipe, model.matrix_columns, rows, model.missing)
    kept = found.complete
    data = TaskData(np.asarray(found.X), y[kept], codes[kept], earlier.data.scale, index[kept])
    _check(names, data, earlier.found.loadings.shape[1])
    model = replace(model, tasks=names, n_dropped=int(len(whole) - kept.sum()), notes=())
    settings = Settings(model.sharing, None, sigma, earlier.learned.tau, model.missing, model.seed, progress)
    return _fit(model, data, settings, earlier)


def _fit(model: MultitaskModel, data: TaskData, settings: Settings, earlier: MultitaskRecord | None) -> MultitaskRecord:
    given = _given_noise(settings.sigma, model.tasks, data.outcomes.sd)
    # numba takes a moment to load
    from hsstan.engines.gibbs.compiled import compiling
    from hsstan.engines.multitask import learning, sharing
    from hsstan.engines.multitask.propagation import Propagation

    free, count = model.recipe.free(), len(model.tasks)
    P = earlier.found.loadings if earlier else np.empty((int((~free).sum()), 0))
    before = earlier.found.cavities if earlier else np.empty((0, len(P), 2))
    shared = sharing.Scales(before) if model.sharing == "scales" else sharing.Correlation.of(count, P)
    law = learning.NoiseLaw(*earlier.learned.noise) if earlier and earlier.learned.noise else None
    with one_blas_thread():
        tasks = [Task.of(*data.standardised(k)) for k in range(count)]
        ep = Propagation(tasks, free, BasePriors().free_scale, shared, settings.tau or 1 / len(P))
        ep.sigma = ep.sigma if given is None else given
        with compiling(shared.kernel, "expectation propagation", settings.progress):
            ep.step()
        with settings.progress.task(f"Fitting {count:,} tasks", routine=True) as advance:
            levelled, law = learning.learn_scales(ep, advance, sigma=given is None, tau=not settings.tau, known=law)
            if model.sharing == "correlation" and not earlier:
                if (learned := _with_correlation(ep, len(P), settings, advance)) is None:
                    model = replace(model, sharing="none", notes=(*model.notes, _NOTHING_SHARED))
                ep, levelled = learned or (ep, levelled)
            movement, last = ep.settle(TOLERANCE, advance), ep.step(update=False)
    P = ep.sharing.P if isinstance(ep.sharing, sharing.Correlation) else P
    cavities = np.concatenate([before, last.cavities.pairs(~free)]) if model.sharing == "scales" else before
    found = Approximation(
        last.mean, last.sd, ep.shift / ep.precision, 1 / ep.precision, ep.sigma, movement, ep.strained, P, cavities
    )
    log_evidence = last.log_evidence - np.log(data.outcomes.sd) @ [task.n for task in tasks]
    record = MultitaskRecord(
        model, data, Hyperparameters(float(ep.tau), law and (*law,), float(log_evidence), levelled), found
    )
    if not record.converged:
        warn([record.verdict()], ConvergenceWarning)
    return record


def _with_correlation(
    ep: "Propagation", features: int, settings: Settings, advance: Advance
) -> "tuple[Propagation, bool] | None":
    from hsstan.engines.multitask import learning

    count, rng = len(ep.tasks), np.random.default_rng(settings.seed)
    if not (rank := settings.rank or min(_DEFAULT_RANK, count - 1, features - 1)):
        return None
    P = learning.starting_point(features, rank, rng)
    if settings.rank is None and not learning.carries_over(ep, P, rng, advance):
        return None
    ep = ep.branch(np.arange(count), P)
    return ep, learning.learn_correlation(ep, advance, sigma=settings.sigma is None, tau=not settings.tau)


def _check(names: tuple[Name, ...], data: TaskData, rank: int) -> None:
    counts: Ints = np.bincount(data.codes, minlength=len(names))
    if few := [name for name, count in zip(names, counts, strict=True) if count < _FEWEST_ROWS]:
        raise InputError(f"Task {quoted(few)} has fewer than {_FEWEST_ROWS} complete rows. Leave it out, or merge it.")
    if flat := [name for name, rows in zip(names, data.rows, strict=True) if is_constant(data.y[rows])]:
        raise InputError(f"The response does not vary in task {quoted(flat)}. Leave that task out.")
    p = len(data.scale)
    if min(counts.max(), p) > MOST_SIDE:
        raise InputError(
            f"A task has {counts.max():,} rows and {p:,} columns, and one of those must be at most {MOST_SIDE:,}. "
            "Use fewer, or hsstan.fit."
        )
    size = 8.0 * (3 * data.X.size + len(names) * (40 * p + 6 * rank**2) + 12 * p * rank)
    require_memory(size, f"Fitting {len(names):,} tasks on {p:,} columns", "Use fewer tasks or columns.")


def _given_noise(sigma: Any, names: tuple[Name, ...], sd: Floats) -> Floats | None:
    if sigma is None:
        return None
    if isinstance(sigma, Mapping | pd.Series):
        by_name = dict(zip(spelt(sigma.keys()), dict(sigma).values(), strict=True))
        if lacking := [name for name in names if str(name) not in by_name]:
            raise InputError(f"sigma has no value for task {quoted(lacking)}. Give one for each task.")
        sigma = [by_name[str(name)] for name in names]
    values = list(sigma) if isinstance(sigma, list | tuple) or np.ndim(sigma) else [sigma] * len(names)
    if len(values) != len(names):
        raise InputError(
            f"sigma has {len(values):,} values for {len(names):,} tasks. Give one for all, or one for each."
        )
    for name, value, own in zip(names, values, sd, strict=True):
        check_positive(f"For task {name!r}, sigma", value)
        if not LEAST_SIGMA <= value / own <= 1 / LEAST_SIGMA:
            raise InputError(
                f"sigma={value:g} is out of scale for task {name!r}, whose sd is {own:.3g}. Check its units."
            )
    return np.array(values, float) / sd
