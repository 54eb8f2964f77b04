"""DeepGLM and its mixed-effects form (Tran, Nguyen, Nott and Kohn 2018)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hsstan.deep.estimator import Estimator
from hsstan.deep.layers import Layer
from hsstan.deep.scales import GroupLasso, HalfCauchy, Horseshoe
from hsstan.deep.weights import OneFactor
from hsstan.errors import check_choice


@dataclass(repr=False, eq=False)
class DeepGLM(Estimator):
    """A GLM on a network's last hidden layer, with a scale for each input so that useless ones shut off.

    ``prior`` is ``"horseshoe"``, or the authors' adaptive ``"group_lasso"``. The other options are those of
    :class:`HorseshoeNetwork`.
    """

    hidden: Sequence[int] = (10, 10)
    _: KW_ONLY
    prior: str = "horseshoe"
    members: int = 3
    temperature: float | None = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("prior", self.prior, ("horseshoe", "group_lasso"))

    def _layers(self) -> tuple[Layer, ...]:
        inputs = Horseshoe(1.0, regularized=True) if self.prior == "horseshoe" else GroupLasso(self.hidden[0])
        return Layer(inputs, "inputs", OneFactor()), *[Layer(HalfCauchy(1.0), "layer", OneFactor())] * len(self.hidden)

    def _describe_priors(self) -> str:
        return f"a {self.prior.replace('_', ' ')} scale for each input"

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """With a label for each row in ``groups``, each group shifts the intercept and the last layer's weights."""
        return self._keep(self._train(X, y, self.family, groups))

    def predict(
        self,
        X: Any,
        kind: str = "mean",
        *,
        level: float = 0.9,
        groups: Any = None,
        new_groups: str = "error",
        seed: int | None = None,
    ) -> pd.DataFrame:
        """By default the groups are the column of ``X`` that is named as the fitted ones were.

        Under ``new_groups="sample"``, a group that was not fitted, or none, has its effects drawn afresh.
        """
        return self._predict(X, kind, level, seed, groups=groups, new_groups=new_groups)

    def log_predictive(self, X: Any, y: Any, groups: Any = None, *, new_groups: str = "error") -> pd.Series:
        """The log predictive density of each row's response, taken one at a time."""
        return self._log_predictive(X, y, groups=groups, new_groups=new_groups)

    def summary(self) -> pd.DataFrame:
        """Each input's ``relevance``, and under the group lasso its ``penalty``, which is large for a useless one."""
        table, prior, params = super().summary(), self._layers()[0].scales, self._trained.params
        if not isinstance(prior, GroupLasso):
            return table
        penalty = np.exp(np.mean(prior.log_penalty(params["layers"][0]["scales"]), axis=0, dtype=float))
        return table.assign(penalty=pd.Series(penalty, self.relevance.index))
