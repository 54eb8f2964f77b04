"""``hsstan fit``."""

from pathlib import Path
from typing import Any

import click

import hsstan
from hsstan.cli.options import FOLDER, OUTPUT, fit_arguments, format_option, given, model_options
from hsstan.cli.results import check_fit_file, report_fit


@click.command()
@model_options
@click.option("--out", type=OUTPUT, help="Save the fit in this .nc file, for the other commands.")
@click.option(
    "--run-dir",
    type=FOLDER,
    help="Keep the run in this folder, so that the same command resumes it.",
)
@format_option
def fit(out: Path | None, run_dir: Path | None, format_: str | None, **parameters: Any) -> None:
    """Fit a regression, sampling until it has converged.

    FORMULA is such as "y ~ free(age) + .", in which every term outside free() is shrunk. DATA is a CSV, TSV, Excel or
    Parquet file. Several are the completed tables of a multiple imputation.
    """
    check_fit_file(out, parameters["data"], run_dir)
    report_fit(hsstan.fit(**fit_arguments(parameters), **given({"run_dir": run_dir})), out, format_)
