"""Sample a time series' posterior with either engine."""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hsstan.engines.cmdstan.executable import Executable
from hsstan.engines.cmdstan.nuts import Nuts
from hsstan.engines.problem import Report
from hsstan.engines.processes import Processes, unwind_on_sigterm
from hsstan.engines.regression import Sampled
from hsstan.engines.rounds import ROUND, Plan, sample
from hsstan.engines.series.gibbs import Gibbs
from hsstan.engines.series.problem import Series
from hsstan.engines.series.program import Kalman
from hsstan.progress import Progress

_OUTPUT_CELLS = 2**23  # of the states and variances that one run of CmdStan leads to


def sample_series(
    series: Series,
    method: str,
    report: Report,
    labels: Sequence[str],
    plan: Plan,
    progress: Progress,
    processes: Processes,
) -> Sampled:
    """``labels`` names each moving effect at each time, for diagnostics."""
    program = Kalman(series)
    if method != "nuts":
        run = sample([lambda: Gibbs(series, report, progress)], labels, plan, processes, progress)[0]
        return Sampled(run, "gibbs", program.code())
    with unwind_on_sigterm(), tempfile.TemporaryDirectory(prefix="hsstan-") as folder:
        nuts = Nuts(Executable(program, Path(folder), processes, progress), report, math.inf)
        nuts.batch = min(math.ceil(_OUTPUT_CELLS / series.cells), ROUND)
        return Sampled(sample([lambda: nuts], labels, plan, processes, progress)[0], method, program.code())
