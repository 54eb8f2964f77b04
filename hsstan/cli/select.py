"""``hsstan select``."""

from pathlib import Path
from typing import Any

import click

import hsstan
from hsstan.cli.figures import prepare_figure, save_figure
from hsstan.cli.options import FOLDER, OUTPUT, effort_options, switch, table_options
from hsstan.cli.output import check_outputs, choose_format, write_table
from hsstan.cli.results import ask, check_fit_file, exit_unless_converged, saved_argument, write_overview


@click.command()
@saved_argument
@click.option("--max-terms", type=int, help="Where the search stops.  [default: 19]")
@switch("--no-validate", "validate", False, "Search once, not in each fold. This is faster, and flatters submodels.")
@click.option("--tolerance", type=float, help="The loss of elpd that still counts as predicting as well.  [default: 4]")
@click.option("--folds", "k", type=click.IntRange(min=2), help="[default: 10]")
@click.option("--groups", metavar="NAME", help="Hold out the rows of each level of this group together.")
@effort_options
@click.option("--run-dir", type=FOLDER, help="Keep the refits in this folder, so that the same command resumes them.")
@table_options
@click.option("--submodel", type=OUTPUT, help="Save the suggested submodel in this .nc file, to predict from.")
@click.option("--plot", type=OUTPUT, help="Draw each size's gap to the whole fit in this file.")
def select(
    saved: Path, format_: str | None, out: Path | None, submodel: Path | None, plot: Path | None, **options: Any
) -> None:
    """Find the fewest terms that predict as well as a saved fit."""
    format_ = choose_format(format_, out)
    check_outputs([out, submodel, plot], [saved])
    check_fit_file(submodel, [])
    if plot:
        prepare_figure(plot)
    result = hsstan.load(saved)
    selection = ask(result, "select", "select", **options)
    if format_ == "text":
        write_overview(selection, out)
    else:
        table = selection.summary()
        write_table(table.assign(suggested=table.index == selection.size), format_, out)
    if plot:
        save_figure(selection.plot(), plot)
    if submodel:
        if selection.size is None:
            raise hsstan.InputError("No submodel predicts as well as the fit, so none was saved. Raise --max-terms.")
        selection.submodel().save(submodel)
    exit_unless_converged(result)
