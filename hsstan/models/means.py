"""Normal means, from a user's data to a record."""

import math
from typing import Any

import numpy as np

from hsstan.arrays import Floats
from hsstan.design.values import read_scales, read_values
from hsstan.errors import InputError, check_between
from hsstan.machine import one_blas_thread
from hsstan.models.options import checked_seed
from hsstan.priors import FunctionalHorseshoe, Horseshoe, Prior
from hsstan.priors.laws import GammaPower, Law
from hsstan.quadrature.posterior import Rows
from hsstan.quadrature.shared import Grid, Span, explore, maximise
from hsstan.results.means import MeansModel, MeansRecord

_LARGEST_Z, _SCALES = 1e12, (1e-12, 1e12)
_BEYOND = 30.0  # how far in logs a posterior may lie outside the span of the prior and the data


def fit_means(y: Any, sd: Any, prior: Prior | None, tau: float | str | None, seed: int | None) -> MeansRecord:
    found = read_values(y)
    values, sds, n = found.values, read_scales(sd, "sd", found), len(found.values)
    far = np.abs(values) / _LARGEST_Z > sds
    found.refuse(far, values, f"y must be within {_LARGEST_Z:g} sds of zero", "Check the units of y and of sd.")
    prior = _checked_prior(prior).for_data(max(n, 2), max(n, 2))
    # A regression's default global scale rests on its number of rows, which has no meaning here.
    is_set = any(getattr(prior, name, None) is not None for name in ("global_scale", "expected_nonzero"))
    global_scale = prior.resolve_global_scale(1, n) if is_set else 1.0
    check_between("global_scale", global_scale, *_SCALES)
    if prior.slab:
        check_between("slab_scale", prior.slab.scale, *_SCALES)
    tau = 1.0 if tau is None and prior.global_law is None else _checked_tau(tau)
    treatment = "full Bayes" if tau is None else "empirical Bayes" if tau == "empirical" else "fixed"
    model = MeansModel(prior=prior, global_scale=global_scale, treatment=treatment, seed=checked_seed(seed))
    with one_blas_thread():
        return MeansRecord(model, values, sds, found.index, _shared_grid(model, model.rows(values, sds), tau))


def _checked_prior(prior: Any) -> Prior:
    if isinstance(prior, FunctionalHorseshoe):
        raise InputError("FunctionalHorseshoe() is for s() terms. Give a prior such as hsstan.Horseshoe().")
    if not isinstance(prior, Prior | None):
        raise InputError(f"prior={prior!r}: give a prior such as hsstan.Horseshoe(), with its ().")
    return prior or Horseshoe()


def _checked_tau(tau: Any) -> float | str | None:
    if isinstance(tau, str) and tau != "empirical":
        raise InputError(f"tau={tau!r}: give a number, 'empirical', or None for full Bayes.")
    if not isinstance(tau, str | None):
        check_between("tau", tau, *_SCALES)
    return tau


def _shared_grid(model: MeansModel, rows: Rows, tau: float | str | None) -> Grid:
    prior, log_likelihood, slab = model.prior, rows.log_likelihood(), model.prior.slab
    if not isinstance(tau, str | None):
        return Grid.of(log_likelihood, [np.log([float(tau)]), np.log([slab.scale if slab else 1.0])])
    laws: list[Law | None] = [None if tau else prior.global_law, None]
    log_unit, log_n = math.log(model.global_scale), math.log(len(rows.x))
    log_size = float((np.log1p(np.abs(rows.x)) + rows.s).max())
    spans = [Span(min(log_unit, -log_n) - 4, max(log_unit, log_size) + 4, _BEYOND, (65, 513)), Span.at(1)]
    if slab:
        laws[1] = GammaPower(slab.df / 2, -0.5, slab.scale * math.sqrt(slab.df / 2))
        spans[1] = Span(math.log(slab.scale) - 2, max(math.log(slab.scale), log_size) + 5, _BEYOND)

    def log_density(points: Floats) -> Floats:
        logs = (points - [log_unit, 0]).T
        return log_likelihood(points) + sum(law.log_density(own) for law, own in zip(laws, logs, strict=True) if law)

    if tau is None:
        return explore(log_density, spans)
    # Below 1 / n the estimate would collapse to zero. A horseshoe's tau is like the share of signals, so it ends at 1.
    spans[0] = Span(-log_n, 0 if hasattr(prior, "expected_nonzero") else log_size + log_n + 4, points=(33, 33))
    return maximise(log_density, spans, second=False)
