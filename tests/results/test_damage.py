"""A file that is damaged or foreign is refused, or else gives the result that was saved."""

import json
import pickle
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import hsstan
from hsstan.archive import Damaged, read_archive, write_archive

STORED = Path(__file__).parent / "stored"
QUICK = ("format_3", "format_5_means")
EVERY_KIND = [
    pytest.param(path, id=path.stem, marks=() if path.stem in QUICK else pytest.mark.long)
    for path in sorted(STORED.glob("*.nc"))
]


def resaved(source, folder):
    hsstan.load(source).save(folder / "fit.nc")
    return folder / "fit.nc"


def flipped(content, at, bit=0):
    return content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]


def zeroed(content, at, size=512):
    return content[:at] + bytes(len(content[at : at + size])) + content[at + size :]


def count_refusals(path, contents):
    """Any that opens must equal the file as it is now."""
    whole, refused = pickle.dumps(hsstan.load(path)), []
    for content in contents:
        path.write_bytes(content)
        try:
            assert pickle.dumps(hsstan.load(path)) == whole
        except hsstan.InputError as error:
            refused.append(str(error))
    assert all(re.search("is not a whole fit.*(copy it again|Give a file)", message) for message in refused)
    return len(refused)


@pytest.mark.parametrize("source", EVERY_KIND)
def test_damage_anywhere_is_noticed_or_harmless(source, tmp_path, rng):
    content = (path := resaved(source, tmp_path)).read_bytes()
    places = rng.integers(len(content), size=20).tolist()
    damaged = [own for at in places for own in (flipped(content, at, at % 8), zeroed(content, at), content[:at])]
    assert count_refusals(path, damaged) > len(places)


def test_each_part_that_hdf5_leaves_unchecked_by_default(tmp_path):
    content = (path := resaved(STORED / "format_5_means.nc", tmp_path)).read_bytes()
    with h5py.File(path) as file:
        chunk = file["observed_data/y"].id.get_chunk_info(0)
    start, seed = chunk.byte_offset, re.search(rb'"seed": (\d)', content).start(1)
    node = content.index(start.to_bytes(8, "little")) - 24  # of the index: a size, a mask, two offsets and an address
    assert content[node - 24 : node - 20] == b"TREE"
    harmful = [flipped(content, start + 20), zeroed(content, start, chunk.size), flipped(content, seed)]
    harmful += [flipped(content, node + 3, 7), flipped(content, node + 4), flipped(content, node + 9)]
    assert count_refusals(path, harmful) == len(harmful)
    path.write_bytes(content)
    assert count_refusals(path, [zeroed(content, content.index(b"GCOL") + 16)]) == 0  # HDF5 would never return


def plain_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (10**6, 10**6), float, chunks=True)


FOREIGN = {
    "empty": (lambda path: path.touch(), "it is empty"),
    "pickle": (lambda path: path.write_bytes(pickle.dumps({"a": 1})), "not a netCDF-4 file"),
    "netCDF-3": (lambda path: xr.Dataset({"x": 1}).to_netcdf(path, engine="scipy"), "not a netCDF-4 file"),
    "arviz": (lambda path: hsstan.load(STORED / "format_2.nc").idata.to_netcdf(str(path)), "another program"),
    "hdf5": (plain_hdf5, "another program"),
}


@pytest.mark.parametrize(("write", "cause"), FOREIGN.values(), ids=FOREIGN)
def test_a_foreign_file_is_called_one(tmp_path, write, cause):
    write(tmp_path / "fit.nc")
    with pytest.raises(hsstan.InputError, match=cause):
        hsstan.load(tmp_path / "fit.nc")


@pytest.mark.parametrize("chunks", [None, (1000,)])
def test_an_array_that_the_file_does_not_hold_is_never_allocated(tmp_path, chunks):
    with h5py.File(path := resaved(STORED / "format_5_means.nc", tmp_path), "r+") as file:
        del file["observed_data/y"]
        y = file.create_dataset("observed_data/y", (10**13,), float, chunks=chunks)
        if chunks:
            y[0] = 1
    with pytest.raises(hsstan.InputError, match="damaged"):
        hsstan.load(path)


def test_a_file_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("hsstan.machine.allotted_memory", lambda: 10_000)
    with pytest.raises(hsstan.InputError, match="GB of memory"):
        hsstan.load(STORED / "format_2.nc")


def test_damage_to_a_checkpoints_list_of_entries_is_noticed_or_harmless(tmp_path):
    path, arrays = tmp_path / "round.npz", {"a": np.arange(3.0), "b": np.ones((2, 2))}
    write_archive(path, arrays)
    content, refused = path.read_bytes(), 0
    for at in (places := range(content.index(b"PK\1\2"), len(content))):
        path.write_bytes(flipped(content, at, 7))
        try:
            np.testing.assert_equal(read_archive(path, dict[str, np.ndarray]), arrays)
        except Damaged:
            refused += 1
    assert refused > len(places) / 3


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("plan.json", lambda stored: {}),
        ("plan.json", lambda stored: []),
        ("specification/model.json", lambda stored: {}),
        ("specification/model.json", lambda stored: {key: stored[key] for key in stored if key != "seed"}),
        ("specification/model.json", lambda stored: stored | {"kind": "regressioo"}),
        ("specification/model.json", lambda stored: stored | {"model": {}}),
    ],
)
def test_a_run_folder_whose_json_parses_but_is_damaged(tmp_path, name, change):
    shutil.unpack_archive(STORED / "run_format_1.zip", tmp_path)
    file = tmp_path / "nuts" / name
    file.write_text(json.dumps(change(json.loads(file.read_text()))))
    with pytest.raises(hsstan.InputError, match=f"no whole {name}"):
        hsstan.load(tmp_path / "nuts")
