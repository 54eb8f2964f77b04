"""The arguments and options that commands share, and what they mean to :func:`hsstan.fit`."""

import csv
import dataclasses
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from hsstan.cli.output import FORMATS
from hsstan.errors import InputError, quoted

if TYPE_CHECKING:
    import pandas as pd

Command = TypeVar("Command", bound=Callable[..., Any])
T = TypeVar("T")

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, readable=False, writable=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
MISSING = click.Choice(["error", "drop"])

_UNCHANGED = ("method", "chains", "draws", "min_ess", "seed", "cores", "threads", "missing", "weights", "time")
_SWITCHES = ("volatility", "standardize", "progress")
# Each option that belongs to one family: that family, and its field.
_FAMILY_OPTIONS = {
    "quantile": ("quantile", "q"),
    "link": ("bernoulli", "link"),
    "event": ("bernoulli", "event"),
    "classes": ("ordinal", "classes"),
}


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def switch(flag: str, name: str, value: bool, help_: str) -> Callable[[Command], Command]:
    """A flag that is None unless it is given, so that the library's default holds."""
    return click.option(flag, name, flag_value=value, default=None, help=help_)


def comma_separated(item: "click.ParamType[Any]") -> Callable[[click.Context, click.Parameter, str | None], Any]:
    def split(context: click.Context, option: click.Parameter, text: str | None) -> list[Any] | None:
        parts = next(csv.reader(text.splitlines(), skipinitialspace=True), []) if text is not None else None
        return None if parts is None else [item.convert(part, option, context) for part in parts]

    return split


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


quiet_option = switch("--quiet", "progress", False, "Show no progress. Warnings and errors still show.")
level_option = click.option("--level", type=float, help="The probability of each interval.  [default: 0.9]")
format_option = click.option(
    "--format", "format_", type=click.Choice(list(FORMATS.values())), help="How to write the table."
)
table_options = together(
    format_option, click.option("--out", type=OUTPUT, help="Write to this .txt, .csv or .json file, in that format.")
)
reading_options = together(
    click.option("--sheet", metavar="NAME", help="Which sheet of a workbook to read, if several hold tables."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The file's decimal mark, if its numbers leave that in doubt."
    ),
)
effort_options = together(
    click.option("--min-ess", type=float, help="Sample until every effective sample size reaches this."),
    click.option("--seed", type=int, help="Reproduces the result."),
    click.option("--cores", type=int, help="Chains at once.  [default: the CPUs allotted]"),
    quiet_option,
)
model_options = together(
    click.argument("formula"),
    click.argument("data", nargs=-1, required=True, type=INPUT),
    click.option(
        "--family",
        metavar="NAME",
        help="gaussian, student_t, quantile, bernoulli, binomial, poisson, negative_binomial, gamma, ordinal, "
        "categorical, weibull or cox.  [default: from the response]",
    ),
    click.option("--quantile", type=float, help="Fit this quantile of the response, such as 0.9."),
    click.option("--link", type=click.Choice(["logit", "probit"]), help="For a binary response."),
    click.option("--event", metavar="LABEL", help="Which value of a binary response is the event."),
    click.option(
        "--classes",
        metavar="A,B,C",
        callback=comma_separated(click.STRING),
        help="The classes of an ordinal response, from lowest to highest.",
    ),
    click.option(
        "--prior",
        metavar="NAME",
        help="Such as horseshoe, horseshoe_plus, r2d2, lasso or ridge.  [default: regularized_horseshoe]",
    ),
    click.option("--expected-nonzero", type=float, help="How many effects a horseshoe should expect."),
    click.option(
        "--prior-option",
        "prior_options",
        metavar="NAME=NUMBER",
        multiple=True,
        help="Any other setting of the priors, such as slab_scale=1 or free_scale=5. Repeat it for more.",
    ),
    click.option("--missing", type=MISSING, help="Refuse rows with missing values, or drop them.  [default: error]"),
    click.option("--weights", metavar="COLUMN", help="A row counts as often as its weight."),
    click.option("--time", metavar="COLUMN", help="The dates or times, for a formula with tv() terms."),
    switch("--volatility", "volatility", True, "With --time, let the size of the noise move too."),
    switch("--no-standardize", "standardize", False, "Put the priors on the columns' own units."),
    reading_options,
    click.option("--method", type=click.Choice(["auto", "nuts", "gibbs", "pathfinder"]), help="[default: auto]"),
    click.option("--chains", type=int, help="[default: 4]"),
    click.option("--draws", type=int, help="Exactly so many a chain.  [default: until converged]"),
    click.option("--threads", type=int, help="Threads inside a chain.  [default: where they pay]"),
    effort_options,
)


def fit_arguments(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """For ``hsstan.fit(**...)``, from the parameters of ``model_options``: the formula, the data, and what was given.

    The data are read here, into one table or a list of imputed ones. Other parameters are ignored.
    """
    chosen = {name: parameters[name] for name in (*_UNCHANGED, *_SWITCHES)}
    chosen |= {"family": _family(parameters), **_priors(parameters)}
    tables = [read_table(path, parameters["sheet"], parameters["decimal"]) for path in parameters["data"]]
    return {"formula": parameters["formula"], "data": tables if len(tables) > 1 else tables[0], **given(chosen)}


def read_table(path: Path, sheet: str | None, decimal: str | None, codes: Collection[str] = ()) -> "pd.DataFrame":
    from hsstan.design.files import read_file

    return read_file(path, sheet=sheet, decimal=decimal, codes=codes)


def look_up(flag: str, name: str, known: Mapping[str, T]) -> T:
    """By any of the spellings regularized_horseshoe, regularized-horseshoe and RegularizedHorseshoe()."""

    def key(text: str) -> str:
        return re.sub(r"[-_ ]|\(\)$", "", text).lower()

    for own, value in known.items():
        if key(own) == key(name):
            return value
    hint = " Give the name alone, and its settings as options." * ("(" in name)
    raise InputError(f"{flag} {name!r} is not available.{hint} Choose from {quoted(sorted(known), len(known))}.")


def _family(parameters: Mapping[str, Any]) -> Any:
    """An option of one family chooses that family."""
    from hsstan.families import FAMILIES

    family = None if parameters["family"] is None else look_up("--family", parameters["family"], FAMILIES)
    settings = {}
    for option, (owner, field) in _FAMILY_OPTIONS.items():
        if parameters[option] is not None:
            family = family or FAMILIES[owner]
            if family.name != owner:
                raise InputError(f"--{option} is for the {owner} family, not {family.name}. Leave one of them out.")
            settings[field] = parameters[option]
    return family and family(**settings)


def _priors(parameters: Mapping[str, Any]) -> dict[str, Any]:
    from hsstan.priors import PRIORS, BasePriors, RegularizedHorseshoe
    from hsstan.priors.dynamic import DoubleGamma, DynamicHorseshoe

    known: dict[str, Any] = PRIORS | {own.name: own for own in (DynamicHorseshoe, DoubleGamma)}
    default = RegularizedHorseshoe if parameters["time"] is None else DynamicHorseshoe
    name = parameters["prior"]
    prior = default if name is None else look_up("--prior", name, known)
    settings = dict(map(_setting, parameters["prior_options"]))
    settings |= given({"expected_nonzero": parameters["expected_nonzero"]})
    fields, base_fields = ([field.name for field in dataclasses.fields(own)] for own in (prior, BasePriors))
    if unknown := [key for key in settings if key not in fields + base_fields]:
        raise InputError(
            f"The {prior.name} prior has no setting {quoted(unknown)}. Choose from {quoted(fields + base_fields)}."
        )
    base = {key: settings.pop(key) for key in base_fields if key in settings}
    return {
        "prior": prior(**settings) if name or settings else None,
        "base_priors": BasePriors(**base) if base else None,
    }


def _setting(text: str) -> tuple[str, float]:
    name, _, number = text.partition("=")
    try:
        return name.strip().replace("-", "_"), float(number)
    except ValueError:
        raise InputError(f"--prior-option {text!r}: give a name and a number, as in slab_scale=1.") from None
