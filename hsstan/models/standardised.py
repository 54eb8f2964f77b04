"""The default model: from a model and its rows to the standardised problem that engines take."""

from typing import cast

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.design import screening
from hsstan.design.grouping import INTERCEPT, Grouping, GroupRows
from hsstan.design.scaling import Scaling, is_constant
from hsstan.engines.problem import Group, Problem
from hsstan.errors import InputError, NoNoiseError, quoted
from hsstan.families import Bernoulli
from hsstan.matrices import Centred
from hsstan.models.smooths import spline_scales, with_spline_scales
from hsstan.models.units import Units
from hsstan.priors import RegularizedHorseshoe
from hsstan.results.record import Data, Model

_EXACT = 1e-7  # residual sd over the response's sd: the rounding of single precision


def standardise(
    model: Model, data: Data, n_shrunk: int | None = None, splines: Floats | None = None, *, overwrite: bool = True
) -> tuple[Problem, Units]:
    """``n_shrunk`` and ``splines`` are the whole model's, where this is a part of it.

    ``data.X`` is overwritten; or else the problem has a view of it, which only a device can sample.
    """
    family, weights, free = model.family, data.weights, model.recipe.free()
    columns = Scaling.of(data.X, weights, standardize=model.standardize)
    columns = with_spline_scales(columns, model, spline_scales(model) if splines is None else splines)
    y, offset, y_centre, y_scale = family.rescale(data.y, data.offset, weights)
    prior, global_scale = model.prior or RegularizedHorseshoe(), 1.0
    if p := int((~free).sum()):
        pseudo_sd = family.information(y, weights) ** -0.5
        global_scale = prior.resolve_global_scale(float(weights.sum()), n_shrunk or p, pseudo_sd)
    changes = [
        _group_scaling(*own, weights, model.standardize) for own in zip(model.groupings, data.groups, strict=True)
    ]
    groups = tuple(
        Group(rows.Z @ change, rows.codes, len(grouping.levels), grouping.runs())
        for grouping, rows, change in zip(model.groupings, data.groups, changes, strict=True)
    )
    among_shrunk, location = np.cumsum(~free) - 1, np.atleast_1d(family.location(y, offset, weights))
    bundles = tuple(among_shrunk[bundle] for bundle in model.recipe.bundles())
    if overwrite:
        centred = columns.apply_in_place(data.X, weights)
    else:
        columns, centred = cast(tuple[Scaling, Centred], columns.viewing(np.asarray(data.X)))
    base = model.base_priors
    problem = Problem(centred, free, y, offset, weights, family, prior, base, global_scale, location, groups, bundles)
    return problem, Units(family, columns, y_centre, y_scale, tuple(zip(model.groupings, changes, strict=True)))


def require_suitable(model: Model, data: Data) -> None:
    family, y, response = model.family, data.y, model.response
    if family.predictors and data.offset.any():
        raise InputError("An offset would be added to every class, and so have no effect. Take it out of the formula.")
    if not family.has_sigma:
        return
    if is_constant(y - data.offset):
        raise InputError(f"The response {response!r} equals the offset, so nothing is left to fit.")
    if has_too_much_weight(model, data):
        raise InputError(
            f"The weights count {len(y):,} rows as {data.weights.sum():,.6g}, and the model has enough terms to fit "
            "them exactly, which leaves no noise to estimate. Scale the weights to add up to the number of rows."
        )
    for grouping, rows in zip(model.groupings, data.groups, strict=True):
        if len(np.unique(rows.codes)) == len(y):
            raise InputError(
                f"Each row has its own level of the group {grouping.name!r}, so its effects cannot be told from the "
                "noise. Take it out of the formula."
            )
        if INTERCEPT in grouping.labels() and _is_constant_within(rows.codes, y - data.offset):
            raise InputError(
                f"The response {response!r} has one value for each level of {grouping.name!r}, so no noise "
                "is left to estimate. Keep one row for each level, and take the group out of the formula."
            )


def has_too_much_weight(model: Model, data: Data) -> bool:
    """Whether the weights make copies of rows that can be fitted exactly, so that sigma has no posterior."""
    width = 1 + data.X.shape[1] + sum(len(own.levels) * len(own.labels()) for own in model.groupings)
    return model.family.has_sigma and data.weights.sum() > len(data.y) + 1 and width >= len(data.y)


def _is_constant_within(codes: Ints, y: Floats) -> bool:
    _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    return bool(np.abs(y - y[first][codes]).max() < _EXACT * np.ptp(y))


def _group_scaling(grouping: Grouping, rows: GroupRows, weights: Floats, scale_columns: bool) -> Floats:
    """The matrix that standardises ``rows.Z``. A slope is centred only where a correlated intercept makes up for it."""
    labels, runs = grouping.labels(), grouping.runs()
    change = np.eye(len(labels))
    for column, first in enumerate(np.repeat(np.cumsum(runs) - runs, runs)):
        if not is_constant(rows.Z[:, column]):  # as an intercept is, and a slope may be in a fold
            scaling = Scaling.of(rows.Z[:, [column]], weights, standardize=scale_columns)
            (centre,), (scale,) = scaling.centre, scaling.scale
            if labels[first] == INTERCEPT:
                change[[first, column], column] = -centre / scale, 1 / scale
            elif scale_columns:
                change[column, column] = 1 / np.hypot(centre, scale)
    return change


def screen(model: Model, problem: Problem) -> list[str]:
    """What to warn of before sampling. A response with no noise at all is refused, since sigma has no posterior."""
    X, y, response, labels = problem.X, problem.y, model.response, model.terms
    notes = screening.duplicate_columns(X, labels) + screening.dependent_free_terms(X, problem.free, labels)
    if isinstance(problem.family, Bernoulli):
        notes += screening.separating_columns(X, y, labels, response)
    if not problem.family.has_sigma:
        return notes
    shares = screening.unexplained_by_single_columns(X, y)
    suspects, share = quoted(labels[column] for column in shares), min(shares.values(), default=1.0)
    if not shares and problem.rotates and len(y) > X.shape[1] + 5:
        # With rows to spare, the last rotated one holds the residual of least squares.
        suspects, share = "a combination of the predictors", abs(problem.triangle[-1, -1]) / problem.observations**0.5
    if share < _EXACT:
        raise NoNoiseError(
            f"The response {response!r} is an exact linear function of {suspects}, with no noise to estimate. "
            "Take out any column that the response was computed from."
        )
    return notes + screening.leak(suspects, share, response)
