"""The two loops of a Gibbs sweep that visit every cell."""

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.compiled import entry
from hsstan.engines.gibbs.rows import polya_gamma


@entry
def draw_latents(rng: np.random.Generator, logits: Floats, latents: Floats) -> None:
    for i in range(logits.shape[0]):
        for j in range(logits.shape[1]):
            latents[i, j] = polya_gamma(rng, logits[i, j])


@entry
def draw_units(weights: Floats, latents: Floats, residuals: Floats, noisy_logits: Floats, parents: Floats) -> None:
    """Update each parent in turn. ``weights`` has a row for each, and ``residuals`` is ``child - 1/2 - latent logit``.

    ``noisy_logits`` has what the layer above gives, plus logistic noise.
    """
    for i in range(parents.shape[0]):
        for k in range(parents.shape[1]):
            slope = curvature = 0.0
            for j in range(weights.shape[1]):
                slope += weights[k, j] * residuals[i, j]
                curvature += weights[k, j] ** 2 * latents[i, j]
            change = (noisy_logits[i, k] + slope + (parents[i, k] - 0.5) * curvature > 0) - parents[i, k]
            if change:
                parents[i, k] += change
                for j in range(weights.shape[1]):
                    residuals[i, j] -= change * latents[i, j] * weights[k, j]
