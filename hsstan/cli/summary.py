"""``hsstan summary``."""

from pathlib import Path
from typing import Any

import click

import hsstan
from hsstan.cli.options import level_option, switch, table_options
from hsstan.cli.output import check_outputs, choose_format, write_table
from hsstan.cli.results import ask, exit_unless_converged, saved_argument, write_overview
from hsstan.errors import InputError

_METHODS = {
    "effects": "summary",
    "parameters": "parameters",
    "groups": "group_effects",
    "smooths": "smooths",
    "metrics": "metrics",
    "paths": "paths",
    "noise": "noise",
    "changes": "change_points",
}


@click.command()
@saved_argument
@click.option("--table", type=click.Choice(list(_METHODS)), help="[default: effects]")
@click.option("--group", metavar="NAME", help="Give the effects of this group's levels.")
@click.option("--overview", is_flag=True, help="Print what hsstan fit printed, in place of a table.")
@level_option
@switch("--per-sd", "per_sd", True, "Give each effect per standard deviation of its column.")
@switch("--exponentiate", "exponentiate", True, "Give odds, rate or hazard ratios.")
@table_options
def summary(
    saved: Path, table: str | None, overview: bool, format_: str | None, out: Path | None, **options: Any
) -> None:
    """Print a saved fit's effects, or another of its tables."""
    import pandas as pd

    format_ = choose_format(format_, out)
    check_outputs([out], [saved])
    if overview and (table or format_ != "text" or any(value is not None for value in options.values())):
        raise InputError("--overview is a fixed page of text. Leave it out, or leave out the options for a table.")
    if table == "groups" and options["group"] is None:
        raise InputError("--table groups needs --group, with the name of a group in the formula.")
    result, table = hsstan.load(saved), table or ("effects" if options["group"] is None else "groups")
    if overview:
        write_overview(result, out)
    else:
        write_table(pd.DataFrame(ask(result, _METHODS[table], f"--table {table}", **options)), format_, out)
    exit_unless_converged(result)
