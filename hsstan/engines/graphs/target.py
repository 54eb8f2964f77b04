"""The posterior and a chain's state, as the plain arrays and numbers that kernels take.

The rows of ``Y - X B'`` are normal with the precision ``Omega``. A graph is the case with no X.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hsstan.arrays import Floats, Ints
from hsstan.priors.tables import Table

SKIPPED, SHRUNK, FREE = range(3)
KNEES = (1e-7, 0.03, 0.1, 0.2, 0.4)  # of the moves of tau, in standard errors


class Shrinkage(NamedTuple):
    """The prior of a matrix's entries."""

    kinds: NDArray[np.int8]
    symmetric: bool
    local_law: Table  # either law is empty where that scale is fixed
    global_law: Table
    log_global_scale: float
    slab_scale: float
    slab_df: float  # 0 for no slab
    free_scale: float


class Pairs(NamedTuple):
    """Columns so alike that one can stand in for the other, and how often to try that."""

    columns: Ints
    rates: Floats


class Target(NamedTuple):
    """Each ``Omega_ii`` has an exponential prior. Its rate is ``Chain.rates``, of which 0 makes it flat."""

    rows: float
    YY: Floats
    YX: Floats
    XX: Floats
    edges: Shrinkage
    effects: Shrinkage
    tied: bool  # the rate is 1 / (2 tau), as in the graphical lasso
    noise_scale: float  # if not 0, the rates are random, so that each Omega_ii^-1/2 is half-t(2) with this scale
    y_pairs: Pairs
    x_pairs: Pairs
    nearest: Ints  # for each column of Y, those most like it
    n_rivals: Ints  # how many of them are very like it


class Entries(NamedTuple):
    """Kernels update these arrays in place."""

    values: Floats
    log_local: Floats
    local: Floats  # its exponential, which may underflow
    log_scales: Floats  # tau and the slab


class Chain(NamedTuple):
    edges: Entries  # Omega
    effects: Entries  # B, with a row for each response
    rates: Floats


class Tuning(NamedTuple):
    """Of one matrix, learned in the warm-up. None of it changes the posterior."""

    information: Floats  # the data's typical precision for each entry
    cut: float  # an entry is integrated out of the others' updates when its prior variance passes this many errors'
    steps: Floats  # for each knee, and then the slab. The sign is its heading, which turns at each rejection.
    drifts: Floats  # for each knee: how Omega's diagonal follows a step
