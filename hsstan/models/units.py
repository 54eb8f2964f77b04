"""From draws on the standardised scale to the data's own units."""

from dataclasses import dataclass

import numpy as np

from hsstan.arrays import Floats
from hsstan.design.grouping import Grouping
from hsstan.design.scaling import Scaling
from hsstan.engines.problem import Problem, Start
from hsstan.engines.report import Conversion, GroupDraws, Standardised
from hsstan.families import Family, Parameters
from hsstan.results.axes import GroupNames


@dataclass(frozen=True)
class Units:
    family: Family
    columns: Scaling
    y_centre: float
    y_scale: float
    groups: tuple[tuple[Grouping, Floats], ...]  # each with the matrix that took its columns to standardised ones

    @property
    def _eta_scale(self) -> float:
        return self.y_scale if self.family.has_sigma else 1.0

    def conversion(self) -> Conversion:
        K = self.family.n_predictors
        units = np.append(np.ones(K * self.family.has_intercept), np.repeat(1 / self.columns.scale, K))
        return Conversion(self._restore, self._eta_scale * units)

    def standardised(self, problem: Problem, draws: Parameters) -> Start:
        """The coefficients and the scales of these draws, on this scale."""
        beta = draws["beta"].reshape(len(draws["beta"]), -1, self.family.n_predictors).swapaxes(1, 2)
        scales = {name: draws[name] / (self.y_scale if name == "sigma" else 1) for name in problem.scale_names}
        return Start(beta * (self.columns.scale / self._eta_scale), scales)

    def _restore(self, draws: Standardised) -> dict[str, Floats]:
        """``tau`` and ``slab`` have no units."""
        beta = draws.beta * (self._eta_scale / self.columns.scale)
        intercept = self.y_centre + self._eta_scale * draws.intercept - np.tensordot(beta, self.columns.centre, 1)
        by_predictor = {"beta": beta, "intercept": intercept}
        for (grouping, change), own in zip(self.groups, draws.groups, strict=True):
            by_predictor |= _group_draws(grouping, self._eta_scale * change, own)
        found = {
            name: np.moveaxis(values, 1, -1) if self.family.predictors else values[:, 0]
            for name, values in by_predictor.items()
        }
        return self.family.restore(found | draws.parameters, self.y_scale)


def _group_draws(grouping: Grouping, change: Floats, draws: GroupDraws) -> dict[str, Floats]:
    names, effects, root = GroupNames.of(grouping), (change @ draws.effects).swapaxes(2, 3), change @ draws.root
    sd = np.hypot.reduce(root, axis=3, initial=0)
    if len(change) == 1:
        return {names.effects: effects[..., 0], names.sd: sd[..., 0]}
    found, directions = {names.effects: effects, names.sd: sd}, root / sd[..., None]
    if grouping.pairs():
        later, earlier = np.transpose(grouping.pairs())
        found[names.cor] = np.vecdot(directions[:, :, later], directions[:, :, earlier])
    return found
