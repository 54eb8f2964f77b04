"""``hsstan plot``."""

from pathlib import Path
from typing import Any

import click

import hsstan
from hsstan.cli.figures import prepare_figure, save_figure
from hsstan.cli.options import OUTPUT, level_option, switch
from hsstan.cli.output import check_outputs
from hsstan.cli.results import ask, exit_unless_converged, saved_argument


@click.command()
@saved_argument
@click.option("--out", type=OUTPUT, required=True, help="The figure's file, such as effects.png, .pdf or .svg.")
@click.option(
    "--kind",
    metavar="NAME",
    help="coefficients (the default), smooths, shrinkage, model_size, ppc, calibration or trace. "
    "For a trend: trend or changes. For a graph: network or heatmap. For a search: inclusion or trace. "
    "For several tasks: coefficients or correlation.",
)
@click.option("--top", type=int, help="How many terms to show.  [default: 20]")
@level_option
@switch("--per-unit", "per_sd", False, "Show effects in the data's units, not per standard deviation.")
@click.option("--steps", type=int, help="Add so many steps of forecast to a trend.")
def plot(saved: Path, out: Path, **options: Any) -> None:
    """Draw a figure of a saved fit into a file."""
    check_outputs([out], [saved])
    prepare_figure(out)
    result = hsstan.load(saved)
    save_figure(ask(result, "plot", "plot", **options), out)
    exit_unless_converged(result)
