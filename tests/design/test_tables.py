import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from hsstan import DataWarning, InputError
from hsstan.design.clock import as_times
from hsstan.design.design import replay
from hsstan.design.files import read_file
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
        ("stated.csv", f"sep=|\n{CLEAN.replace(',', '|')}".encode()),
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
        ("points.csv", "y;x\n1;1.234\n2;987\n3;12.500\n", "'1.234' could mark decimals or thousands"),
        ("both.csv", 'y,x\n1.5,"1,2"\n2,"1,3"\n3,"2,3"\n', "'x' has values that are not numbers"),
        ("late.csv", "y;x\n" + "1;1,5\n" * 300 + "2.5;2\n", "'x' has values that are not numbers"),
        ("currencies.csv", "y,x\n1,$5\n2,€6\n3,$7\n", "not numbers: '\\$5'"),
        ("shares.csv", "y,x\n1,5%\n2,6%\n3,7%\n", "with no unit"),
        ("limit.csv", "y;x\n1;<0,1\n2;0,5\n3;0,7\n", "not numbers: '<0,1'\\."),
        ("blank.csv", "id,y,x\na,1,2\na,2,1\nb,3,5\nb,4,4\nc,,\n", "missing values"),
        ("ragged.csv", "y,x\n1,2\n2,1,5\n3,4\n", "column 3 has values but no name"),
        ("empty.csv", "", "empty"),
        ("broken.parquet", "y,x\n", "Could not read"),
        ("table.sav", "y,x\n", "Cannot tell the format"),
    ],
)
def test_unclear_files_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content.encode())
    with pytest.raises(InputError, match=message):
        design_of("y ~ .", as_table(tmp_path / name))


def test_several_sheets_are_refused_by_name(tmp_path, clean):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        clean.to_excel(book, sheet_name="first")
        clean.to_excel(book, sheet_name="second")
    with pytest.raises(InputError, match="'first', 'second'"):
        as_table(tmp_path / "two.xlsx")
    assert_is_clean(read_file(tmp_path / "two.xlsx", sheet="second"))


def test_a_sheet_of_notes_is_passed_over_and_text_cells_are_numbers(tmp_path, clean):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["Exported from the registry"]}).to_excel(book, sheet_name="notes", index=False)
        clean.assign(y=["1,5", "-0,5", "2,125", 4]).to_excel(book, sheet_name="data", index=False)
    assert_is_clean(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("content", "decimal"),
    [
        ('x,n\n"1,234.5","1,200"\n-0.5,35\n', None),
        ("x;n\n1.234,5;1.200\n-0,5;35\n", None),
        ("x;n\n1\N{NO-BREAK SPACE}234,5;1\N{NARROW NO-BREAK SPACE}200\n0,5-;35\n", None),
        ("x;n\n1'234.5;1'200\n(0.5);35\n", None),
        ('x,n\n"$1,234.50",\uff11\uff12\uff10\uff10\n($0.50),35\n', None),
        ('x,n\n"1234,5",1200\n"-0,5",35\n', None),
        ("x;n\n1234.5;1.200,0\n-0.5;35\n", ","),
    ],
)
def test_numbers_as_spreadsheets_write_them(tmp_path, content, decimal):
    (tmp_path / "a.csv").write_bytes(content.encode())
    assert read_file(tmp_path / "a.csv", decimal=decimal).to_numpy(float).tolist() == [[1234.5, 1200], [-0.5, 35]]


def test_the_decimal_mark_may_show_late_or_be_given(tmp_path):
    (tmp_path / "late.csv").write_text("y;n\n" + "1;1.200\n" * 300 + "2,5;35\n")
    assert as_table(tmp_path / "late.csv")["n"].unique().tolist() == [1200, 35]
    (tmp_path / "unclear.tsv").write_text("y\tn\n1\t1,200\n")
    assert [read_file(tmp_path / "unclear.tsv", decimal=mark)["n"][0] for mark in ".,"] == [1200, 1.2]


def test_labels_that_resemble_numbers_keep_their_text(tmp_path):
    table = pd.DataFrame({"a": ["(1)", "(2)"], "b": ["007", "010"], "c": ["1" * 20, "1" * 19 + "2"], "y": [1, 2]})
    table.to_excel(tmp_path / "a.xlsx", index=False)
    assert as_table(tmp_path / "a.xlsx").to_dict() == table.to_dict()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("arm\n", "arm\nmmol/l,10^9/l,\n"), "a row of units"),
        (CLEAN.replace("arm\n", "arm\n-,-,(text)\n"), "a row of units"),
        (f"{CLEAN}\nAll were fasting\nSource: the registry, 2024\n", "notes at its foot"),
        ("arm;y;größe\nNone;1,5;2,25\nb;-0,5;3\nNone;2,125;1,75\nb;4;0,5\nSumme;7,13;7,5\n", "totals"),
    ],
)
def test_rows_that_are_not_data_are_left_out_with_a_warning(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content.encode())
    with pytest.warns(DataWarning, match=message):
        assert_is_clean(as_table(tmp_path / "a.csv")[["y", "größe", "arm"]])


def test_a_level_named_like_a_total_is_data(tmp_path):
    (tmp_path / "a.csv").write_text("resection,y\npartial,1\nnone,2\npartial,4\ntotal,9\n")
    assert len(as_table(tmp_path / "a.csv")) == 4


def test_levels_match_however_each_file_was_typed():
    fitted = pd.DataFrame({"y": [1.0, 2, 4, 3] * 2, "a": ["TRUE", "unknown"] * 4, "g": ["01", "01", "x", "x"] * 2})
    design = design_of("y ~ C(a) + I(g == '01') + (1 | g)", fitted)
    found = replay(design.recipe, pd.DataFrame({"a": [True, True], "g": [1, 2]}), "error", design.groupings)
    assert found.X.tolist() == [[0, 1], [0, 0]]
    assert (found.groups[0].codes.tolist(), found.groups[0].unseen) == ([0, 2], ("2",))


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d %b %Y"])
def test_dates_that_read_in_one_way(form):
    dates = pd.to_datetime(["2024-01-02", "2024-01-31"])
    assert as_times(dates.strftime(form), "day").tolist() == dates.tolist()


@pytest.mark.parametrize(
    ("content", "column", "expected"),
    [
        ('y,note\n1.125,ok\n2.250,fine\n3.375,"1,2"\n', "y", [1.125, 2.25, 3.375]),
        ('y,x\n1.125,"0,5"\n2.250,"1,5"\n', "y", [1.125, 2.25]),
        ("y\thost\n1.125\t192.168.100.101\n2.250\t192.168.100.102\n", "y", [1.125, 2.25]),
        ('y,answers\n1,"1,2"\n2,"2,3"\n3,1\n', "answers", ["1,2", "2,3", "1"]),
        ("y,age\n1.5,0-\n2,5-\n3,10-\n", "age", ["0-", "5-", "10-"]),
        ("y,grade\n1.5,1\n2,1-\n3,2+\n", "grade", ["1", "1-", "2+"]),
        ("sample,y,x,\n# 1,1,2,\n# 2,2,3,\n# 3,3,1,\n", "y", [1, 2, 3]),
        ("from,y,note\nSource: A,1,\nSource: B,2,\nSource: C,,\n", "from", ["Source: A", "Source: B", "Source: C"]),
        ("rating,y\npoor,36.9\ngood,37\naverage,36.8\naverage,36.9\n", "y", [36.9, 37, 36.8, 36.9]),
        ("rating,y\npoor,36.9\ngood,37\npoor,36.8\naverage,37.1\n", "y", [36.9, 37, 36.8, 37.1]),
        ("id,ill,y\nP1,yes,ND\nP2,no,2\nP3,no,3\n", "id", ["P1", "P2", "P3"]),
    ],
)
def test_data_that_resemble_other_things_are_left_as_they_are(tmp_path, content, column, expected):
    (tmp_path / "a.csv").write_text(content)
    assert as_table(tmp_path / "a.csv")[column].tolist() == expected


def test_codes_keep_their_leading_zeros(tmp_path):
    (tmp_path / "a.csv").write_text("Title\nid;x;y\n000;1,5;1\n010;2;2\n")
    assert read_file(tmp_path / "a.csv", codes=["id", "x"]).to_numpy().tolist() == [["000", 1.5, 1], ["010", 2, 2]]
