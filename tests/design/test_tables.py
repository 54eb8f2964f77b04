import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from hsstan import InputError
from hsstan.design.tables import as_table
from tests.support import design_of

CLEAN = "y,größe,arm\n1.5,2.25,None\n-0.5,3.0,b\n2.125,1.75,None\n4.0,0.5,b\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def assert_is_clean(data):
    design = design_of("y ~ .", as_table(data))
    assert design.recipe.labels() == ["größe", "arm[T.b]"]
    assert_allclose(
        np.c_[design.response.values, design.matrix()], [[1.5, 2.25, 0], [-0.5, 3, 1], [2.125, 1.75, 0], [4, 0.5, 1]]
    )


@pytest.fixture
def clean():
    return pd.DataFrame({"y": [1.5, -0.5, 2.125, 4], "größe": [2.25, 3, 1.75, 0.5], "arm": ["None", "b"] * 2})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", CLEAN.encode()),
        ("packed.CSV.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("tabs.tsv", CLEAN.replace(",", "\t").encode()),
        ("mark.csv", CLEAN.encode("utf-8-sig")),
        ("windows.csv", CLEAN.replace("\n", "\r\n").encode("cp1252")),
        ("unicode.txt", CLEAN.replace(",", "\t").encode("utf-16")),
        ("european.csv", EUROPEAN.encode()),
        ("european.tsv", EUROPEAN.replace(";", "\t").encode()),
        ("title.csv", f"Trial 7, second visit,\n\n{CLEAN}".encode()),
        ("blank.csv", CLEAN.replace("b\n", "b\n,,\n\n").encode()),
        ("minus.csv", CLEAN.replace("-", "\N{MINUS SIGN}").encode()),
        ("padded.csv", CLEAN.replace(",", " , ").encode()),
        ("trailing.csv", CLEAN.replace("\n", ",\n").encode()),
    ],
)
def test_text_files_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert_is_clean(str(tmp_path / name))


def test_a_saved_index_is_not_a_predictor(tmp_path, clean):
    clean.to_csv(tmp_path / "indexed.csv")
    assert_is_clean(tmp_path / "indexed.csv")
    clean.set_index([clean.index, clean.index]).to_csv(tmp_path / "twice.csv")
    assert_is_clean(tmp_path / "twice.csv")


def test_a_row_of_missing_values_is_not_a_blank_row(tmp_path):
    table = pd.DataFrame({"x": [1, "NA", None, 3], "z": [1, "NA", None, 3]})
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_excel(tmp_path / "a.xlsx", index=False)
    for name in ("a.csv", "a.xlsx"):
        assert_allclose(as_table(tmp_path / name)["x"], [1, np.nan, 3])


def test_parquet_and_excel(tmp_path, clean):
    clean.to_parquet(tmp_path / "a.parquet")
    clean.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    assert_is_clean(tmp_path / "a.parquet")
    assert_is_clean(tmp_path / "a.xlsx")


def test_other_tables(clean):
    frame = pl.from_pandas(clean)
    for data in (frame, frame.lazy(), frame.to_arrow(), clean.to_dict("list"), clean.convert_dtypes()):
        assert_is_clean(data)


def test_polars_levels_are_sorted_unless_an_enum_orders_them():
    frame = pl.DataFrame({"y": [1.0, 2, 4, 3], "arm": ["b", "a", "b", "a"]})
    for dtype, label in ((pl.Categorical, "arm[T.b]"), (pl.Enum(["b", "a"]), "arm[T.a]")):
        assert design_of("y ~ arm", as_table(frame.cast({"arm": dtype}))).recipe.labels() == [label]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("twice.csv", "y,x1,x1\n1,2,3\n2,1,5\n", "more than one column named 'x1'"),
        ("thousands.tsv", "y\tx\n1\t1,234\n2\t2,500\n3\t7,100\n", "'x' has values that are not numbers: '1,234'"),
        ("thousands.csv", "y;x\n1;1,234\n2;987\n3;12,500\n", "no thousands separator"),
        ("ragged.csv", "y,x\n1,2\n2,1,5\n3,4\n", "column 3 has values but no name"),
        ("empty.csv", "", "empty"),
        ("broken.parquet", "y,x\n", "Could not read"),
        ("table.sav", "y,x\n", "Cannot tell the format"),
    ],
)
def test_unclear_files_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        design_of("y ~ .", as_table(tmp_path / name))


def test_several_sheets_are_refused_by_name(tmp_path, clean):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        clean.to_excel(book, sheet_name="first")
        clean.to_excel(book, sheet_name="second")
    with pytest.raises(InputError, match="'first', 'second'"):
        as_table(tmp_path / "two.xlsx")
