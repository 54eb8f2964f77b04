"""From a fit to each of its figures."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hsstan.design.syntax import label
from hsstan.errors import InputError
from hsstan.plots import coefficients as plots
from hsstan.plots.smooths import Panel, plot_smooths
from hsstan.results import summary
from hsstan.results.record import Record
from hsstan.results.smooths import curves, fitted_values, leading_smooths

_MOST_TRACES = 8


def coefficients(record: Record, top: int, level: float, per_sd: bool, ax: Axes | None) -> Axes:
    shown = summary.largest_terms(record, top)
    mean, _, lower, upper = summary.describe_terms(record, shown, level, per_sd=per_sd)
    free = record.model.recipe.free().repeat(record.n_predictors)[shown]
    columns = {"mean": mean, "lower": lower, "upper": upper, "free": free}
    outcome = record.model.family.linear_name or record.model.response
    axis = f"Effect on {outcome} per {'sd' if per_sd else 'unit'} (mean and {100 * level:g}% interval)"
    return plots.plot_coefficients(
        pd.DataFrame(columns, summary.plain_labels(record, shown)), len(record.effects), axis, ax
    )


def smooths(record: Record, top: int, level: float, ax: Axes | None) -> Axes:
    model, weights = record.model, leading_smooths(record, top)["nonlinear"]
    panels = [
        Panel(label(own.spline.of), weights[own.spline.name], curves(record, own, level), fitted_values(record, own))
        for own in model.smooths
        if own.spline.name in weights
    ]
    axis = f"Effect on {model.family.linear_name or model.response} ({100 * level:g}% band)"
    return plot_smooths(panels, len(model.smooths), axis, ax)


def shrinkage(record: Record, top: int, ax: Axes | None) -> Axes:
    _require_shrinkage(record)
    values = pd.Series(record.shrinkage.ravel(), record.model.family.name_coefficients(record.model.terms))
    return plots.plot_shrinkage(values[~record.model.recipe.free().repeat(record.n_predictors)], top, ax)


def model_size(record: Record, ax: Axes | None) -> Axes:
    from hsstan.workflow.checks import prior_sizes

    _require_shrinkage(record)
    if record.model.from_prior:
        raise InputError("These are draws from the prior, with no posterior to hold against it. Call hsstan.fit first.")
    return plots.plot_model_size(prior_sizes(record), record.stats["effective_nonzero"].ravel(), ax)


def replicates(record: Record, level: float, ax: Axes | None) -> Axes:
    from hsstan.workflow.checks import draw_replicates

    return draw_replicates(record, level, ax)


def _require_shrinkage(record: Record) -> None:
    if record.model.prior is None or record.model.projected:
        raise InputError("This plot is of shrinkage, which a submodel or a fit of free terms lacks. Plot a shrunk fit.")


def trace(record: Record, top: int, ax: Axes | None) -> Axes:
    """The scales, the largest effects, and the effect that mixed worst."""
    record, posterior = record.parts[0], record.parts[0].posterior
    traces = {f"log {name}": np.log(posterior[name]) for name in ("tau", "sigma", "shape") if name in posterior}
    traces[summary.intercept_labels(record.model.family)[0]] = record.intercepts[..., 0]
    shown = summary.largest_terms(record, min(top, _MOST_TRACES - len(traces)))
    labels = record.model.family.name_coefficients(record.model.terms)
    shown += [labels.index(worst) for worst in [record.diagnostics.worst.get("r_hat")] if worst in labels]
    return plots.plot_traces(traces | {labels[at]: record.coefficients[..., at] for at in shown}, ax)
