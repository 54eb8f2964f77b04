"""A network's weights, from the visible layer up."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from hsstan.arrays import Floats


class Layer(NamedTuple):
    """For each child, its weight on each parent and then its bias. The top layer has no parents.

    A draw has no ``covariance``, and a variational posterior has one for each child.
    """

    mean: Floats
    covariance: Floats | None = None

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """With the draw as the first axis."""
        if self.covariance is None:
            return np.broadcast_to(self.mean, (count, *self.mean.shape))
        noise = np.linalg.cholesky(self.covariance) @ rng.standard_normal((*self.mean.shape, count))
        return self.mean + np.moveaxis(noise, -1, 0)


Network = tuple[Layer, ...]


def with_bias(parents: Any) -> Any:
    """For NumPy's arrays and JAX's."""
    xp = parents.__array_namespace__()
    return xp.concat([parents, xp.ones((len(parents), 1), dtype=parents.dtype)], axis=1)


def logits(weights: Floats, parents: Floats) -> Floats:
    return parents @ weights[:, :-1].T + weights[:, -1]


def log_probability(states: Floats, logits: Floats) -> Floats:
    """Of each row."""
    return special.log_expit((2 * states - 1) * logits).sum(axis=-1)


def prior_precisions(of_weights: Floats) -> Floats:
    """A diagonal matrix for each child. Biases are standard normal."""
    return with_bias(of_weights)[..., None] * np.eye(of_weights.shape[1] + 1)
