"""What ``s()`` terms change in a model: the scales of their columns, and the prior ``FunctionalHorseshoe``."""

from dataclasses import replace

import numpy as np

from hsstan.arrays import Floats
from hsstan.design.design import Design
from hsstan.design.scaling import Scaling
from hsstan.design.smooths import find_smooths
from hsstan.errors import InputError, refuse_any
from hsstan.families import Family, Gaussian
from hsstan.priors import FunctionalHorseshoe, Prior
from hsstan.results.record import Model


def spline_scales(model: Model) -> Floats:
    """The relative prior sd of each spline column, and 0 for every other."""
    scales = np.zeros(len(model.terms))
    for smooth in model.smooths:
        scales[smooth.shrunk] = smooth.spline.prior_scales()
    return scales


def with_spline_scales(columns: Scaling, model: Model, scales: Floats) -> Scaling:
    """Spline columns have sd 1 as they are built. In a fold, that of a column with one far row would mislead."""
    if isinstance(model.prior, FunctionalHorseshoe):  # it is isotropic, and knows no units
        return replace(columns, scale=np.where(model.recipe.free(), columns.scale, columns.sd))
    return replace(columns, scale=np.divide(1, scales, out=columns.scale.copy(), where=scales > 0))


def fitted_to_smooths(prior: Prior, design: Design, family: Family, n: float) -> Prior:
    """A ``FunctionalHorseshoe`` with its b, if it suits the model. Any other prior is left as it is."""
    if not isinstance(prior, FunctionalHorseshoe):
        return prior
    if not (smooths := find_smooths(design.recipe)):
        raise InputError("FunctionalHorseshoe is a prior for s() terms, and this model has none. Drop prior=.")
    obstacles = {
        f"the {family.name} family": not isinstance(family, Gaussian),
        "group effects": bool(design.groupings),
        "grouped() terms": len(design.recipe.bundles()) > len(smooths),
        "weights": bool((design.weights != 1).any()),
    }
    remedy = "Drop prior=: the default shrinks s() terms too."
    refuse_any(obstacles, "FunctionalHorseshoe cannot fit a model with {}. " + remedy)
    return prior.for_basis(n, max(smooth.spline.size for smooth in smooths))
