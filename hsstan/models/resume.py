"""Go on with a run from its folder alone, as a cluster job must."""

from typing import Any

from hsstan.engines.plan import Plan
from hsstan.engines.venue import Share, Venue
from hsstan.models.graph import GraphJob
from hsstan.models.jobs import run_job
from hsstan.models.regression import RegressionJob
from hsstan.models.responses import ResponsesJob
from hsstan.models.run_folder import Job, RunFolder
from hsstan.models.series import SeriesJob
from hsstan.progress import Progress

_JOBS: tuple[type[Job[Any]], ...] = (RegressionJob, SeriesJob, GraphJob, ResponsesJob)


def resume(folder: RunFolder, plan: Plan, share: Share, progress: Progress) -> Any:
    """The record. Raises ``Unfinished`` if other chains are behind."""
    job = folder.job(*_JOBS)
    return run_job(job, plan, Venue(progress, None, folder.journal, share))
