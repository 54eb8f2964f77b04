"""Read a table from a file, as people and spreadsheets save them."""

import csv
import gzip
import io
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer
import pandas as pd

from hsstan.errors import InputError, quoted
from hsstan.labels import label_of

_TEXT, _PARQUET, _EXCEL = (".csv", ".tsv", ".txt"), (".parquet", ".pq"), (".xlsx", ".xlsm", ".xls", ".ods")
# pandas would add "None", which is a common name for a level.
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
_SAMPLE_ROWS = 200


def read_file(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path, or pass a table.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (*_TEXT, *_PARQUET, *_EXCEL):
        raise InputError(f"Cannot tell the format of {path.name!r}. Name it {quoted(_TEXT + _PARQUET + _EXCEL, 9)}.")
    try:
        return (
            pd.read_parquet(path) if suffix in _PARQUET else _read_text(path) if suffix in _TEXT else _read_excel(path)
        )
    except Exception as error:  # each reader has errors of its own
        raise InputError(f"Could not read {str(path)!r}: {str(error).strip().rstrip('.')}.") from error


def _read_text(path: Path) -> pd.DataFrame:
    raw = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    text = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise ValueError("it is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8")
    content = re.sub(r"^[,; \t]*\n", "", io.StringIO(str(text), newline=None).read() + "\n", flags=re.MULTILINE)
    lines = io.StringIO(content)

    def sample(separator: str) -> list[list[str]]:
        lines.seek(0)
        return list(itertools.islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), _SAMPLE_ROWS))

    # Decimal commas can split every row evenly too, but not the header with them.
    separator = max("\t;,", key=lambda separator: _agreement(sample(separator)))
    rows = sample(separator)
    header = _header_row(rows)
    decimal = "," if separator != "," and _has_decimal_commas(content) else "."
    lines.seek(0)
    list(itertools.islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), header + 1))
    body = pd.read_csv(
        lines,
        sep=separator,
        decimal=decimal,
        header=None,
        names=range(max(map(len, rows))),
        skipinitialspace=True,
        low_memory=False,
        keep_default_na=False,
        na_values=_MISSING,
    )
    return _named(body, rows[header])


def _read_excel(path: Path) -> pd.DataFrame:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, engine="calamine", na_filter=False)
    filled = {name: cells for name, cells in sheets.items() if cells.size}
    if len(filled) != 1:
        raise ValueError(
            f"it has {len(filled)} sheets with data ({quoted(filled)}). Pass pandas.read_excel(path, sheet_name=...)"
        )
    (cells,) = filled.values()
    cells = cells[(cells != "").any(axis=1)]
    rows = [[label_of(cell) for cell in row] for row in cells[:_SAMPLE_ROWS].to_numpy()]
    header = _header_row(rows)
    body = cells.iloc[header + 1 :]
    return _named(body.mask(body.isin(_MISSING)).infer_objects(), rows[header])


def _filled(row: Sequence[str]) -> int:
    """The number of cells with text. Blanks before two or more such count too: they head an index."""
    filled = [position for position, cell in enumerate(row) if cell.strip()]
    return len(filled) + (filled[0] if len(filled) > 1 else 0)


def _agreement(rows: list[list[str]]) -> int:
    """How many rows share the commonest width, if they are split at all."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _header_row(rows: list[list[str]]) -> int:
    """The first row that is about as full as the fullest, unless a fuller row of words follows: then it is a title."""
    fullest = max(map(_filled, rows), default=0)
    if not fullest:
        raise ValueError("it is empty")
    needed = max(min(2, fullest), min(0.75 * fullest, fullest - 1))
    header, *below = (index for index, row in enumerate(rows) if _filled(row) >= needed)
    for index in below:
        has_number = any(re.fullmatch(r"[-+\d.,eE\s]*\d\s*", cell) for cell in rows[index])
        if has_number or _filled(rows[index]) <= _filled(rows[header]):
            break
        header = index
    return header


def _has_decimal_commas(content: str) -> bool:
    """Cells that are all like 1,234 could be thousands. They stay text, and are refused by name if used."""

    def has_cell(pattern: str) -> bool:
        return bool(re.search(rf'(?:^|[;\t])[ "]*[-+]?{pattern}[ "]*(?:$|[;\t])', content, re.MULTILINE))

    return has_cell(r"(?![1-9]\d{0,2},\d{3}(?![\deE]))\d*,\d+(?:[eE][-+]?\d+)?") and not has_cell(r"\d*\.\d+")


def _named(body: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Name the columns, repeats included. Leading columns with no name are the index that R or pandas wrote."""
    body = body.reset_index(drop=True)
    names = [name.strip() for name in header] + [""] * (body.shape[1] - len(header))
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
