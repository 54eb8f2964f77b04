"""Response families, with their maths. They know no engine."""

import numpy as np

from hsstan.errors import InputError, check_choice, quoted
from hsstan.families.base import Family, Response
from hsstan.families.bernoulli import Bernoulli
from hsstan.families.gaussian import Gaussian

FAMILIES: dict[str, type[Family]] = {family.name: family for family in (Gaussian, Bernoulli)}

__all__ = ["FAMILIES", "Bernoulli", "Family", "Gaussian", "Response", "resolve_family"]


def resolve_family(family: Family | str | None, response: Response) -> Family:
    """The family that was asked for, or else the one that the response calls for."""
    if isinstance(family, Family):
        return family
    if family is not None:
        check_choice("family", family, FAMILIES)
        return FAMILIES[family]()
    if len(np.unique(response.values)) == 2:
        return Bernoulli()
    if response.levels is not None:
        raise InputError(
            f"{response.name!r} has {len(response.levels):,} classes ({quoted(response.levels)}), and hsstan fits "
            "numbers or two classes. Recode it to two classes, or keep the rows of two."
        )
    return Gaussian()
