"""``fit_many``: one model for many responses or subsets."""

import inspect
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from hsstan.api.fit import Fit
from hsstan.api.graph import MultiFit
from hsstan.api.regression import fit
from hsstan.api.series import DynamicFit
from hsstan.design.batch import Member, members
from hsstan.design.tables import as_table
from hsstan.errors import DataWarning, InputError, Notice, collected_warnings, listing, quoted, suggestion, warn
from hsstan.labels import file_name, shortened
from hsstan.models.jobs import map_jobs
from hsstan.models.options import Options

AnyFit = Fit | DynamicFit | MultiFit


class Fits(Mapping[Hashable, AnyFit]):
    """The fits of :func:`fit_many` that succeeded, by key. ``errors`` has the exception of each that did not."""

    def __init__(self, fits: dict[Hashable, AnyFit], errors: dict[Hashable, Exception], names: list[str]) -> None:
        self._fits, self.errors, self._names = fits, errors, names

    def __getitem__(self, key: Hashable) -> AnyFit:
        if key in self.errors:
            raise KeyError(f"The fit of {key!r} failed: {self.errors[key]}")
        return self._fits[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @property
    def converged(self) -> bool:
        """Whether every fit succeeded and converged."""
        return not self.errors and all(own.converged for own in self.values())

    def summary(self, **options: Any) -> pd.DataFrame:
        """Every fit's ``summary(**options)``, under its key."""
        tables = {key: own.summary(**options) for key, own in self.items()}
        if len({table.index.nlevels for table in tables.values()}) > 1:
            raise InputError("These fits are of kinds whose rows are labelled unalike. Summarise each by its key.")
        return pd.concat(tables, names=self._names)

    def __repr__(self) -> str:
        verdicts = {key: f"Failed: {error}" for key, error in self.errors.items()}
        verdicts |= {
            key: own.diagnostics().verdict() for key, own in sorted(self.items(), key=lambda x: x[1].converged)
        }
        count = sum(own.converged for own in self.values())
        lines = [f"{shortened(repr(key))}: {shortened(text, 100)}" for key, text in verdicts.items()]
        head = f"{len(verdicts)} fits: {count} converged, {len(self) - count} did not, {len(self.errors)} failed."
        return "\n".join([head, *lines[:20], *["..."] * (len(lines) > 20)])


class _Outcome(NamedTuple):
    result: AnyFit | Exception
    notices: Sequence[Notice] = ()


def fit_many(
    formula: str | Sequence[str] | Mapping[Hashable, str],
    data: Any,
    *,
    responses: Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    **options: Any,
) -> Fits:
    """Fit many responses, subsets or formulas. Each program compiles once, and one failure does not lose the others.

    Parameters
    ----------
    formula
        One formula, a list of them, or a mapping from names to them.
    data
        A table or a path, or a mapping from names to those.
    responses
        Columns, each to be fitted by a formula with no left side, such as ``"~ ."``. None is a predictor of another.
    by
        A column, or several, whose levels are fitted apart.
    options
        Those of :func:`hsstan.fit`. Each fit is the one that it would give, with the same seed. ``executor`` runs
        whole fits, and ``run_dir`` gets a run folder for each.

    Returns
    -------
    A mapping. Its keys are the data's names, the levels, the formulas and the responses, in a tuple if several vary.
    """
    known = inspect.signature(fit).parameters
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"fit_many has no option {quoted(unknown)}.{suggestion(unknown[0], known)}")
    defaults = {name: own.default for name, own in known.items()}
    settings = Options.of(defaults | options | {"prior": None})
    plan, folder = settings.plan(), settings.folder
    names, shared, batch = members(formula, data, responses, by, options.get("weights"), settings.missing)
    options = {name: value for name, value in options.items() if name != "executor"} | {"progress": False}

    def run(member: Member, cores: int) -> _Outcome:
        run_dir = folder.path / file_name(member.key) if folder else None
        with collected_warnings() as notices:
            try:
                table = as_table(shared if member.data is None else member.data).drop(columns=list(member.hidden))
                own: dict[str, Any] = options | {"cores": cores, "run_dir": run_dir, "weights": member.weights}
                return _Outcome(fit(member.formula, table, **own), notices)
            except Exception as error:  # one failure must not lose the others
                return _Outcome(error.with_traceback(None), notices)

    venue = settings.batch_venue()
    size = max(_bytes_needed(shared if own.data is None else own.data, plan.chains * plan.most_stored) for own in batch)
    found = map_jobs(run, batch, plan.cores, venue, f"Fitting {len(batch):,} models", bytes_each=size, if_lost=_Outcome)
    return _gathered(dict(zip((own.key for own in batch), found, strict=True)), names)


def _bytes_needed(data: Any, draws: int) -> float:
    if isinstance(data, pd.DataFrame):
        return 1e8 + 8.0 * data.shape[1] * (12 * len(data) + 2 * draws)
    return 1e8 + 100.0 * (data.stat().st_size if data.is_file() else 0)


def _gathered(outcomes: dict[Hashable, _Outcome], names: list[str]) -> Fits:
    errors = {key: own.result for key, own in outcomes.items() if isinstance(own.result, Exception)}
    if len(errors) == len(outcomes):
        raise next(iter(errors.values()))
    keys_of: dict[Notice, list[Hashable]] = {}
    for key, own in outcomes.items():
        for notice in own.notices:
            keys_of.setdefault(notice, []).append(key)
    for (message, category), keys in keys_of.items():
        warn([f"{quoted(keys, 4)}: {message}"], category)
    if errors:
        causes = listing((f"{key!r} ({shortened(str(error), 150)})" for key, error in errors.items()), 3)
        warn([f"{len(errors)} of {len(outcomes)} fits failed, and are in .errors: {causes}"], DataWarning)
    return Fits(
        {key: own.result for key, own in outcomes.items() if not isinstance(own.result, Exception)}, errors, names
    )
