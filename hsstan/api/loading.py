"""``load``: open any saved result."""

import os
from pathlib import Path

from hsstan.api.fit import Fit
from hsstan.api.series import DynamicFit, TrendFit
from hsstan.results import series_storage, storage
from hsstan.results.files import Stored, read_file


def load(path: str | os.PathLike[str]) -> Fit | TrendFit | DynamicFit:
    """Open a saved ``Fit``, ``TrendFit`` or ``DynamicFit``. This needs no CmdStan, and runs no code from the file."""
    return read_file(Path(path).expanduser(), _result)


def _result(stored: Stored) -> Fit | TrendFit | DynamicFit:
    if stored.kind == "regression":
        return Fit(storage.from_file(stored))
    record = series_storage.from_file(stored)
    return DynamicFit(record) if record.model.formula else TrendFit(record)
