"""The horseshoe network of Ghosh, Yao and Doshi-Velez (2019)."""

from dataclasses import KW_ONLY, dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from hsstan.deep.layers import Layer
from hsstan.deep.prunable import Prunable
from hsstan.deep.scales import Fixed, HalfCauchy, Horseshoe
from hsstan.deep.weights import Factorized, Structured, Tied
from hsstan.errors import InputError, check_between, check_choice

_POSTERIORS = {"factorized": Factorized(), "tied": Tied(), "structured": Structured()}
_OUTPUT_SCALE = 5.0


@dataclass(repr=False, eq=False)
class HorseshoeNetwork(Prunable):
    """A ReLU network in which each hidden unit has a horseshoe scale, so that units which are not needed shut off.

    Parameters
    ----------
    hidden
        The widths of the hidden layers. Err on the wide side.
    family
        ``"gaussian"``, ``"quantile"``, ``"bernoulli"``, ``"categorical"`` or ``"poisson"``, or an object as for
        :func:`hsstan.fit`. By default it is read from y in the same way.
    prior
        ``"regularized"``, the plain ``"horseshoe"``, or ``"gaussian"``: standard normal weights, for comparison.
    posterior
        ``"factorized"``; ``"tied"``, with no variances to learn; or ``"structured"``, which ties weights to scales.
    global_scale
        Of each layer's half-Cauchy scale.
    members
        Networks trained from different starts. Predictions mix them.
    temperature
        The weight of the prior in the objective, which at 1 is the evidence lower bound. Less fits clean data better,
        and overfits noisy data. By default it is chosen on rows that are held out, which takes a few trial runs.
    learning_rate, batch_size, max_steps, tolerance
        Of Adam. Training winds down once 1,000 steps raise the objective by less than ``tolerance`` for each row.
    standardize
        False gives all columns one scale, which suits pixels.
    seed, progress
        As in :func:`hsstan.fit`.
    """

    _: KW_ONLY
    prior: str = "regularized"
    posterior: str = "factorized"
    global_scale: float = 1e-5
    members: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("prior", self.prior, ("regularized", "horseshoe", "gaussian"))
        check_choice("posterior", self.posterior, _POSTERIORS)
        check_between("global_scale", self.global_scale, 1e-12, 1e3)
        if self.prior == "gaussian" and self.posterior != "factorized":
            raise InputError(f"posterior={self.posterior!r} needs the scales of a horseshoe. Leave it out.")

    def _layers(self) -> tuple[Layer, ...]:
        if self.prior == "gaussian":
            return (Layer(Fixed(), "layer", Factorized()),) * (len(self.hidden) + 1)
        hidden = Layer(Horseshoe(self.global_scale, self.prior == "regularized"), "units", _POSTERIORS[self.posterior])
        return *[hidden] * len(self.hidden), Layer(HalfCauchy(_OUTPUT_SCALE), "layer", Factorized())

    def _describe_priors(self) -> str:
        prior = {"regularized": "a regularized horseshoe for each unit", "horseshoe": "a horseshoe for each unit"}
        return f"{prior.get(self.prior, 'normal(0, 1)')}; {self.posterior} posterior"

    def units(self) -> pd.DataFrame:
        """Each hidden unit's ``effect`` on the output, and the probability that its scale is ``negligible``."""
        layers, tables = self._trained.params["layers"], {}
        for depth, (own, following) in enumerate(pairwise(layers)):
            effect = self._trained.outcome.scale * following["effect"]
            negligible = Horseshoe.probability_negligible(own["scales"]) if "global" in own["scales"] else 0 * effect
            index = pd.MultiIndex.from_product([*map(range, effect.shape)], names=["member", "unit"])
            tables[depth] = pd.DataFrame(
                {"effect": effect.ravel(), "negligible": np.ravel(negligible)}, index, dtype=float
            )
        return pd.concat(tables, names=["layer"])
