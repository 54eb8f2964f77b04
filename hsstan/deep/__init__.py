"""Networks with shrinkage priors, on a CPU or a GPU. They need the ``deep`` extra."""

from typing import Any

from hsstan.machine import importing_jax
from hsstan.results.files import Stored

with importing_jax("hsstan.deep"):
    from hsstan.deep.belief import SigmoidBeliefNetwork
    from hsstan.deep.compression import CompressedNetwork
    from hsstan.deep.glm import DeepGLM
    from hsstan.deep.horseshoe import HorseshoeNetwork
    from hsstan.deep.top import SampledTopNetwork

__all__ = ["CompressedNetwork", "DeepGLM", "HorseshoeNetwork", "SampledTopNetwork", "SigmoidBeliefNetwork"]


def from_stored(stored: Stored) -> Any:
    """For :func:`hsstan.load`."""
    estimators = {name: globals()[name] for name in __all__}
    return estimators[stored.model.get("estimator", "SigmoidBeliefNetwork")].from_stored(stored)
