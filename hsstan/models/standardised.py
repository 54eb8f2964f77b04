"""The default model: from a design to the standardised problem that engines take, and back to the data's units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsstan.arrays import Floats
from hsstan.design import screening
from hsstan.design.design import Design
from hsstan.design.recipe import Recipe
from hsstan.design.scaling import Scaling, is_constant
from hsstan.engines.problem import Problem
from hsstan.errors import InputError, quoted
from hsstan.families import Family, Response, resolve_family
from hsstan.priors import BasePriors, Prior, RegularizedHorseshoe

_EXACT = 1e-7  # residual sd over the response's sd: the rounding of single precision


@dataclass(frozen=True)
class Units:
    columns: Scaling
    y_centre: float = 0.0
    y_scale: float = 1.0

    def restore(self, intercept: Floats, beta: Floats, scales: dict[str, Floats]) -> dict[str, Floats]:
        """Draws in the data's units. ``tau`` and ``slab`` have none."""
        beta = beta * (self.y_scale / self.columns.scale)
        intercept = self.y_centre + self.y_scale * intercept - beta @ self.columns.centre
        noise = {"sigma": scales["sigma"] * self.y_scale} if "sigma" in scales else {}
        return {"beta": beta, "intercept": intercept} | scales | noise


def standardise(
    design: Design, family: Family | str | None, prior: Prior | None, base: BasePriors | None, scale_columns: bool
) -> tuple[Problem, Units]:
    response = Response(design.response_name, design.response, design.response_levels)
    family, y = resolve_family(family, response).encode(response)
    X = design.matrix()
    columns, offset, free = Scaling.of(X, standardize=scale_columns), design.offset, design.recipe.free()
    if family.has_sigma:
        if is_constant(y - offset):
            raise InputError(f"The response {response.name!r} equals the offset, so nothing is left to fit.")
        target = Scaling.of((y - offset)[:, None])
        units, location = Units(columns, float(target.centre[0]), float(target.sd[0])), 0.0
        y, offset = (y - offset - units.y_centre) / units.y_scale, np.zeros_like(y)
    else:
        units, location = Units(columns), family.linear(float(y.mean()))
    if free.all() and prior is not None:
        raise InputError("A prior was given, but no term is left to shrink. Take a term out of free(), or drop prior=.")
    prior, global_scale = prior or RegularizedHorseshoe(), 1.0
    if p := int((~free).sum()):
        prior = prior.for_data(len(y), p)
        global_scale = prior.resolve_global_scale(len(y), p, family.pseudo_sd(y))
    centred = columns.apply_in_place(X)
    return Problem(centred, free, y, offset, family, prior, base or BasePriors(), global_scale, location), units


def screen(design: Design, problem: Problem, labels: Sequence[str]) -> list[str]:
    """What to warn of before sampling. A response with no noise at all is refused, since sigma has no posterior."""
    X, y, response = problem.X, problem.y, design.response_name
    notes = screening.constant_columns(design.constant) + screening.duplicate_columns(X, labels)
    notes += screening.dependent_free_terms(X, problem.free, labels)
    if isinstance(design.recipe, Recipe):
        notes += screening.similar_levels(design.recipe)
    if not problem.family.has_sigma:
        return notes + screening.separating_columns(X, y, labels, response)
    shares = screening.unexplained_by_single_columns(X, y)
    suspects, share = quoted(labels[column] for column in shares), min(shares.values(), default=1.0)
    if not shares and problem.rotates and len(y) > X.shape[1] + 5:
        # With rows to spare, the last rotated one holds the residual of least squares.
        suspects, share = "a combination of the predictors", abs(problem.triangle[-1, -1]) / np.linalg.norm(y)
    if share < _EXACT:
        raise InputError(
            f"The response {response!r} is an exact linear function of {suspects}, with no noise to estimate. "
            "Take out any column that the response was computed from."
        )
    return notes + screening.leak(suspects, share, response)
