"""One netCDF file for any result. ``docs/results.md`` describes the format."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import xarray as xr

from hsstan.archive import replacing
from hsstan.convergence import Diagnostics
from hsstan.errors import InputError
from hsstan.mixing import Moments
from hsstan.version import __version__

FORMAT_VERSION = 7
T = TypeVar("T")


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
    attributes = {
        "hsstan_format": FORMAT_VERSION,
        "hsstan_version": __version__,
        "kind": kind,
        "model": json.dumps(model, default=float),
        "diagnostics": json.dumps(diagnostics and asdict(diagnostics), default=int),
    }
    groups = groups | {"/": xr.Dataset(attrs=attributes)}
    if moments:
        groups["moments"] = xr.Dataset({name: ("coefficient", values) for name, values in vars(moments).items()})
    with replacing(path) as partial:
        xr.DataTree.from_dict(groups).to_netcdf(partial, engine="h5netcdf")


@dataclass(frozen=True)
class Stored:
    """An open file."""

    tree: xr.DataTree

    @property
    def kind(self) -> str:
        return self.tree.attrs.get("kind", "regression")

    @property
    def model(self) -> dict[str, Any]:
        return json.loads(self.tree.attrs["model"])

    @property
    def diagnostics(self) -> Diagnostics:
        fields = json.loads(self.tree.attrs["diagnostics"])
        tables = tuple(Diagnostics(**own | {"tables": ()}) for own in fields.pop("tables", ()))
        return Diagnostics(**fields, tables=tables)

    @property
    def moments(self) -> Moments | None:
        return Moments(**self.arrays("moments")) if "moments" in self.tree.children else None

    def arrays(self, group: str) -> dict[str, Any]:
        return {str(name): variable.to_numpy() for name, variable in self.tree.children[group].data_vars.items()}


def read_file(path: Path, build: Callable[[Stored], T]) -> T:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    try:
        with xr.open_datatree(path, engine="h5netcdf", mask_and_scale=False) as tree:
            if tree.attrs["hsstan_format"] <= FORMAT_VERSION:
                return build(Stored(tree))
            writer = tree.attrs["hsstan_version"]
    except PermissionError:
        raise
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{str(path)!r} is not a whole fit saved by hsstan ({type(error).__name__}: {error}). "
            "If it was copied, copy it again."
        ) from error
    raise InputError(f"{str(path)!r} was saved by hsstan {writer}, in a newer format. Upgrade hsstan to open it.")
