"""What tasks share. Each kind turns the cavities of the shrunk coefficients into their tilted moments."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.engines.multitask.latent import Latent, combine, factors
from hsstan.engines.multitask.sequential import sweep
from hsstan.engines.multitask.tilted import Grid, tilt_each


class Tilted(NamedTuple):
    moments: Floats  # by task and feature: the mean and the variance
    log_mass: float
    by_tau: Floats  # each local scale's part in the slope of the evidence by log tau
    by_P: Floats


@dataclass
class Correlation:
    """With no columns in P, every local scale is independent."""

    P: Floats
    sites: Floats  # by task, u or v, and feature
    ties_tasks: ClassVar[bool] = False
    kernel: ClassVar[object] = staticmethod(sweep)

    @classmethod
    def of(cls, tasks: int, P: Floats) -> Self:
        return cls(P, np.zeros((tasks, 2, len(P))))

    def tilt(self, tasks: Ints, cavities: Floats, tau: float, damping: Floats) -> Tilted:
        sites, moments, found, rank = self.sites[tasks], np.empty_like(cavities), np.empty_like(cavities), len(self.P.T)
        latent = self._made_proper(sites.reshape(-1, len(self.P)))
        covariance = latent.covariance.reshape(len(tasks), 2, rank, rank)
        sweep(Grid.of(1), *factors(self.P), tau, cavities, covariance, sites, moments, found, damping)
        self.sites[tasks] = sites
        return Tilted(moments, found[..., 0].sum() + latent.log_mass.sum(), 1 - found[..., 1], latent.gradient)

    def _made_proper(self, sites: Floats) -> Latent:
        """A step in P can leave negative sites too strong. They are weakened in place."""
        for factor in (0.9, 0.8, 0.5, 0.5, 0):
            latent = combine(self.P, sites)
            if not (improper := ~np.isfinite(latent.log_mass)).any():
                return latent
            sites[improper] = np.maximum(sites[improper], factor * sites[improper])
        return combine(self.P, sites)


@dataclass
class Scales:
    """One local scale for each feature. ``earlier`` has the cavities of any tasks that were fitted before."""

    earlier: Floats
    ties_tasks: ClassVar[bool] = True
    kernel: ClassVar[object] = staticmethod(tilt_each)

    def tilt(self, tasks: Ints, cavities: Floats, tau: float, damping: Floats) -> Tilted:
        moments, found = _tilt_features(np.concatenate([cavities, self.earlier]), tau)
        known = _tilt_features(self.earlier, tau)[1][:, 0].sum() if len(self.earlier) else 0
        return Tilted(moments[: len(tasks)], found[:, 0].sum() - known, 1 - found[:, 1], np.empty(0))


def _tilt_features(cavities: Floats, tau: float) -> tuple[Floats, Floats]:
    by_feature = np.ascontiguousarray(cavities.swapaxes(0, 1))
    moments, found = np.empty_like(by_feature), np.empty((len(by_feature), 2))
    tilt_each(Grid.of(len(cavities)), by_feature, np.full(len(found), tau**2), moments, found)
    return moments.swapaxes(0, 1), found
