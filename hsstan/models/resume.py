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

JOBS: dict[str, type[Job[Any]]] = {job.kind: job for job in (RegressionJob, SeriesJob, GraphJob, ResponsesJob)}


def resume(folder: RunFolder, plan: Plan, share: Share, progress: Progress) -> Any:
    """The record. Raises ``Unfinished`` if other chains are behind."""
    job = folder.job(JOBS[folder.specification["kind"]])
    return run_job(job, plan, Venue(progress, None, folder.journal, share))
