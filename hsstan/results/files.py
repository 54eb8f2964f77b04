"""One netCDF file for any result. ``docs/results.md`` describes the format."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import h5py  # type: ignore[import-untyped]
import numpy as np
import xarray as xr

from hsstan.archive import Damaged, replacing
from hsstan.convergence import Diagnostics
from hsstan.errors import InputError
from hsstan.machine import require_memory
from hsstan.mixing import Moments
from hsstan.version import __version__

FORMAT_VERSION = 7
T = TypeVar("T")
# Level 0 only adds zlib's checksum. HDF5's own, fletcher32, passes a chunk that has turned to zeros.
_CHECKED = {"compression": "gzip", "compression_opts": 0}


def tagged(value: Any) -> dict[str, Any] | None:
    """A family or a prior as JSON."""
    return None if value is None else {"name": value.name, "options": asdict(value)}


def untagged(stored: dict[str, Any] | None, kinds: Mapping[str, Any]) -> Any:
    return None if stored is None else kinds[stored["name"]](**stored["options"])


def with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    """JSON gives back a frozen value's tuples as lists."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}


def write_file(
    path: Path,
    groups: dict[str, xr.Dataset],
    model: dict[str, Any],
    diagnostics: Diagnostics | None,
    moments: Moments | None,
    kind: str = "regression",
) -> None:
    """Write beside ``path`` and rename, so that a failure leaves any earlier file as it was."""
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"Cannot save to {str(path)!r}. Give a file name in a folder that exists.")
    texts = {
        "hsstan_version": __version__,
        "kind": kind,
        "model": json.dumps(model, default=float),
        "diagnostics": json.dumps(diagnostics and asdict(diagnostics), default=int),
    }
    # Text of no fixed length would go to a heap that has no checksum, and that HDF5 reads for ever once it is damaged.
    attributes = {"hsstan_format": FORMAT_VERSION} | {name: np.bytes_(text) for name, text in texts.items()}
    groups = {name: _storable(group) for name, group in groups.items()} | {"/": xr.Dataset(attrs=attributes)}
    if moments:
        groups["moments"] = xr.Dataset({name: ("coefficient", values) for name, values in vars(moments).items()})
    encoding = {
        f"/{name}": {
            key: _CHECKED | ({"dtype": "S1"} if own.dtype.kind in "OU" else {})
            for key, own in group.data_vars.items()
            if own.ndim and own.size
        }
        for name, group in groups.items()
        if group
    }
    with replacing(path) as partial:
        xr.DataTree.from_dict(groups).to_netcdf(partial, engine="h5netcdf", encoding=encoding)


def _storable(group: xr.Dataset) -> xr.Dataset:
    """netCDF's text ends at a NUL. Terms and levels keep theirs, since they are read from the JSON."""
    if odd := [name for name in map(str, group.variables) if "\0" in name]:
        raise InputError(f"netCDF cannot hold the name {odd[0]!r}. Take the NUL out of the group's column name.")
    labels = {name: own for name, own in group.variables.items() if own.dtype.kind == "O"}
    for name, own in labels.items():
        texts = [str(text).replace("\0", r"\x00") for text in own.values]
        group = group.assign({name: (own.dims, np.array(texts, object))})
    return group


@dataclass(frozen=True)
class Stored:
    """An open file. It is read without xarray, which would follow the axes into HDF5's unchecked heap."""

    file: h5py.File

    def text(self, name: str) -> str:
        found = self.file.attrs[name]
        return found.decode() if isinstance(found, bytes) else found

    @property
    def kind(self) -> str:
        return self.text("kind") if "kind" in self.file.attrs else "regression"

    @property
    def model(self) -> dict[str, Any]:
        return json.loads(self.text("model"))

    @property
    def diagnostics(self) -> Diagnostics:
        fields = json.loads(self.text("diagnostics"))
        tables = tuple(Diagnostics(**own | {"tables": ()}) for own in fields.pop("tables", ()))
        return Diagnostics(**fields, tables=tables)

    @property
    def moments(self) -> Moments | None:
        return Moments(**self.arrays("moments")) if "moments" in self.file else None

    def arrays(self, group: str) -> dict[str, Any]:
        # By name, since items() gives None for a variable that is damaged.
        variables = {name: self.file[group][name] for name in self.file[group]}
        return {name: _values(own) for name, own in variables.items() if not own.is_scale}


def _values(variable: h5py.Dataset) -> np.ndarray:
    if variable.size and not variable.id.get_storage_size():  # it could claim any size
        raise Damaged(f"{variable.name} has no values")
    # The index of chunks has no checksum. HDF5 would fill in a lost one, skip a filter, or believe any size.
    for chunk in variable.iter_chunks() if variable.chunks and variable.size else ():
        room = np.empty(2 * variable.dtype.itemsize * math.prod(variable.chunks) + 1024, np.uint8)
        if variable.id.read_direct_chunk(tuple(axis.start for axis in chunk), out=room)[0]:
            raise Damaged(f"part of {variable.name} has no checksum")
    if variable.dtype == "S1":  # the last axis has the bytes of each text
        return np.strings.decode(variable[()].view(f"S{variable.shape[-1]}")[..., 0], "utf-8").astype(object)
    values = np.asarray((variable.asstr() if variable.dtype == object else variable)[()])
    return values.astype(bool) if "dtype" in variable.attrs else values  # xarray's mark on a boolean


def read_file(path: Path, build: Callable[[Stored], T]) -> T:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    refusal = f"{str(path)!r} is not a whole fit saved by hsstan"
    if not h5py.is_hdf5(path):
        cause = "it is not a netCDF-4 file" if path.stat().st_size else "it is empty"
        raise InputError(f"{refusal}: {cause}. Give a file that save() wrote, or a run folder.")
    with _reading(refusal), h5py.File(path) as file:
        number = int(np.squeeze(file.attrs["hsstan_format"])) if "hsstan_format" in file.attrs else None
        writer = number and Stored(file).text("hsstan_version")
    if not number:
        raise InputError(f"{refusal}: another program wrote it. Open it with ArviZ or xarray.")
    if number > FORMAT_VERSION:
        raise InputError(f"{str(path)!r} was saved by hsstan {writer}, in a newer format. Upgrade hsstan to open it.")
    require_memory(path.stat().st_size, f"Opening {str(path)!r}", "Open it where there is more.")
    with _reading(refusal), h5py.File(path) as file:
        return build(Stored(file))


@contextmanager
def _reading(refusal: str) -> Iterator[None]:
    try:
        yield
    except (PermissionError, MemoryError, ImportError):
        raise
    except Exception as error:  # each layer has errors of its own
        raise InputError(
            f"{refusal}: it is cut off or damaged ({type(error).__name__}: {error}). "
            "If it was copied, copy it again. Or else repeat the fit."
        ) from error
