"""The names and labels of the axes that a fit's draws have after (chain, draw)."""

from collections.abc import Sequence
from typing import NamedTuple

from hsstan.design.grouping import Grouping
from hsstan.families import Family

Axes = dict[str, Sequence[str]]


class GroupNames(NamedTuple):
    """What a grouping's draws are called in the posterior."""

    effects: str
    sd: str
    cor: str

    @classmethod
    def of(cls, grouping: Grouping) -> "GroupNames":
        return cls(*(f"{kind}_{_plain(grouping)}" for kind in cls._fields))


def _plain(grouping: Grouping) -> str:
    return grouping.name.replace("/", "\N{DIVISION SLASH}")  # in netCDF a slash starts a group


def posterior_axes(terms: Sequence[str], family: Family, groupings: Sequence[Grouping]) -> dict[str, Axes]:
    """A variable that is not listed is a scalar."""
    classes: Axes = {"class": family.predictors} if family.predictors else {}
    axes = {"beta": {"term": terms} | classes, "intercept": classes}
    axes |= {name: {axis: labels} for name, (axis, labels) in family.axes.items()}
    for grouping in groupings:
        names, labels, plain = GroupNames.of(grouping), grouping.labels(), _plain(grouping)
        effects: Axes = {f"{plain}_effect": labels} if len(labels) > 1 else {}
        pairs = [f"{labels[column]}, {labels[row]}" for row, column in grouping.pairs()]
        axes[names.effects] = {f"{plain}_level": grouping.levels, **effects, **classes}
        axes[names.sd], axes[names.cor] = effects | classes, {f"{plain}_pair": pairs, **classes}
    return axes
