"""The commands together, and how each way of ending becomes an exit status."""

import sys
from typing import Any, NoReturn

import click

from hsstan.cli.doctor import doctor
from hsstan.cli.fit import fit
from hsstan.cli.messages import Status, complain, plain_warnings
from hsstan.cli.plot import plot
from hsstan.cli.predict import predict
from hsstan.cli.runs import collect, status
from hsstan.cli.select import select
from hsstan.cli.setup import setup
from hsstan.cli.submit import judge, submit, work
from hsstan.cli.summary import summary
from hsstan.errors import InputError, SamplingError, ToolchainError
from hsstan.version import __version__


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> NoReturn:
        options["standalone_mode"] = False  # so that click hands over its errors and the status
        try:
            with plain_warnings():
                sys.exit(super().main(*arguments, **options))
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            sys.exit(Status.BAD_INPUT)
        except click.UsageError as error:
            hint = f" See '{error.ctx.command_path} --help'." if error.ctx else ""
            complain("error", error.format_message() + hint)
            sys.exit(Status.BAD_INPUT)
        except InputError as error:
            complain("error", str(error))
            sys.exit(Status.BAD_INPUT)
        except (click.ClickException, ToolchainError, SamplingError, OSError, MemoryError) as error:
            # These may quote a compiler, whose lines are worth keeping.
            complain("error", str(error) or "Out of memory. Ask for more, or use fewer cores.", one_line=False)
            sys.exit(Status.FAILED)
        except click.Abort:
            sys.exit(Status.INTERRUPTED)


@click.group(
    "hsstan",
    cls=_Commands,
    commands=[fit, summary, predict, select, plot, submit, status, collect, work, judge, setup, doctor],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="The exit status is 0 for success, 1 for a failure, 2 for bad input and 3 for a fit that did not converge.",
)
@click.version_option(__version__, message="hsstan %(version)s")
def main() -> None:
    """Horseshoe regression, for many predictors and few real effects.

    \b
    hsstan fit "y ~ ." data.csv --out fit.nc
    hsstan predict fit.nc new.csv --out predictions.csv
    """
