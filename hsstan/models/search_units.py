"""From a search's data to columns with no units and with nothing in common with the free terms, and back."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hsstan.arrays import Bools, Floats
from hsstan.design import screening
from hsstan.design.design import Design
from hsstan.design.scaling import Scaling, is_constant
from hsstan.errors import InputError, NoNoiseError, quoted

_EXACT = 1e-8  # of an sd


@dataclass(frozen=True)
class SearchUnits:
    """The fixed columns are the intercept and the free terms. Their priors are flat, so they are projected out."""

    free: Bools
    intercept: bool
    centre: Floats
    scale: Floats
    common_scale: float  # of the searched columns, where they keep their own relative sizes
    response_centre: float
    response_scale: float
    basis: Floats  # orthonormal, for the fixed columns
    inverse: Floats  # from coordinates in it to their coefficients
    coordinates: Floats  # of the searched columns, and last of the response

    @classmethod
    def of(
        cls, design: Design, X: Floats, intercept: bool, standardize: bool
    ) -> tuple[Self, Floats, Floats, list[str]]:
        """Also returns the searched columns, the response, and any warnings about them."""
        free, labels, name, ones = design.recipe.free(), design.recipe.labels(), design.response.name, np.ones(len(X))
        y = (design.response.values - design.offset)[:, None]
        if is_constant(y)[0]:
            raise InputError(f"The response {name!r} is constant once its offset is taken off. Check the offset.")
        columns, outcome = Scaling.of(X, ones), Scaling.of(y, ones)
        if abs(np.log10(outcome.sd[0])) > 100:
            raise InputError(f"The sd of {name!r} is beyond 1e-100 or 1e100. Change its units.")
        notes = screening.duplicate_columns((X - columns.centre) / columns.scale, labels)
        common = 1.0 if standardize else float(np.hypot.reduce(columns.sd[~free]) / np.sqrt((~free).sum()))
        centre, scale = columns.centre * intercept, columns.scale if standardize else np.full(len(free), common)
        y_centre, y_scale = float(outcome.centre[0] * intercept), float(outcome.sd[0])
        Z, y = (X - centre) / scale, (y - y_centre) / y_scale
        for column, share in screening.unexplained_by_single_columns(Z, y[:, 0]).items():
            notes += screening.leak(repr(labels[column]), share, name)
        fixed, rest = np.column_stack([np.ones((len(X), int(intercept))), Z[:, free]]), np.hstack([Z[:, ~free], y])
        if fixed.shape[1] > len(X) - 2:
            raise InputError(
                f"{len(X):,} rows are too few to search: the intercept and free terms take {fixed.shape[1]:,}. "
                "Use more rows, or fewer free terms."
            )
        basis, triangle = np.linalg.qr(fixed)
        dependent = (np.abs(np.diag(triangle)) < _EXACT * np.linalg.norm(fixed, axis=0))[int(intercept) :]
        if dependent.any():
            named = quoted(labels[column] for column in np.flatnonzero(free)[dependent].tolist())
            raise InputError(f"The free term {named} follows exactly from the other free terms. Leave it out.")
        coordinates = basis.T @ rest
        rest -= basis @ coordinates
        if np.linalg.norm(rest[:, -1]) < _EXACT * np.sqrt(len(X)):
            raise NoNoiseError(f"The free terms give {name!r} exactly. Take out any that is derived from it.")
        inverse = np.linalg.inv(triangle)
        units = cls(free, bool(intercept), centre, scale, common, y_centre, y_scale, basis, inverse, coordinates)
        return units, rest[:, :-1], rest[:, -1], notes

    @property
    def rows(self) -> int:
        """That the fixed columns leave."""
        return self.basis.shape[0] - self.basis.shape[1]

    def coefficients(
        self, searched: sparse.csr_array, sigma: Floats | None = None, rng: np.random.Generator | None = None
    ) -> sparse.csr_array:
        """The intercept and then every term, in the data's units. The fixed ones are means, or with sigma draws."""
        left = self.coordinates[:, -1] - searched @ self.coordinates[:, :-1].T
        if sigma is not None and rng is not None:
            left += sigma[:, None] * rng.standard_normal(left.shape)
        fixed, first = left @ self.inverse.T, int(self.intercept)
        order = np.argsort(np.append(np.flatnonzero(self.free), np.flatnonzero(~self.free)))
        both = sparse.csr_array(sparse.hstack([sparse.csr_array(fixed[:, first:]), searched]))[:, order]
        beta = both @ sparse.diags_array(self.response_scale / self.scale)
        intercept = self.response_centre + self.response_scale * fixed[:, :first].sum(axis=1) - beta @ self.centre
        return sparse.csr_array(sparse.hstack([sparse.csr_array(intercept[:, None]), beta]))
