"""``trend_filter``: a trend that is smooth where it can be, and jumps or bends where it must."""

from typing import Any

from hsstan.api.series import TrendFit
from hsstan.engines.remote import Executor
from hsstan.models.options import Options, RunDir
from hsstan.models.series import fit_trend
from hsstan.priors.dynamic import SeriesPrior


def trend_filter(
    y: Any,
    order: int = 2,
    prior: SeriesPrior | None = None,
    *,
    time: Any = None,
    volatility: bool = False,
    method: str = "auto",
    chains: int = 4,
    draws: int | None = None,
    min_ess: float = 400,
    seed: int | None = None,
    cores: int | None = None,
    progress: bool = True,
    run_dir: RunDir = None,
    executor: Executor | None = None,
) -> TrendFit:
    """Fit a trend whose differences are shrunk, sampling until it has converged.

    Parameters
    ----------
    y
        A pandas Series, whose index gives the times; or any sequence of numbers. NaN is a gap.
    order
        Which differences are shrunk: 0 for spikes on a baseline of zero, 1 for steps, 2 for lines and curves.
    prior
        ``DynamicHorseshoe()`` (the default), in which changes cluster, or ``Horseshoe()``, in which they do not.
    time
        A date or a number for each value, in place of the index. Times may be uneven, tied and in any order.
    volatility
        Let the size of the noise move too.
    method, chains, draws, min_ess, seed, cores, progress, run_dir, executor
        As in :func:`hsstan.fit`.
    """
    options = Options.of(locals() | {"prior": None})
    return TrendFit(fit_trend(y, time, order, prior, volatility, options))
