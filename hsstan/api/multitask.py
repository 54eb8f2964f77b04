"""``multitask``: regressions that learn from each other which features matter together."""

from typing import Any

from hsstan.api.multitask_fit import MultitaskFit
from hsstan.design.tasks import formula_tasks, matrix_tasks
from hsstan.errors import InputError, check_between, check_choice, check_count, check_flag
from hsstan.models.multitask import MOST_RANK, Settings, fit_tasks
from hsstan.models.options import checked_seed
from hsstan.progress import Progress
from hsstan.results.multitask import SHARING


def multitask(
    tasks: Any,
    data: Any = None,
    *,
    task: str | None = None,
    rank: int | None = None,
    sharing: str = "correlation",
    sigma: Any = None,
    tau: float | None = None,
    free: Any = (),
    missing: str = "error",
    seed: int | None = None,
    progress: bool = True,
) -> MultitaskFit:
    """Fit a sparse Gaussian regression for each task, on the same columns, by expectation propagation.

    Parameters
    ----------
    tasks
        A list of ``(X, y)``, a dict of them by name, or a formula.
    data, task
        For a formula: the table, and the column that says which task a row is of.
    rank
        Of the correlation: about the number of groups of features. By default it is at most 20, and there is a
        correlation only if one learned from some tasks helps the others.
    sharing
        ``"correlation"`` learns which features are relevant together. Under ``"scales"`` the same features matter
        in every task, and under ``"none"`` each task has a horseshoe of its own.
    sigma
        The noise sd in the response's units, for all tasks or for each. By default it is learned.
    tau
        The global scale, on standardised data. By default it is learned.
    free
        For pairs of X and y: the columns that are not shrunk. A formula has ``free()``.
    missing, seed, progress
        As in :func:`hsstan.fit`. The seed sets where the correlation starts.
    """
    check_choice("sharing", sharing, SHARING)
    check_flag("progress", progress)
    if rank is not None:
        check_count("rank", rank, 1)
        check_between("rank", rank, 1, MOST_RANK)
        if sharing != "correlation":
            raise InputError(f"sharing={sharing!r} has no correlation. Leave out rank=.")
    if tau is not None:
        check_between("tau", tau, 1e-8, 1e4)
    settings = Settings(sharing, rank, sigma, tau, missing, checked_seed(seed), Progress(progress))
    if isinstance(tasks, str):
        if not (isinstance(free, tuple) and not free):
            raise InputError("free= is for pairs of X and y. In a formula, write free(a + b).")
        return MultitaskFit(fit_tasks(*formula_tasks(tasks, data, task, missing), task, settings))
    if data is not None or task is not None:
        raise InputError("data and task= go with a formula. Otherwise give the tasks as one list of (X, y).")
    return MultitaskFit(fit_tasks(*matrix_tasks(tasks, free, missing), None, settings))
