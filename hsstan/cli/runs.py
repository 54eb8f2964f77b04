"""``hsstan status`` and ``hsstan collect``, which read a run folder."""

from pathlib import Path

import click

import hsstan
from hsstan.cli.options import FOLDER, OUTPUT, format_option
from hsstan.cli.output import write_table, write_text
from hsstan.cli.results import check_fit_file, report_fit


@click.command()
@click.argument("run_dir", type=FOLDER)
@format_option
def status(run_dir: Path, format_: str | None) -> None:
    """Say how far a run has come, chain by chain. As CSV or JSON, only the table of chains."""
    from hsstan.hpc.status import chain_table, overview
    from hsstan.models.run_folder import RunFolder

    folder = RunFolder.at(run_dir)
    table = chain_table(folder)
    if format_ in (None, "text"):
        write_text("\n".join([*overview(folder), ""]))
    write_table(table, format_ or "text")


@click.command()
@click.argument("run_dir", type=FOLDER)
@click.option("--out", type=OUTPUT, help="Save the fit in this .nc file.")
@format_option
def collect(run_dir: Path, out: Path | None, format_: str | None) -> None:
    """Print the fit of a finished run, and save it. This samples nothing."""
    check_fit_file(out, [])
    report_fit(hsstan.load(run_dir), out, format_)
