"""``load``: open any saved result, or a finished run."""

import importlib
import os
from pathlib import Path
from typing import Any

from hsstan.api.fit import Fit
from hsstan.api.graph import Graph, MultiFit
from hsstan.api.means_fit import CountsFit, MeansFit
from hsstan.api.multitask_fit import MultitaskFit
from hsstan.api.search_result import ModelSearch
from hsstan.api.series import DynamicFit, TrendFit
from hsstan.errors import InputError, listing
from hsstan.progress import Progress
from hsstan.results.files import Stored, read_file
from hsstan.results.graph import GraphRecord
from hsstan.results.kinds import KINDS, AnyRecord
from hsstan.results.means import MeansRecord
from hsstan.results.multitask import MultitaskRecord
from hsstan.results.record import Record
from hsstan.results.responses import ResponsesRecord
from hsstan.results.search import SearchRecord

Result = Fit | TrendFit | DynamicFit | Graph | MultiFit | MeansFit | CountsFit | MultitaskFit | ModelSearch


def load(path: str | os.PathLike[str]) -> Result | Any:
    """Open a saved result, a network or a finished ``run_dir``. This needs no CmdStan, and runs no code from it."""
    path = Path(path).expanduser()
    return as_result(_from_folder(path)) if path.is_dir() else read_file(path, _from_file)


def as_result(record: AnyRecord) -> Result:
    match record:
        case Record():
            return Fit(record)
        case GraphRecord():
            return Graph(record)
        case ResponsesRecord():
            return MultiFit(record)
        case MultitaskRecord():
            return MultitaskFit(record)
        case SearchRecord():
            return ModelSearch(record)
        case MeansRecord():
            return MeansFit(record) if record.model.kind == "means" else CountsFit(record)
    return DynamicFit(record) if record.model.formula else TrendFit(record)


def _from_file(stored: Stored) -> Result | Any:
    if stored.kind.endswith("network"):  # these need an extra, and are built on this layer
        return importlib.import_module("hsstan.deep").from_stored(stored)
    return as_result(KINDS[stored.kind][1].from_file(stored))


def _from_folder(path: Path) -> AnyRecord:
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
