"""Bayesian compression (Louizos, Ullrich and Welling 2017)."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import jax.numpy as jnp
import numpy as np
import pandas as pd

from hsstan.arrays import Floats
from hsstan.deep.base import check_sizes
from hsstan.deep.layers import Layer
from hsstan.deep.members import count_weights, member
from hsstan.deep.noise import Noise
from hsstan.deep.prunable import Prunable
from hsstan.deep.scales import Horseshoe, Jeffreys, Params
from hsstan.deep.weights import Factorized
from hsstan.errors import InputError, check_choice, check_count
from hsstan.families import Family

_PRIORS = {"horseshoe": Horseshoe(1e-5, regularized=False), "jeffreys": Jeffreys()}
_SIGN_AND_EXPONENT, _SIGNIFICAND, _FULL_BITS = 4, 23, 32
_SCALE_DRAWS = 500


@dataclass(repr=False, eq=False)
class CompressedNetwork(Prunable):
    """A network with a scale for each input of a dense layer and each channel of a convolution.

    Parameters
    ----------
    hidden
        The widths of the dense hidden layers.
    channels, window, image
        The channels of any convolutions that come first, their square window, and the (height, width) or (height,
        width, channels) that a row of X is read as. Each is followed by 2 by 2 max pooling.
    prior
        The group ``"horseshoe"``, or the group normal-Jeffreys prior, ``"jeffreys"``.
    family
        By default y holds classes. The other options are those of :class:`HorseshoeNetwork`.
    """

    hidden: Sequence[int] = (300, 100)
    _: KW_ONLY
    channels: Sequence[int] = ()
    window: int = 5
    image: Sequence[int] = ()
    prior: str = "horseshoe"
    family: Family | str | None = "categorical"
    batch_size: int = 128
    tolerance: float = 0.03
    _allowance = 0.003

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("prior", self.prior, _PRIORS)
        check_count("window", self.window, 1)
        self.channels, self.image = check_sizes("channels", self.channels, 0), check_sizes("image", self.image, 0)
        if len(self.image) not in ((2, 3) if self.channels else (0,)):
            raise InputError("channels= and image= go together, as in channels=(20, 50), image=(28, 28).")
        if self.members != 1:
            raise InputError(f"members={self.members}: a compressed network is one network. Leave it out.")

    def _layers(self) -> tuple[Layer, ...]:
        convolution = Layer(_PRIORS[self.prior], "units", Factorized(), int(self.window))
        dense = Layer(_PRIORS[self.prior], "inputs", Factorized())
        return (convolution,) * len(self.channels) + (dense,) * (len(self.hidden) + 1)

    def _widths(self) -> Sequence[int]:
        return *self.channels, *self.hidden

    def _image(self) -> tuple[int, ...]:
        return (*self.image, 1)[:3] if self.image else ()

    def _describe_priors(self) -> str:
        return f"group {self.prior}"

    def compression(self, allowance: float | None = None) -> pd.DataFrame:
        """By layer and in ``"total"``: its ``weights``, those ``kept`` by pruning, and the ``bits`` that each needs.

        ``by_pruning`` is the rate of compression, and ``with_bits`` the rate against 32 bits a weight.
        """
        params, rng = self.prune(allowance)._trained.params, np.random.default_rng(self._trained.seed)
        layers = zip(self._layers(), member(params, 0)["layers"], strict=True)
        bits = [bits_needed(_weight_variances(*own, rng)) for own in layers]
        weights, kept = self._trained.full_weights, count_weights(params)
        table = pd.DataFrame(
            {
                "weights": [*weights, sum(weights)],
                "kept": [*kept, sum(kept)],
                "bits": [*bits, np.average(bits, weights=kept)],
            },
            pd.Index([*range(len(kept)), "total"], name="layer"),
        )
        rate = table["weights"] / table["kept"]
        return table.assign(by_pruning=rate, with_bits=rate * _FULL_BITS / table["bits"])


def bits_needed(variances: Floats) -> int:
    """A digit of the significand counts if it is larger than twice the weight's variance.

    >>> bits_needed(np.array([2.0**-6.5, 1]))
    7
    """
    digits = np.clip(np.ceil(-np.log2(2 * variances)) - 1, 0, _SIGNIFICAND)
    return math.ceil(digits.mean()) + _SIGN_AND_EXPONENT


def _weight_variances(layer: Layer, own: Params, rng: np.random.Generator) -> Floats:
    count = len(own["scales"]["own"]["mean"])
    noise = Noise(jnp.asarray(rng.standard_normal(_SCALE_DRAWS * (count + 1))), _SCALE_DRAWS)
    scales = np.asarray(layer.scales.draw(own["scales"], noise(count), noise), float)
    scales = scales[:, :, None] if layer.groups == "inputs" else scales
    return np.mean(scales**2, axis=0) * np.exp(2 * own["log_sd"][:-1]) + scales.var(axis=0) * own["mean"][:-1] ** 2
