"""``hsstan predict``."""

from pathlib import Path
from typing import Any

import click

import hsstan
from hsstan.cli.options import INPUT, MISSING, comma_separated, level_option, read_table, reading_options, table_options
from hsstan.cli.output import check_outputs, choose_format, write_table
from hsstan.cli.results import ask, exit_unless_converged, saved_argument
from hsstan.errors import InputError, quoted


@click.command()
@saved_argument
@click.argument("data", required=False, type=INPUT)
@click.option(
    "--kind",
    type=click.Choice(["mean", "response", "link", "survival", "hazard_ratio"]),
    help="The expected response, a new observation with its noise, and so on.  [default: mean]",
)
@level_option
@click.option("--keep", metavar="COLUMN", multiple=True, help="Copy this column of DATA, such as an identifier.")
@click.option("--times", metavar="T1,T2", callback=comma_separated(click.FLOAT), help="Where to give survival curves.")
@click.option("--steps", type=int, help="Forecast a time series so many steps ahead, in place of DATA.")
@click.option(
    "--new-groups",
    type=click.Choice(["error", "sample"]),
    help="Refuse a group that the fit has not seen, or draw its effects afresh.  [default: error]",
)
@click.option("--task", metavar="NAME", help="For a fit of several tasks: the one that all rows are of.")
@click.option("--missing", type=MISSING, help="Refuse an incomplete row, or leave it blank.  [default: as in the fit]")
@click.option("--seed", type=int, help="For noise and new groups.  [default: the fit's]")
@reading_options
@table_options
def predict(
    saved: Path,
    data: Path | None,
    keep: tuple[str, ...],
    steps: int | None,
    sheet: str | None,
    decimal: str | None,
    format_: str | None,
    out: Path | None,
    **options: Any,
) -> None:
    """Predict each row of DATA from a saved fit.

    Without DATA, it predicts the fitted rows. For a trend, DATA is one column of times.
    """
    from hsstan.design.columns import require_columns

    format_ = choose_format(format_, out)
    check_outputs([out], [saved, data])
    if data and steps is not None:
        raise InputError("--steps forecasts in place of DATA. Give one or the other.")
    if keep and not data:
        raise InputError("--keep copies columns of DATA. Give the file of rows to predict.")
    result = hsstan.load(saved)
    if steps is not None:
        table = ask(result, "forecast", "--steps", steps, **options)
    elif not data:
        if type(result).__module__.startswith("hsstan.deep"):
            raise InputError("A network keeps no rows. Give DATA, the file of rows to predict.")
        table = ask(result, "predict", "predict", **options)
    else:
        rows, is_trend = read_table(data, sheet, decimal, keep), isinstance(result, hsstan.TrendFit)
        require_columns(keep, rows.columns.tolist())
        if is_trend and rows.shape[1] != 1:
            raise InputError(f"A trend is predicted from one column of times, but DATA has {quoted(rows.columns)}.")
        table = ask(result, "predict", "predict", rows.iloc[:, 0] if is_trend else rows, **options)
        if keep:
            table = table.set_axis(rows.set_index(list(dict.fromkeys(keep))).index)
    write_table(table, format_, out)
    exit_unless_converged(result)
