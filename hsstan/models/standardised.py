"""The default model: from a design to the standardised problem that engines take."""

from collections.abc import Sequence

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.design import screening
from hsstan.design.design import Design
from hsstan.design.grouping import INTERCEPT, Grouping, GroupRows
from hsstan.design.recipe import Recipe
from hsstan.design.scaling import Scaling, is_constant
from hsstan.engines.problem import Group, Problem
from hsstan.errors import InputError, quoted
from hsstan.families import Bernoulli, Family, resolve_family
from hsstan.models.units import Units
from hsstan.priors import BasePriors, Prior, RegularizedHorseshoe

_EXACT = 1e-7  # residual sd over the response's sd: the rounding of single precision


def standardise(
    design: Design, family: Family | str | None, prior: Prior | None, base: BasePriors | None, scale_columns: bool
) -> tuple[Problem, Units]:
    family, y = resolve_family(family, design.response).encode(design.response)
    _require_suitable(design, family, y)
    X, weights, free = design.matrix(), design.weights, design.recipe.free()
    columns = Scaling.of(X, weights, standardize=scale_columns)
    y, offset, y_centre, y_scale = family.rescale(y, design.offset, weights)
    if free.all() and prior is not None:
        raise InputError("A prior was given, but no term is left to shrink. Take a term out of free(), or drop prior=.")
    prior, global_scale, n = prior or RegularizedHorseshoe(), 1.0, float(weights.sum())
    if p := int((~free).sum()):
        prior = prior.for_data(n, p)
        global_scale = prior.resolve_global_scale(n, p, family.information(y, weights) ** -0.5)
    changes = [
        _group_scaling(*own, weights, scale_columns) for own in zip(design.groupings, design.groups, strict=True)
    ]
    groups = tuple(
        Group(rows.Z @ change, rows.codes, len(grouping.levels), grouping.runs())
        for grouping, rows, change in zip(design.groupings, design.groups, changes, strict=True)
    )
    among_shrunk, location = np.cumsum(~free) - 1, np.atleast_1d(family.location(y, offset, weights))
    bundles = tuple(among_shrunk[bundle] for bundle in design.recipe.bundles())
    centred, base = columns.apply_in_place(X, weights), base or BasePriors()
    problem = Problem(centred, free, y, offset, weights, family, prior, base, global_scale, location, groups, bundles)
    return problem, Units(family, columns, y_centre, y_scale, tuple(zip(design.groupings, changes, strict=True)))


def _require_suitable(design: Design, family: Family, y: Floats) -> None:
    if family.has_sigma and is_constant(y - design.offset):
        raise InputError(f"The response {design.response.name!r} equals the offset, so nothing is left to fit.")
    if family.predictors and design.offset.any():
        raise InputError("An offset would be added to every class, and so have no effect. Take it out of the formula.")
    width = 1 + len(design.recipe.free()) + sum(len(own.levels) * len(own.labels()) for own in design.groupings)
    if family.has_sigma and design.weights.sum() > len(y) + 1 and width >= len(y):
        raise InputError(
            f"The weights count {len(y):,} rows as {design.weights.sum():,.6g}, and the model has enough terms to fit "
            "them exactly, which leaves no noise to estimate. Scale the weights to add up to the number of rows."
        )
    for grouping, rows in zip(design.groupings, design.groups, strict=True):
        if family.has_sigma and len(grouping.levels) == len(y):
            raise InputError(
                f"Each row has its own level of the group {grouping.name!r}, so its effects cannot be told from the "
                "noise. Take it out of the formula."
            )
        if family.has_sigma and INTERCEPT in grouping.labels() and _is_constant_within(rows.codes, y - design.offset):
            raise InputError(
                f"The response {design.response.name!r} has one value for each level of {grouping.name!r}, so no noise "
                "is left to estimate. Keep one row for each level, and take the group out of the formula."
            )


def _is_constant_within(codes: Ints, y: Floats) -> bool:
    first = np.unique(codes, return_index=True)[1]
    return bool(np.abs(y - y[first][codes]).max() < _EXACT * np.ptp(y))


def _group_scaling(grouping: Grouping, rows: GroupRows, weights: Floats, scale_columns: bool) -> Floats:
    """The matrix that standardises ``rows.Z``. A slope is centred only where a correlated intercept makes up for it."""
    labels, runs = grouping.labels(), grouping.runs()
    change = np.eye(len(labels))
    for column, first in enumerate(np.repeat(np.cumsum(runs) - runs, runs)):
        if labels[column] != INTERCEPT:
            scaling = Scaling.of(rows.Z[:, [column]], weights, standardize=scale_columns)
            (centre,), (scale,) = scaling.centre, scaling.scale
            if labels[first] == INTERCEPT:
                change[[first, column], column] = -centre / scale, 1 / scale
            elif scale_columns:
                change[column, column] = 1 / np.hypot(centre, scale)
    return change


def screen(design: Design, problem: Problem, labels: Sequence[str]) -> list[str]:
    """What to warn of before sampling. A response with no noise at all is refused, since sigma has no posterior."""
    X, y, response = problem.X, problem.y, design.response.name
    notes = screening.constant_columns(design.constant) + screening.duplicate_columns(X, labels)
    notes += screening.dependent_free_terms(X, problem.free, labels)
    if isinstance(design.recipe, Recipe):
        notes += screening.similar_levels(design.recipe, design.groupings)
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
        raise InputError(
            f"The response {response!r} is an exact linear function of {suspects}, with no noise to estimate. "
            "Take out any column that the response was computed from."
        )
    return notes + screening.leak(suspects, share, response)
