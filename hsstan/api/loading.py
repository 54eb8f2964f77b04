"""``load``: open any saved result, or a finished run."""

import os
from pathlib import Path

from hsstan.api.fit import Fit
from hsstan.api.series import DynamicFit, TrendFit
from hsstan.errors import InputError, listing
from hsstan.progress import Progress
from hsstan.results import series_storage, storage
from hsstan.results.files import Stored, read_file
from hsstan.results.record import Record
from hsstan.results.series import SeriesRecord

Result = Fit | TrendFit | DynamicFit


def load(path: str | os.PathLike[str]) -> Result:
    """Open a saved result, or the ``run_dir`` of a finished run. This needs no CmdStan, and runs no code from it."""
    path = Path(path).expanduser()
    return as_result(_from_folder(path) if path.is_dir() else read_file(path, _from_file))


def as_result(record: Record | SeriesRecord) -> Result:
    if isinstance(record, Record):
        return Fit(record)
    return DynamicFit(record) if record.model.formula else TrendFit(record)


def _from_file(stored: Stored) -> Record | SeriesRecord:
    return storage.from_file(stored) if stored.kind == "regression" else series_storage.from_file(stored)


def _from_folder(path: Path) -> Record | SeriesRecord:
    from hsstan.engines.venue import Share, Unfinished
    from hsstan.models.resume import resume
    from hsstan.models.run_folder import RunFolder

    folder = RunFolder.at(path)
    try:
        return resume(folder, folder.plan(cores=1), Share(), Progress(enabled=False))
    except Unfinished as waiting:
        raise InputError(
            f"The run in {str(path)!r} is not finished: it waits for chain {listing(map(str, waiting.chains))}. "
            "If nothing is running it, repeat the call or the command that began it."
        ) from None
