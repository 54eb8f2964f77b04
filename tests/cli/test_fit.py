import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import hsstan
from tests.support import python


def test_a_table_from_a_german_spreadsheet_gives_the_same_fit(run):
    table = pd.read_csv("data.csv", dtype={"arm": str})
    table["age"] = [f"{age:,.1f}".translate(str.maketrans(",.", ".,")) for age in table.age]
    body = table.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    Path("saved.csv").write_bytes(f"Größen 2024;;\r\n;;\r\n{body};;\r\nQuelle: Labor\r\n".encode("cp1252"))
    done = run("fit 'y ~ .' saved.csv --seed 1 --chains 2 --min-ess 50 --quiet --format csv")
    assert done.stdout == run("summary fit.nc --format csv").stdout
    assert (
        done.stderr == "hsstan: warning: 'saved.csv' has notes at its foot ('Quelle: Labor'), left out as not data.\n"
    )


def test_an_unconverged_fit_is_saved_and_every_command_says_so(run):
    for command in (
        "fit 'y ~ x1' data.csv --draws 20 --quiet --out short.nc",
        "summary short.nc",
        "predict short.nc",
    ):
        done = run(command, 3)
        assert "mean" in done.stdout
        (warning,) = done.stderr.splitlines()
        assert warning.startswith("hsstan: warning: Not converged")
        assert "--draws 2000" in warning


@pytest.fixture
def calls(monkeypatch, study):
    """What reaches hsstan.fit."""
    seen, result = [], hsstan.load(study / "fit.nc")
    monkeypatch.setattr(hsstan, "fit", lambda **arguments: seen.append(arguments) or result, raising=False)
    return seen


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {}),
        ("--family StudentT --prior horseshoe-plus", {"family": hsstan.StudentT(), "prior": hsstan.HorseshoePlus()}),
        ("--quantile 0.9 --seed 0", {"family": hsstan.Quantile(0.9), "seed": 0}),
        ("--link probit --event ill", {"family": hsstan.Bernoulli(link="probit", event="ill")}),
        ("""--classes 'low, "mid, or so",high'""", {"family": hsstan.Ordinal(["low", "mid, or so", "high"])}),
        (
            "--expected-nonzero 3 --prior-option slab-scale=1 --prior-option free_scale=5",
            {
                "prior": hsstan.RegularizedHorseshoe(expected_nonzero=3, slab_scale=1),
                "base_priors": hsstan.BasePriors(free_scale=5),
            },
        ),
        (
            "--time day --volatility --prior-option a=5",
            {"time": "day", "volatility": True, "prior": hsstan.DynamicHorseshoe(a=5)},
        ),
        ("--no-standardize --quiet --missing drop", {"standardize": False, "progress": False, "missing": "drop"}),
    ],
)
def test_only_the_options_given_reach_the_library(run, calls, options, expected):
    run(f"fit 'y ~ .' data.csv {options}")
    assert calls[0].pop("data").shape == (60, 6)
    assert calls == [{"formula": "y ~ .", **expected}]


def test_several_files_are_imputed_tables(run, calls):
    run("fit 'y ~ .' data.csv data.csv")
    assert [len(table) for table in calls[0]["data"]] == [60, 60]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fitt", "No such command"),
        ("fit 'y ~ .'", "Missing argument"),
        ("fit 'y ~ .' absent.csv", "does not exist"),
        ("fit 'y ~ .' data.csv --seed one", "not a valid integer"),
        ("fit 'y ~ .' data.csv --min-ess 0", "--min-ess 0.0: give"),
        ("fit 'Y ~ x1' data.csv", "Did you mean 'y'"),
        ("fit 'y ~ .' data.csv --prior horsehoe", "'horseshoe', 'horseshoe_plus'"),
        ("fit 'y ~ .' data.csv --prior 'print(1)'", "Give the name alone"),
        ("fit 'y ~ .' data.csv --prior lasso --expected-nonzero 2", "lasso prior has no setting"),
        ("fit 'y ~ .' data.csv --prior-option slab_scale", "a name and a number"),
        ("fit 'y ~ .' data.csv --family poisson --link probit", "--link is for the bernoulli"),
        ("fit 'y ~ .' data.csv --out absent/fit.nc", "Cannot write"),
        ("fit 'y ~ .' data.csv --out link.nc", "would overwrite"),
        ("fit 'y ~ .' data.csv --out table.csv", "saved as netCDF"),
        ("fit 'y ~ x' odd.csv", "pass --missing drop to leave"),
        ("fit 'y ~ dose' odd.csv", "give --decimal"),
        ("fit 'side ~ y' odd.csv", "as in --event healthy."),
        ("fit 'grade ~ y' odd.csv --family ordinal", "as in --classes 'a b,c,d'."),
        ("summary data.csv", "not a whole fit"),
        ("summary fit.nc --out table.xlsx", "Cannot tell the format"),
        ("summary fit.nc --table paths", "does not apply to a regression"),
        ("summary fit.nc --table groups", "needs --group"),
        ("predict fit.nc data.csv --out data.csv", "would overwrite"),
        ("predict fit.nc data.csv --keep id", "no column 'id'"),
        ("predict fit.nc --steps 2", "--steps does not apply"),
        ("select fit.nc --out a.csv --plot a.csv", "would overwrite"),
        ("select fit.nc --no-validate --folds 3", "--no-validate makes no folds, so leave out --folds and --groups"),
        ("plot fit.nc --out figure.doc", "Cannot tell the format"),
        ("setup --family normal", "'gaussian'"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run, no_compiler, command, message):
    Path("link.nc").symlink_to("data.csv")
    Path("odd.csv").write_text(
        'y,x,dose,side,grade\n1,,"1,200",control,a b\n2,1,5,healthy,c\n4,2,7,control,d\n3,5,9,healthy,c\n'
    )
    done = run(command, 2)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert not done.stdout


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (hsstan.ToolchainError("No compiler."), 1, "hsstan: error: No compiler."),
        (hsstan.SamplingError("Killed."), 1, "hsstan: error: Killed."),
        (OSError("Disk full."), 1, "hsstan: error: Disk full."),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_other_endings_show_no_traceback(run, monkeypatch, error, status, said):
    def fail(*_):
        raise error

    monkeypatch.setattr("hsstan.engines.cmdstan.executable.build", fail)
    assert run("fit 'y ~ x1' data.csv", status).stderr.strip() == said


def test_help_loads_no_heavy_library():
    code = """import atexit, runpy, sys
atexit.register(lambda: print(*sys.modules))
sys.argv[1:] = ["fit", "--help"]
runpy.run_module("hsstan", run_name="__main__")"""
    printed = python(code).split()
    assert "--expected-nonzero" in printed
    assert not {"numpy", "pandas", "scipy", "xarray", "matplotlib", "numba", "rich"} & set(printed)


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "hsstan", "doctor"], stdout=writer, stderr=subprocess.PIPE, check=False
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
