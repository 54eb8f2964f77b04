"""Each kind of record, with the module that stores it."""

from types import ModuleType

from hsstan.results import graph_storage, means_storage, multitask_storage, search_storage, series_storage, storage
from hsstan.results.graph import GraphRecord
from hsstan.results.means import MeansRecord
from hsstan.results.multitask import MultitaskRecord
from hsstan.results.record import Record
from hsstan.results.responses import ResponsesRecord
from hsstan.results.search import SearchRecord
from hsstan.results.series import SeriesRecord

AnyRecord = Record | SeriesRecord | GraphRecord | ResponsesRecord | MeansRecord | MultitaskRecord | SearchRecord

# By the name that a file gives. Each module has write and from_file, and draw_groups where the record has draws.
KINDS: dict[str, tuple[type[AnyRecord], ModuleType]] = {
    "regression": (Record, storage),
    "series": (SeriesRecord, series_storage),
    "graph": (GraphRecord, graph_storage),
    "responses": (ResponsesRecord, graph_storage),
    "means": (MeansRecord, means_storage),
    "counts": (MeansRecord, means_storage),
    "multitask": (MultitaskRecord, multitask_storage),
    "search": (SearchRecord, search_storage),
}


def storage_of(record: object) -> ModuleType:
    return dict(KINDS.values())[type(record)]  # type: ignore[index]
