"""The arguments of ``fit_many``, as a formula and a table for each fit."""

import itertools
import os
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from hsstan.design.columns import Columns, require_columns
from hsstan.design.missing import keep_rows
from hsstan.design.response import with_weights
from hsstan.design.syntax import Column, unparse
from hsstan.design.tables import as_table
from hsstan.errors import InputError, quoted

Key = tuple[Hashable, ...]


class Member(NamedTuple):
    key: Hashable
    formula: str
    data: Any  # a table or a path, or None for the table that all share
    hidden: tuple[str, ...]  # the other responses
    weights: Any


def members(
    formula: Any, data: Any, responses: Any, by: Any, weights: Any, missing: str
) -> tuple[list[str], pd.DataFrame | None, list[Member]]:
    """What each part of a key names, any table that all share, and the fits."""
    responses, by = _names("responses", responses), _names("by", by)
    several = isinstance(data, Mapping) and all(map(_is_table, data.values()))
    names = ["data"] * several + by + ["formula"] * (not isinstance(formula, str)) + ["response"] * bool(responses)
    if not names:
        raise InputError("That is one fit. Give responses=, by=, several formulas or a mapping of tables.")
    sources = {(name,): own for name, own in data.items()} if several else {(): data}
    shared = None if several or by else as_table(data)
    tables: list[tuple[Key, Any, Any]] = [((), None, weights)]
    if shared is not None:
        require_columns(responses, shared.columns.tolist())
    else:
        tables = [own for key, table in sources.items() for own in _subsets(key, table, by, weights, missing)]
    found = [
        Member(key if len(key := own + name) > 1 else key[0], text, table, hidden, its_weights)
        for (own, table, its_weights), (name, text, hidden) in itertools.product(tables, _formulas(formula, responses))
    ]
    if not found:
        raise InputError("There is nothing to fit. Give at least one formula and one table.")
    if repeated := [key for key, count in Counter(own.key for own in found).items() if count > 1]:
        raise InputError(f"{quoted(repeated)} is asked for twice. Give each once.")
    return names, shared, found


def _names(option: str, given: Any) -> list[str]:
    names = [] if given is None else [given] if isinstance(given, str | int) else list(given)
    if given is not None and not names:
        raise InputError(f"{option} is empty. Name some columns, or leave it out.")
    return list(map(str, names))


def _is_table(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) or hasattr(value, "columns")


def _subsets(key: Key, data: Any, by: list[str], weights: Any, missing: str) -> Iterator[tuple[Key, Any, Any]]:
    if not by:
        # A file is read by its own fit, so that a bad one fails alone.
        is_path = isinstance(data, str | os.PathLike)
        yield key, Path(data).expanduser().absolute() if is_path else as_table(data), weights
        return
    table, weights = with_weights(as_table(data), weights)
    columns = Columns(table, by)
    codes = pd.DataFrame({name: columns.labels(name).codes for name in by})
    complete = (codes >= 0).all(axis=1).to_numpy()
    keep_rows(complete, {name: count for name in by if (count := int((codes[name] < 0).sum()))}, missing, 1)
    for _, own in codes[complete].groupby(by):
        rows = table.iloc[own.index]
        levels = tuple(rows[name].iloc[:1].tolist()[0] for name in by)
        yield key + levels, rows.drop(columns=by), weights


def _formulas(given: Any, responses: Sequence[str]) -> Iterator[tuple[Key, str, tuple[str, ...]]]:
    named: list[tuple[Key, Any]] = [((), given)]
    if isinstance(given, Mapping | list | tuple):
        named = [((name,), given[name] if isinstance(given, Mapping) else name) for name in given]
    for key, text in named:
        if not isinstance(text, str):
            raise InputError(f"A formula is text, such as 'y ~ .', not {text!r}.")
        if bool(responses) != text.lstrip().startswith("~"):
            raise InputError(f"{text!r}: with responses=, and only then, a formula has no left side, as in '~ .'.")
        if not responses:
            yield key, text, ()
        for name in responses:
            yield (
                (*key, name),
                f"{unparse(Column(name))} {text.strip()}",
                tuple(own for own in responses if own != name),
            )
