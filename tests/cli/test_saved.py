import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hsstan
from hsstan.cli.output import write_table
from tests.support import ROOT

SERIES = ROOT / "tests" / "results" / "stored" / "format_4_series.nc"


def table_of(done):
    return pd.read_csv(io.StringIO(done.stdout), index_col=0)


def test_each_format_holds_the_librarys_summary(run):
    expected = hsstan.load("fit.nc").summary(level=0.5, per_sd=True)
    assert not run("summary fit.nc --level 0.5 --per-sd --out table.JSON").stdout
    rows = json.loads(Path("table.JSON").read_text(), parse_constant=pytest.fail)
    for table in (
        pd.DataFrame(rows).set_index("term"),
        table_of(run("summary fit.nc --level .5 --per-sd --format csv")),
    ):
        pd.testing.assert_frame_equal(table, expected, check_dtype=False, check_index_type=False)
    assert f"{expected.loc['x1', 'lower']:.4g}" in run("summary fit.nc --level 0.5 --per-sd").stdout


def test_control_characters_are_shown_and_not_obeyed(run):
    text = run("predict fit.nc data.csv --keep arm").stdout
    assert r"\u001b[31mred" in text
    assert "\x1b" not in text


def test_text_that_a_spreadsheet_would_run_stays_text(tmp_path):
    labels = ["=1+1", "+a", "-2+3", "@b", "\tc", "\rd", " =e", "f;=1", "-1"]
    write_table(pd.DataFrame({"=head": -1.5, "row": np.nan}, labels), "csv", tmp_path / "a.csv")
    read = pd.read_csv(tmp_path / "a.csv")
    assert read.columns.tolist() == ["row", "'=head", "row_"]
    assert read["row"].tolist() == [*(f"'{label}" for label in labels[:-2]), "f;=1", "-1"]
    assert (tmp_path / "a.csv").read_text().splitlines()[-2] == '"f;=1",-1.5,""'


def test_a_level_that_looks_like_a_number_alone_is_still_that_level(run):
    header, _, second, *_ = Path("data.csv").read_text().splitlines()
    assert second.endswith(",01")
    Path("new.csv").write_text(f"{header}\n{second}\n")
    assert_allclose(table_of(run("predict fit.nc new.csv --format csv")), hsstan.load("fit.nc").predict()[1:2])


def test_select_writes_its_table_figure_and_submodel(run):
    table = table_of(run("select fit.nc --no-validate --max-terms 4 --format csv --submodel few.nc --plot gap.svg"))
    assert table.index[table.suggested].tolist() == [len(hsstan.load("few.nc").terms)]
    assert table.term[1] == "x1"
    assert "<svg" in Path("gap.svg").read_text()


def test_plot_writes_the_kind_asked_for(run):
    run("plot fit.nc --kind trace --top 1 --out trace.svg")
    assert "log tau" in Path("trace.svg").read_text()


def test_a_saved_time_series(run):
    result = hsstan.load(SERIES)  # too short a run to have converged
    assert_allclose(table_of(run(f"predict '{SERIES}' --format csv", 3)), result.predict())
    paths = json.loads(run(f"summary '{SERIES}' --table paths --format json", 3).stdout)
    assert_allclose([list(row.values())[1:] for row in paths], result.paths())
    assert "--top does not apply" in run(f"plot '{SERIES}' --top 3 --out a.png", 2).stderr
    assert "select does not apply" in run(f"select '{SERIES}'", 2).stderr
