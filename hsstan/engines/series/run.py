"""Sample a time series' posterior with either engine."""

import math
from collections.abc import Sequence
from typing import Any

from hsstan.engines.cmdstan.nuts import Nuts
from hsstan.engines.plan import ROUND, Plan
from hsstan.engines.problem import Report
from hsstan.engines.regression import Sampled
from hsstan.engines.rounds import sample
from hsstan.engines.sampler import Sampler
from hsstan.engines.series.gibbs import Gibbs
from hsstan.engines.series.problem import Series
from hsstan.engines.series.program import Kalman
from hsstan.engines.venue import Venue

_OUTPUT_CELLS = 2**23  # of the states and variances that one run of CmdStan leads to


def sample_series(
    series: Series, method: str, report: Report, labels: Sequence[str], plan: Plan, venue: Venue
) -> Sampled:
    """``labels`` names each moving effect at each time, for diagnostics."""
    program, batch = Kalman(series), min(math.ceil(_OUTPUT_CELLS / series.cells), ROUND)
    sampler: Sampler[Any] = Nuts(program, report, math.inf, batch) if method == "nuts" else Gibbs(series, report)
    run = sample([lambda: sampler], labels, plan, venue)[0]
    return Sampled(run, "nuts" if method == "nuts" else "gibbs", program.code())
