"""What the commands say on standard error, in the command line's terms."""

import ast
import re
import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import click

from hsstan.errors import ConvergenceWarning, DataWarning


class Status(IntEnum):
    FAILED = 1
    BAD_INPUT = 2
    NOT_CONVERGED = 3
    INTERRUPTED = 130


# All but the line feed, and with them those that reorder a line.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_KEYWORDS = (
    "chains|cores|draws|event|family|groups|kind|level|max_terms|method|min_ess|missing|new_groups|prior|run_dir|seed"
    "|steps|task|threads|times?|tolerance|top|volatility|weights"
)
_PHRASES = {
    "hsstan.fit('y ~ tv(x) + z', data, time='date')": 'hsstan fit "y ~ tv(x) + z" data.csv --time date',
    "predict(data, 'survival', times=[30, 365])": "--times 30,365",
    "hsstan.DynamicHorseshoe(), hsstan.DoubleGamma() or hsstan.Horseshoe()": (
        "dynamic_horseshoe, double_gamma or horseshoe"
    ),
    "Convert them with pandas.to_datetime and a format, or to floats": "Write them as 2024-01-31, or as 202401.0",
    ", or convert them with pandas.to_datetime": "",
    ", or in Python with pandas.read_excel(path, sheet_name=...)": "",
    ", or in Python use pandas.read_csv": "",
    ", or make the column an ordered Categorical": "",
    ", or use forecast() for the next ones": "",
    ", or pass a table": "",
    "on the command line ": "",
    "A list as data holds": "Several DATA files are",
    "Call hsstan.fit": "Run hsstan fit",
    "Raise max_terms": "Raise --max-terms",
    "prior=hsstan.Ridge()": "--prior ridge",
    "exponentiate=True": "--exponentiate",
    "standardize=False": "--no-standardize",
    "use standardize=True with": "leave out --no-standardize, and use",
    "validate=False": "--no-validate",
    "k=, groups= and folds=": "--folds and --groups",
}
_SYNTAX = re.compile(
    rf"family=hsstan\.Ordinal\(\[(?P<classes>.*?)\]\)|family=hsstan\.Bernoulli\(event=(?P<event>{_QUOTED})\)"
    rf"|(?<!\S)(?P<keyword>{_KEYWORDS})=(?!=)(?P<value>{_QUOTED}|-?\w+(?:\.\d+)?)?"
    rf"|(?<!\w)(?:{_QUOTED})"  # a user's label, which is passed over
)


def printable(text: str) -> str:
    r"""With no character that a terminal would obey. The escapes are also JSON's.

    >>> print(printable("\x1b[31mred"))
    \u001b[31mred
    """
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def in_flags(message: str) -> str:
    """A message of the library's, with options in place of its keyword arguments.

    >>> in_flags("Column 'seed=1' has gaps. Pass missing='drop', or min_ess=50.")
    "Column 'seed=1' has gaps. Pass --missing drop, or --min-ess 50."
    """
    for python, shell in _PHRASES.items():
        message = message.replace(python, shell)
    return _SYNTAX.sub(_flag, message)


def _flag(found: re.Match[str]) -> str:
    if found["classes"]:
        return f"--classes {shlex.quote(','.join(map(ast.literal_eval, re.findall(_QUOTED, found['classes']))))}"
    if not (found["keyword"] or found["event"]):
        return found[0]
    flag, value = f"--{(found['keyword'] or 'event').replace('_', '-')}", found["value"] or found["event"] or ""
    bare = re.sub(r"^'(\w+)'$", r"\1", value)
    return f"{flag} {bare}".rstrip()


def complain(heading: str, message: str, *, one_line: bool = True) -> None:
    text = re.sub(r"\s*\n\s*", " ", message) if one_line else message
    click.echo(f"hsstan: {heading}: {printable(in_flags(text))}", err=True)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning once, as one line with no source code."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            complain("warning", str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.simplefilter("always", DataWarning)
        warnings.showwarning = show
        yield
