"""What the commands do with any kind of fit: ask it for something, report it, and end by its convergence."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hsstan.cli.messages import Status, in_flags
from hsstan.cli.options import given
from hsstan.cli.output import FORMATS, check_outputs, write_table, write_text
from hsstan.errors import ConvergenceWarning, InputError, warn

if TYPE_CHECKING:
    from hsstan.api.loading import Result as AnyFit

saved_argument = click.argument("saved", metavar="FIT", type=click.Path(exists=True, path_type=Path))

_KINDS = {
    "Fit": "a regression",
    "TrendFit": "a trend",
    "DynamicFit": "a fit with tv() terms",
    "Graph": "a graph",
    "MultiFit": "several responses",
    "MultitaskFit": "several tasks",
    "MeansFit": "normal means",
    "CountsFit": "sparse counts",
    "ModelSearch": "a model search",
}


def ask(result: "AnyFit", method: str, request: str, /, *arguments: Any, **options: Any) -> Any:
    """Call a method with the options that were given, if this kind of fit has them. ``request`` is the user's word."""
    kind, options = _KINDS.get(type(result).__name__, "a network"), given(options)
    if not hasattr(result, method):
        raise InputError(f"{request} does not apply to {kind}, which is what this file holds.")
    accepted = inspect.signature(getattr(result, method)).parameters
    for option in click.get_current_context().command.params:
        if option.name in options and option.name not in accepted:
            raise InputError(f"{option.opts[0]} does not apply to {request} for {kind}. Leave it out.")
    return getattr(result, method)(*arguments, **options)


def check_fit_file(out: Path | None, inputs: list[Path], run_dir: Path | None = None) -> None:
    """Call this before sampling, so that no fit is lost to a path that cannot take it."""
    if not (out and run_dir and not run_dir.exists() and out.resolve().parent == run_dir.resolve()):  # the run makes it
        check_outputs([out], [*inputs, run_dir])
    if out and out.suffix.lower() in FORMATS:
        raise InputError(
            f"A fit is saved as netCDF, so name {out.name!r} with .nc. For a table, use --format or hsstan summary."
        )


def report_fit(result: "AnyFit", out: Path | None = None, format_: str | None = None) -> None:
    """Save it, print its overview (or its summary, as CSV or JSON), and exit with status 3 unless it converged."""
    if out:
        result.save(out)  # first, since a closed pipe ends the command
    if format_ in (None, "text"):
        write_overview(result)
    else:
        write_table(result.summary(), str(format_))
    exit_unless_converged(result)


def write_overview(result: object, out: Path | None = None) -> None:
    # Advice opens or closes it. The tables in between hold the user's labels.
    first, *tables, last = str(result).split("\n\n")
    write_text("\n\n".join([in_flags(first), *tables, in_flags(last)]), out)


def exit_unless_converged(result: Any) -> None:
    if not result.converged:
        warn([(result.diagnostics() if hasattr(result, "diagnostics") else result).verdict()], ConvergenceWarning)
        click.get_current_context().exit(Status.NOT_CONVERGED)
