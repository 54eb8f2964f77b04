"""``graphical``: which columns are tied, given all the others."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from hsstan.api.graph import Graph
from hsstan.api.regression import fit_matrix
from hsstan.arrays import spaced
from hsstan.design.variables import standardised
from hsstan.engines.plan import Plan
from hsstan.engines.remote import Executor
from hsstan.errors import ConvergenceWarning, InputError, check_choice, collected_warnings, warn
from hsstan.machine import require_memory
from hsstan.models.graph import GraphJob
from hsstan.models.jobs import carry_out, map_jobs
from hsstan.models.options import Options, RunDir
from hsstan.models.run_folder import RunFolder
from hsstan.priors import Prior
from hsstan.results.graph import GraphRecord
from hsstan.results.record import PROJECTED

_PROJECTED_DRAWS, _FOLDS = 200, 5


def graphical(
    data: Any,
    prior: Prior | None = None,
    *,
    method: str = "auto",
    tau: float | None = None,
    standardize: bool = True,
    missing: str = "error",
    chains: int = 4,
    draws: int | None = None,
    min_ess: float = 400,
    seed: int | None = None,
    cores: int | None = None,
    progress: bool = True,
    run_dir: RunDir = None,
    executor: Executor | None = None,
) -> Graph:
    """Fit a sparse precision matrix to columns that are jointly normal, sampling until it has converged.

    Parameters
    ----------
    data
        A table, a path or an array. Every column is a node.
    prior
        On the entries off the diagonal: ``Horseshoe()`` (the default), ``HorseshoePlus()`` or ``Lasso()``.
    method
        ``"gibbs"`` (which ``"auto"`` is) samples the whole matrix. ``"projection"`` regresses each column on the
        rest, and keeps the neighbours that its predictions need.
    tau
        Holds the global scale fixed. By default it is learned.
    standardize
        False puts the prior on the columns' own units, as published. Results are in those units either way.
    missing, chains, draws, min_ess, seed, cores, progress, run_dir, executor
        As in :func:`hsstan.fit`.
    """
    check_choice("method", method, ("auto", "gibbs", PROJECTED))
    options = Options.of(locals() | {"prior": None, "method": "gibbs"})
    plan = options.plan()
    job = GraphJob.of(data, prior, tau, method.replace("auto", "gibbs"), options, plan.seed)
    return Graph(_by_projection(job, plan, options) if method == PROJECTED else carry_out(job, plan, options))


def _by_projection(job: GraphJob, plan: Plan, options: Options) -> GraphRecord:
    from hsstan.workflow.neighbourhoods import Neighbourhood, join

    model, folder = job.model, options.folder
    if model.tau is not None or not model.standardize:
        raise InputError("A projection fits standardised regressions that learn tau. Leave out tau= and standardize=.")
    (n, q), (Y, scaling) = job.values.shape, standardised(model.names, job.values)
    require_memory(32.0 * _PROJECTED_DRAWS * q * q, f"Projecting {q:,} columns", "Use fewer, or method='gibbs'.")
    if folder and options.seed is None and (first := RunFolder(folder.path / "column-0")).is_started:
        plan = replace(plan, seed=first.specification["seed"])
    settings: dict[str, Any] = {name: getattr(options, name) for name in ("chains", "draws", "min_ess")} | {
        "method": "gibbs"
    }

    def regress(column: int, cores: int) -> Neighbourhood:
        others, chosen, beta = np.arange(q) != column, np.zeros(q, bool), np.zeros((_PROJECTED_DRAWS, q))
        run_dir = folder.path / f"column-{column}" if folder else None
        where: dict[str, Any] = {"seed": plan.seed, "cores": cores, "progress": False, "run_dir": run_dir}
        with collected_warnings(), _naming(model.names[column]):
            names = [name for name, other in zip(model.names, others, strict=True) if other]
            fit = fit_matrix(
                Y[:, others], Y[:, column], names=names, family="gaussian", prior=model.prior, **settings, **where
            )
            selection = fit.select(k=min(_FOLDS, n), max_terms=max(min(19, n // 3), 1), **where)
        chosen[[model.names.index(name) for name in selection.ranking[: selection.size]]] = True
        found = fit._record.parameters
        some = np.resize(spaced(len(found["sigma"]), _PROJECTED_DRAWS), _PROJECTED_DRAWS)
        beta[:, others] = found["beta"][some]
        return Neighbourhood(chosen, beta, found["sigma"][some], fit.diagnostics())

    venue, size = options.batch_venue(), 1e8 + 8.0 * q * (20 * n + 20_000)
    nodes = map_jobs(regress, range(q), plan.cores, venue, f"Fitting and selecting for {q:,} columns", bytes_each=size)
    record = join(replace(model, seed=plan.seed), nodes, Y, scaling.sd)
    if not record.diagnostics.converged:
        warn([f"The worst column's regression: {record.diagnostics.verdict()}"], ConvergenceWarning)
    return record


@contextmanager
def _naming(column: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(
            f"With {column!r} as the response of a projection (method='gibbs' makes none): {error}"
        ) from None
