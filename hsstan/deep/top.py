"""A network whose top layer is sampled by data augmentation (Wang, Polson and Sokolov 2019)."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from hsstan.api.regression import fit_matrix
from hsstan.arrays import Floats, Ints, blocks, spaced
from hsstan.deep.fitted import Fitted
from hsstan.deep.horseshoe import HorseshoeNetwork
from hsstan.deep.members import member
from hsstan.deep.noise import Noise
from hsstan.deep.padding import padded
from hsstan.deep.prediction import Drawn
from hsstan.design.scaling import is_constant
from hsstan.errors import ConvergenceWarning, InputError, check_choice, collected_warnings
from hsstan.families import Bernoulli, Family, Quantile
from hsstan.families.hinge import Hinge
from hsstan.results.files import Stored

_MOST_DRAWS = 2000
_BLOCK = 512  # rows


@dataclass(repr=False, eq=False)
class SampledTopNetwork(HorseshoeNetwork):
    """A :class:`HorseshoeNetwork` learns the features. A horseshoe regression on them is then sampled by Gibbs.

    ``loss`` is ``"logistic"`` or ``"hinge"`` for two classes, of which ``event`` may name one, or ``"check"`` for the
    ``quantile`` of a number. The features are held fixed, so intervals leave out the doubt about them.
    """

    _: KW_ONLY
    loss: str = "logistic"
    quantile: float = 0.5
    event: str | None = None
    members: int = 1
    temperature: float | None = 1.0
    _allowance = 0.003

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("loss", self.loss, ("logistic", "hinge", "check"))
        self._family()
        if self.members != 1 or self.family is not None:
            raise InputError("A sampled top layer has one member, and its loss is its family. Leave those out.")

    def _family(self) -> Family:
        if self.loss == "check":
            return Quantile(self.quantile)
        return (Hinge if self.loss == "hinge" else Bernoulli)(event=self.event)

    def fit(self, X: Any, y: Any) -> Self:
        """``X`` is an array or a table, and ``y`` has a value for each row."""
        fitted = self._pruned(self._train(X, y, self._family()), None)
        (values, index), outcome = fitted.inputs.apply(X), fitted.outcome
        features, response = self._features(fitted, values), outcome.encode(y, index, aligned=False)
        varies = ~is_constant(features, np.dtype(np.float32))
        if not varies.any():
            raise InputError("The network found nothing in X that predicts y. Give more rows, or a lower temperature.")
        family = replace(outcome.family, event=1) if isinstance(outcome.family, Bernoulli) else outcome.family
        with collected_warnings() as notices:  # of the features, which are not the user's to mend
            top = fit_matrix(
                features[:, varies], (response - outcome.centre) / outcome.scale, family=family, method="gibbs",
                seed=fitted.seed, progress=self.progress,
            )._record  # fmt: skip
        some = spaced(top.n_draws, _MOST_DRAWS)
        draws = {name: top.parameters.get(name, np.ones(top.n_draws))[None, some] for name in ("intercept", "sigma")}
        draws["beta"] = np.zeros((1, len(some), len(varies)))
        draws["beta"][..., varies] = top.parameters["beta"][some]
        mixed = not any(category is ConvergenceWarning for _, category in notices)
        return self._keep(replace(fitted, params=fitted.params | {"top": draws}, converged=fitted.converged and mixed))

    def verdict(self) -> str:
        # Training that ended before max_steps has levelled off, so it was the sampler that failed.
        if not self.converged and self.history.index[-1] < self.max_steps:
            return (
                "Not converged: the network levelled off, but the chains of its top layer did not mix. "
                "Try another seed, or a HorseshoeNetwork, which samples nothing."
            )
        return super().verdict()

    def _features(self, fitted: Fitted, X: Floats) -> Floats:
        network, params = self._network(fitted.outcome.family), member(fitted.params, 0)
        features = np.empty((len(X), params["layers"][-2]["mean"].shape[1]))
        for rows, (block,) in padded([X], _BLOCK):
            last = network.activations(params, jnp.asarray(block), Noise())[-1]
            features[rows] = np.asarray(last)[: rows.stop - rows.start]
        return features

    def _standardised_draws(self, X: Floats, subjects: Ints, seed: int) -> Iterator[Drawn]:
        top, features = member(self._trained.params["top"], 0), self._features(self._trained, X)
        for rows in blocks(len(X), len(top["beta"])):
            yield Drawn(rows, (top["beta"] @ features[rows].T + top["intercept"][:, None])[..., None], top)

    def _describe_priors(self) -> str:
        return f"{super()._describe_priors()}; the top layer is sampled, under a regularized horseshoe"

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        found = super().from_stored(stored)
        outcome = found._trained.outcome
        if found.loss == "hinge":
            found._fitted = replace(found._trained, outcome=replace(outcome, family=Hinge(event=outcome.classes[1])))
        return found
