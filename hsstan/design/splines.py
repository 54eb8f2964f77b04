"""What an ``s()`` call asks for, and the cubic spline columns that it stands for."""

from dataclasses import dataclass
from typing import Self, TypeGuard

import numpy as np

from hsstan.arrays import Floats
from hsstan.design.syntax import Call, Constant, Node, unparse
from hsstan.errors import InputError

# The model always has an intercept, so zero and a constant are one shape.
NULL_DEGREES = {"zero": 0, "constant": 0, "linear": 1, "quadratic": 2}
SMALLEST_SIZE, DEFAULT_SIZE, LARGEST_SIZE = 4, 20, 100
_FULL_SCALE = 3  # columns with the shape of a polynomial up to this degree


def is_smooth(node: Node) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function == "s"


@dataclass(frozen=True)
class Spline:
    """``s(of, toward=..., k=size)``. The size counts the constant and the null shape. 0 leaves it to the data."""

    of: Node
    toward: str = "linear"
    size: int = 0

    @classmethod
    def read(cls, call: Call) -> Self:
        options = {key: value.value if isinstance(value, Constant) else None for key, value in call.keywords}
        if call.arguments[1:] or not call.arguments or len(options.keys() & {"toward", "k"}) < len(call.keywords):
            raise InputError(f"Cannot use {unparse(call)}: write s(x) or s(x, toward='zero', k=10), with one variable.")
        toward, size = options.get("toward", "linear"), options.get("k", 0)
        if toward not in NULL_DEGREES:
            raise InputError(f"{unparse(call)}: toward must be 'zero', 'constant', 'linear' or 'quadratic', in quotes.")
        if "k" in options and size not in range(SMALLEST_SIZE, LARGEST_SIZE + 1):
            raise InputError(f"{unparse(call)}: k must be a whole number from {SMALLEST_SIZE} to {LARGEST_SIZE}.")
        return cls(call.arguments[0], str(toward), int(size or 0))

    @property
    def call(self) -> Call:
        return Call("s", (self.of,), (("toward", Constant(self.toward)), ("k", Constant(float(self.size)))))

    @property
    def name(self) -> str:
        return unparse(Call("s", (self.of,)))

    @property
    def null_degree(self) -> int:
        return NULL_DEGREES[self.toward]

    @property
    def degrees(self) -> range:
        """Each column crosses zero about as often as a polynomial of this degree."""
        return range(self.null_degree + 1, self.size)

    def prior_scales(self) -> Floats:
        """Each column's prior sd over the first's. They fall as under a penalty on the squared third derivative.

        A penalty's own eigenvalues would let a few outlying values of x take the scale from all other columns.
        """
        last_full = max(_FULL_SCALE, self.null_degree + 2)
        return np.minimum(((last_full + 0.5) / (np.array(self.degrees) + 0.5)) ** 3, 1)

    def learn(self, x: Floats) -> list[float]:
        """The range of x, the knots, and the B-spline coefficients of a Demmler-Reinsch basis.

        At these rows its columns have sd 1, and are orthogonal to the null shape and to each other.
        """
        from scipy.interpolate import BSpline

        unit, sites, k = (x - x.min()) / np.ptp(x), distinct_values(x), self.size
        # Quantiles, moved in by one value so that every B-spline has a value of its own even where k is their number.
        inner = np.interp(np.linspace(1, len(sites) - 2, k - 2)[1:-1], np.arange(len(sites)), sites)
        knots = np.concatenate([np.zeros(4), inner, np.ones(4)])
        splines = BSpline(knots, np.eye(k), 3)
        Q, R = np.linalg.qr(splines(unit))
        count = max(self.null_degree + 1, 2)  # a line has no roughness, so it comes first in any case
        rotation, signs = np.linalg.qr(Q.T @ np.vander(unit - unit.mean(), count, increasing=True), mode="complete")
        polynomials, curves = np.hsplit(np.linalg.solve(R, rotation), [count])
        # Two Gauss points a piece integrate the squared second derivative exactly.
        widths = np.diff(knots[3:-3])
        points = knots[3:-4, None] + widths[:, None] * (0.5 + np.array([-1, 1]) / 12**0.5)
        roughness = np.sqrt(widths).repeat(2)[:, None] * splines(points.ravel(), nu=2) @ curves
        curves = curves @ np.linalg.svd(roughness, full_matrices=False)[2][::-1].T
        columns = np.hstack([polynomials * np.sign(signs.diagonal()), np.where(curves[-1] < 0, -curves, curves)])
        coefficients = columns[:, self.null_degree + 1 :] * np.sqrt(len(x) - 1)
        return [float(x.min()), float(x.max()), *knots.tolist(), *coefficients.ravel().tolist()]

    def columns(self, x: Floats, learned: list[float]) -> Floats:
        """Beyond the range that was learned, each goes on as a straight line."""
        from scipy.interpolate import BSpline

        (low, high), knots, coefficients = np.split(np.array(learned), [2, self.size + 6])
        splines, unit = BSpline(knots, coefficients.reshape(self.size, -1), 3), (x - low) / (high - low)
        inside = unit.clip(0, 1)
        return splines(inside) + (unit - inside)[:, None] * splines(inside, nu=1)


def distinct_values(x: Floats) -> Floats:
    """As shares of the range. Those that differ only by rounding count once."""
    return np.unique(((x - x.min()) / (np.ptp(x) or 1)).round(10))
