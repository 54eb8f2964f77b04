"""Results, as text, CSV or JSON, on standard output or in a file."""

import csv
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hsstan.cli.messages import printable
from hsstan.errors import InputError, quoted
from hsstan.labels import label_of

if TYPE_CHECKING:
    import pandas as pd

FORMATS = {".txt": "text", ".csv": "csv", ".json": "json"}
_FORMULA = re.compile(r"[\t\r]|\s*[=@]|\s*[-+](?!\d+\.?\d*\Z)")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any long work, a file that cannot be written or that the command also reads or writes."""
    taken = [path for path in inputs if path]
    for path in filter(None, outputs):
        if any(_is_same(path, other) for other in taken):
            raise InputError(f"Writing {str(path)!r} would overwrite another file of this command. Give another name.")
        if _belongs_to_a_run(path.resolve()):
            raise InputError(f"{str(path)!r} is one of a run folder's own files. Give another name.")
        taken.append(path)
        try:
            if path.exists() and not path.is_file():
                raise InputError(f"{str(path)!r} is not an ordinary file. Give a file name.")
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise InputError(
                f"Cannot write {str(path)!r}: {error.strerror}. Give a file name in a writable folder that exists."
            ) from None


def _belongs_to_a_run(path: Path) -> bool:
    runs = (folder for folder in path.parents if (folder / "specification" / "model.json").exists())
    return any(path.relative_to(run).parts[0] in ("plan.json", "specification", "checkpoints", "slurm") for run in runs)


def _is_same(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()


def choose_format(format_: str | None, out: Path | None) -> str:
    if format_ or not out:
        return format_ or "text"
    if out.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot tell the format of {out.name!r}. Name it {quoted(FORMATS)}, or give --format.")
    return FORMATS[out.suffix.lower()]


def write_text(text: str, out: Path | None = None) -> None:
    _write(printable(text) + "\n", out)


def write_table(table: "pd.DataFrame", format_: str, out: Path | None = None) -> None:
    flat = _flattened(table)
    if format_ == "csv":
        # Quotes keep a label whole in a spreadsheet that splits cells at semicolons.
        inert = flat.astype(object).map(_inert).rename(columns=_inert)
        text = inert.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
        _write(printable(text) if not out and sys.stdout.isatty() else text, out)
    elif format_ == "json":
        import orjson

        write_text(orjson.dumps(flat.to_dict("records"), default=str, option=orjson.OPT_INDENT_2).decode(), out)
    else:
        shown = flat.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
        text = shown.to_string(index=False, na_rep="", float_format=_figure) if len(flat) else " ".join(flat.columns)
        write_text(text, out)


def _flattened(table: "pd.DataFrame") -> "pd.DataFrame":
    """With the index as columns, and one distinct name for each column."""
    names: list[str] = []
    for name in [*(name or "row" for name in table.index.names), *table.columns]:
        text = "_".join(map(label_of, name if isinstance(name, tuple) else [name]))
        while text in names:
            text += "_"
        names.append(text)
    return table.reset_index(allow_duplicates=True).set_axis(names, axis=1)


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which marks it as text."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _figure(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _write(text: str, out: Path | None) -> None:
    content = text.encode(errors="backslashreplace")  # UTF-8, whatever the locale
    if out:
        out.write_bytes(content)
    else:
        click.echo(content, nl=False)
