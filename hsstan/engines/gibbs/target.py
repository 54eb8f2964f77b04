"""The posterior and a chain's state, as the plain arrays and numbers that kernels take."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hsstan.arrays import Bools, Floats, Ints
from hsstan.priors.tables import Table

GAUSSIAN, STUDENT_T, QUANTILE, LOGIT, PROBIT, HINGE = range(6)  # those before LOGIT have a sigma
FAMILY_CODES = {
    "gaussian": GAUSSIAN,
    "student_t": STUDENT_T,
    "quantile": QUANTILE,
    "bernoulli": LOGIT,
    "binomial": LOGIT,
    "bernoulli_probit": PROBIT,
    "hinge": HINGE,
}
TAU, SLAB, SIGMA, NU = range(4)  # positions in Chain.log_scales. The last is log(nu - 1).
SCALES = 4
NO_SLAB = 1000.0  # a log slab whose precision is exactly 0


class Columns(NamedTuple):
    """Column j is ``values[starts[j] : starts[j + 1]]`` at its ``rows``, less ``centre[j]`` in every row.

    Dense columns list no rows. The last column is the intercept's, and has only a centre.
    """

    values: Floats
    rows: NDArray[np.uint32]
    starts: Ints
    centre: Floats


class Target(NamedTuple):
    X: Columns
    squares: Floats  # of each column
    shrunk: Bools
    y: Floats  # under LOGIT, the share of successes
    counts: Floats  # the weights, times any totals
    offset: Floats  # includes the centre of the intercept's prior
    family: int
    quantile: float
    observations: float
    local_law: Table  # either law is empty where that scale is fixed
    global_law: Table
    log_global_scale: float
    slab_scale: float
    slab_df: float  # 0 for no slab
    intercept_scale: float
    free_scale: float
    sigma_scale: float


class Chain(NamedTuple):
    """Kernels update these arrays in place."""

    beta: Floats  # for every column
    log_local: Floats
    local: Floats  # its exponential, which may underflow. For a column that is not shrunk, its prior sd.
    log_scales: Floats
    eta: Floats  # X beta, with no offset


class Tuning(NamedTuple):
    """Learned in the warm-up. None of it changes the posterior."""

    information: Floats  # the data's typical precision for each coefficient
    cut: float  # a coefficient is active when its prior variance times that passes this
    crowd: float  # a local scale that only a few columns pass by chance; it raises the cut when tau is large
    typical_information: float
    rates: Floats  # how often each inactive or free column joins the working set
    turns: int  # of everything but the single-site updates, in one sweep
    effort: float  # the share of the jumps that are tried
    moves: Floats  # a row for each move of the shared scales: its direction in log_scales, and its knee
    steps: Floats  # one for each move. The sign is its heading, which turns at each rejection (Gustafson 1998).
