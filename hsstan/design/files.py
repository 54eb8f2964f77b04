"""Read a table from a file, as people and spreadsheets save them."""

import csv
import functools
import gzip
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import pandas as pd

from hsstan.design import layout
from hsstan.design.notation import is_ambiguous, is_number, marks_shown, mostly_numbers, texts_in, with_plain_numbers
from hsstan.errors import DataWarning, InputError, quoted, warn
from hsstan.labels import label_of
from hsstan.machine import require_memory

_TEXT, _PARQUET, _EXCEL = (".csv", ".tsv", ".txt"), (".parquet", ".pq"), (".xlsx", ".xlsm", ".xls", ".ods")
# pandas would add "None", which is a common name for a level.
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
_SAMPLE_CELLS = 20_000
_BYTES_TO_READ = 8  # of memory, for each byte of text
_TWO_ANSWERS = re.compile(r"[1-9]\d?,[1-9]\d?")
_NO_BREAK_SPACE = re.compile("[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]")


class _Grid(NamedTuple):
    """A file's cells, with its blank rows left out."""

    rows: list[list[str]]  # the first few
    body: Callable[[int, str], pd.DataFrame]  # all of them from some row on, given a decimal mark
    separator: str | None = None  # a workbook has none, and its numbers show no decimal mark


def read_file(
    path: Path, *, sheet: str | None = None, decimal: str | None = None, codes: Collection[str] = ()
) -> pd.DataFrame:
    """``sheet`` and the ``decimal`` mark are for a file that leaves them in doubt. ``codes`` keep leading zeros."""
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path, or pass a table.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (*_TEXT, *_PARQUET, *_EXCEL):
        raise InputError(f"Cannot tell the format of {path.name!r}. Name it {quoted(_TEXT + _PARQUET + _EXCEL, 9)}.")
    try:
        if sheet is not None and suffix not in _EXCEL:
            raise ValueError("it is not a workbook, so leave out --sheet")
        if not path.stat().st_size:
            raise ValueError("it is empty")
        if suffix in _PARQUET:
            return pd.read_parquet(path)
        table, skipped = _table(_read_text(path, codes) if suffix in _TEXT else _read_excel(path, sheet), decimal)
    except Exception as error:  # each reader has errors of its own
        raise InputError(f"Could not read {str(path)!r}: {str(error).strip().rstrip('.')}.") from error
    warn([f"{path.name!r} has {rows}, left out as not data." for rows in skipped], DataWarning)
    return table


def _read_text(path: Path, codes: Collection[str]) -> _Grid:
    raw = _text_bytes(path)
    readings = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    # It ranks readings as prose, which a table is not. Bytes are hardly ever valid UTF-8 by chance.
    text = max(readings, key=lambda reading: reading.encoding == "utf_8", default=None)
    if text is None:
        raise ValueError("it is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8")
    content = _NO_BREAK_SPACE.sub(" ", io.StringIO(str(text), newline=None).read() + "\n")
    stated = re.match(r'"?sep=(.)"?[,;\t]*\n', content)  # Excel's way of naming the separator
    content = content[stated.end() :] if stated else content
    lines = io.StringIO(re.sub(r"^[,; \t]*\n", "", content, flags=re.MULTILINE))

    def leading(count: int, separator: str) -> list[list[str]]:
        lines.seek(0)
        return list(itertools.islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), count))

    # Decimal commas can split every row evenly too, but not the header with them.
    separator = max(stated[1] if stated else "\t;,", key=lambda own: _agreement(leading(layout.SAMPLE_ROWS, own)))
    rows = leading(layout.SAMPLE_ROWS, separator)

    def body(start: int, decimal: str) -> pd.DataFrame:
        header = rows[layout.header_row(rows)]
        leading(start, separator)
        return pd.read_csv(
            lines,
            sep=separator,
            decimal=decimal,
            dtype={position: str for position, name in enumerate(header) if label_of(name) in codes},
            header=None,
            names=range(max(map(len, rows))),
            skipinitialspace=True,
            low_memory=False,
            keep_default_na=False,
            na_values=_MISSING,
        )

    return _Grid(rows, body, separator)


def _text_bytes(path: Path) -> bytes:
    """A gzip file does not tell its true size, so that is checked as it unpacks."""
    remedy = "Save it as Parquet, or pass a table of the columns that you need."
    require_memory(_BYTES_TO_READ * path.stat().st_size, "Reading it", remedy)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    unpacked = io.BytesIO()
    with gzip.open(path) as file:
        while unpacked.write(file.read(2**24)):
            require_memory(_BYTES_TO_READ * unpacked.tell(), "Reading even its start", remedy)
    return unpacked.getvalue()


def _agreement(rows: list[list[str]]) -> int:
    """How many rows share the commonest width, if they are split at all."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _read_excel(path: Path, sheet: str | None) -> _Grid:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, engine="calamine", na_filter=False)
    grids = {name: _sheet_grid(cells) for name, cells in sheets.items() if cells.size}
    if not grids:
        raise ValueError("it is empty")
    if sheet is not None:
        if sheet not in grids:
            raise ValueError(f"it has no sheet {sheet!r} with data. Choose from {quoted(grids)}")
        return grids[sheet]
    tables = [name for name, grid in grids.items() if _has_rows_of_numbers(grid.rows)] or list(grids)
    if len(tables) > 1:
        raise ValueError(
            f"it has {len(tables)} sheets with data ({quoted(tables)}). "
            "Choose one with --sheet, or in Python with pandas.read_excel(path, sheet_name=...)"
        )
    return grids[tables[0]]


def _sheet_grid(cells: pd.DataFrame) -> _Grid:
    cells = cells.map(lambda cell: _NO_BREAK_SPACE.sub(" ", cell).strip() if isinstance(cell, str) else cell)
    cells = cells[(cells != "").any(axis=1)]
    rows = [[label_of(cell) for cell in row] for row in cells[: layout.SAMPLE_ROWS].to_numpy()]
    return _Grid(rows, lambda start, _: cells.mask(cells.isin(_MISSING)).iloc[start:].infer_objects())


def _has_rows_of_numbers(rows: list[list[str]]) -> bool:
    """A sheet of notes has none."""
    return sum(sum(map(bool, row)) > 1 and any(map(is_number, row)) for row in rows) > 1


def _table(grid: _Grid, decimal: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Also describes the rows below the header that were left out."""
    rows, skipped = grid.rows, []
    header = layout.header_row(rows)
    start = header + 1
    if len(rows) > start and layout.is_units(rows[start], rows[start + 1 :], _MISSING):
        skipped.append(f"a row of units below its header ({quoted(filter(None, rows[start]), 4)})")
        start += 1
    body, decimal = (grid.body(start, decimal), decimal) if decimal else _with_own_decimal_mark(grid, start)
    if notes := layout.count_notes(body):
        skipped.append(
            f"notes at its foot ({quoted((row.dropna().iloc[0] for _, row in body[-notes:].iterrows()), 2)})"
        )
        body = body[:-notes]
    body = _with_numbers(body, decimal)
    while layout.ends_in_totals(body):
        skipped.append(f"totals or means at its foot ({quoted(map(label_of, body.iloc[-1].dropna()), 4)})")
        body = _with_numbers(body[:-1], None)  # the name of the totals may have kept a column as text
    return _named(body, rows[header]), skipped


def _with_own_decimal_mark(grid: _Grid, start: int) -> tuple[pd.DataFrame, str | None]:
    """The body, and the one mark that the file shows. If it shows both or neither, commas stay text."""
    columns = itertools.zip_longest(*grid.rows[start:], fillvalue="") if grid.separator else ()
    sample = list(itertools.islice(_evidence(columns, grid.separator), _SAMPLE_CELLS))
    shown, read = marks_shown(sample), functools.cache(functools.partial(grid.body, start))
    if grid.separator == "," and any("." in cell and is_ambiguous(cell) for cell in sample):
        shown.add(".")  # no other cell may turn such a file's 1.125 into a thousand

    def body() -> pd.DataFrame:
        return read("," if shown == {","} else ".")

    # Numbers with the other mark come back as text, however far down they are. So each reading may show one more.
    for _ in range(2):
        shown |= marks_shown(_evidence((texts_in(column) for _, column in _text_columns(body())), grid.separator))
    doubtful = [cell for cell in sample if "." in cell and is_ambiguous(cell)] if not shown else []
    if doubtful and grid.separator == ";":  # which is the separator wherever points divide thousands
        raise ValueError(
            f"the point in {doubtful[0]!r} could mark decimals or thousands, and no other cell shows which. "
            "Name the decimal mark with --decimal '.' or --decimal ',', or in Python use pandas.read_csv"
        )
    return body(), next(iter(shown)) if len(shown) == 1 else None


def _evidence(columns: Iterable[Sequence[str]], separator: str | None) -> Iterator[str]:
    """The cells of columns of numbers. Between commas, a quoted 1,2 may well be a list of answers."""
    for column in columns:
        if mostly_numbers(cells := [cell for cell in dict.fromkeys(column) if cell.strip() not in _MISSING]):
            yield from (cell for cell in cells if not (separator == "," and _TWO_ANSWERS.fullmatch(cell)))


def _text_columns(body: pd.DataFrame) -> Iterator[tuple[int, pd.Series]]:
    return ((position, body.iloc[:, position]) for position, dtype in enumerate(body.dtypes) if dtype.kind == "O")


def _with_numbers(body: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    rewritten = {position: with_plain_numbers(column, decimal) for position, column in _text_columns(body)}
    parts = [body.drop(columns=body.columns[list(rewritten)]), *rewritten.values()]
    return pd.concat(parts, axis=1)[body.columns].infer_objects() if rewritten else body


def _named(body: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Name the columns, repeats included. Leading columns with no name are the index that R or pandas wrote."""
    body = body.reset_index(drop=True)
    names = [label_of(name) for name in header] + [""] * (body.shape[1] - len(header))
    unnamed = [position for position, name in enumerate(names) if not name and body.iloc[:, position].notna().any()]
    named = [position for position, name in enumerate(names) if name]
    if index := [position for position in unnamed if position < named[0]]:
        body = body.set_index([body.iloc[:, position].to_numpy() for position in index])
        unnamed = unnamed[len(index) :]
    if unnamed:
        raise ValueError(
            f"column {unnamed[0] + 1} has values but no name. Name it in the header, "
            "or quote any value that has the separator in it"
        )
    return body.iloc[:, named].set_axis([names[position] for position in named], axis=1)
