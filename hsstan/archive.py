"""Files that are whole or absent, and typed values of arrays and numbers kept in them without pickle."""

import json
import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

T = TypeVar("T")


class Damaged(Exception):
    """The file was cut off or altered."""


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """A place to write, which then takes the name ``path``. Only a durable file is sure to outlive a power cut."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".hsstan-") as folder:
        partial = Path(folder, path.name)
        yield partial
        if durable:
            for file in partial.iterdir() if partial.is_dir() else [partial]:
                with file.open("rb") as written:
                    os.fsync(written.fileno())
        partial.replace(path)


def replace_json(path: Path, value: Any, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as partial:
        partial.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def write_archive(path: Path, value: Any) -> None:
    """A NumPy ``.npz`` whose entry ``outline`` is the value as JSON, with the name of an entry for each array."""
    arrays: dict[str, Any] = {}

    def set_aside(leaf: np.ndarray | np.generic) -> Any:
        if isinstance(leaf, np.generic):
            return leaf.item()
        arrays[name := f"array_{len(arrays)}"] = leaf.astype(str) if leaf.dtype == object else leaf
        return name

    outline = json.dumps(msgspec.to_builtins(value, enc_hook=set_aside))
    np.savez(path, outline=outline.encode(), allow_pickle=False, **arrays)


def read_archive(path: Path, kind: type[T]) -> T:
    with path.open("rb") as file:
        try:
            with np.load(file) as stored:
                # NumPy would not read an entry to its checksum if the damage had shrunk its shape.
                if entry := stored.zip.testzip():
                    raise zipfile.BadZipFile(f"{entry} fails its checksum")
                arrays = dict(stored)
            # No checksum covers the list of entries, so one that the outline names may be lost.
            return msgspec.convert(json.loads(arrays["outline"].item()), kind, dec_hook=lambda _, name: arrays[name])
        except MemoryError:
            raise
        except Exception as error:  # each layer has errors of its own
            raise Damaged(f"{type(error).__name__}: {error}") from error
