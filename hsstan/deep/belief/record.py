"""Everything that a fitted network knows, as plain values; and its printed account."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hsstan.arrays import Floats
from hsstan.deep.base import check_sizes
from hsstan.deep.belief.layers import Network
from hsstan.errors import InputError, check_choice, check_count, check_size
from hsstan.results.text import Account

ACTIVE = 0.1  # the least influence of an active unit
_WIDEST = 500  # each child has a square matrix of this order


@dataclass(frozen=True)
class Settings:
    hidden: tuple[int, ...]
    method: str
    max_iterations: int
    validation: float
    draws: int
    seed: int

    def __post_init__(self) -> None:
        hidden = check_sizes("hidden", self.hidden, 1)
        if max(hidden) > _WIDEST:
            raise InputError(f"hidden has a layer of {max(hidden):,} units. Give at most {_WIDEST}.")
        check_choice("method", self.method, ("vb", "gibbs"))
        check_count("max_iterations", self.max_iterations, 1)
        check_count("draws", self.draws, 1)
        check_size("validation", self.validation)
        if self.validation > 0.5:
            raise InputError(f"validation={self.validation!r}: give the share of rows to hold out, from 0 to 0.5.")
        plain = {"hidden": hidden, "validation": float(self.validation)}
        for name, value in (plain | {"max_iterations": int(self.max_iterations), "draws": int(self.draws)}).items():
            object.__setattr__(self, name, value)  # NumPy's numbers are no JSON


@dataclass(frozen=True)
class BeliefRecord:
    settings: Settings
    columns: tuple[str, ...]
    n_rows: int
    n_held_out: int
    independent: float  # the mean log probability of the watched rows under independent columns
    stopped_early: bool
    networks: tuple[Network, ...]  # one variational posterior, or the draws of a chain
    history: Floats  # for each check: the layers so far, the iterations so far and the watched rows' mean bound
    bound: float  # of those rows, under ``networks``
    on: Floats  # the mean probability of each hidden unit, a layer at a time
    influence: Floats  # the sd of that over the rows, times the unit's largest weight

    @property
    def converged(self) -> bool:
        return self.stopped_early

    @property
    def units(self) -> pd.DataFrame:
        labels = [(layer, unit) for layer, size in enumerate(self.settings.hidden, start=1) for unit in range(size)]
        columns = {"on": self.on, "influence": self.influence, "active": self.influence > ACTIVE}
        return pd.DataFrame(columns, pd.MultiIndex.from_tuples(labels, names=["layer", "unit"]))

    @property
    def active_units(self) -> tuple[int, ...]:
        return tuple(np.asarray(self.units["active"].groupby("layer").sum()).tolist())

    @property
    def watched(self) -> str:
        return "held-out" if self.n_held_out else "fitted"


def unfinished(settings: Settings) -> str:
    return f"The bound was still rising after max_iterations={settings.max_iterations}. Fit again with more."


def account(record: BeliefRecord) -> Account:
    settings, iterations = record.settings, int(record.history[-1, 1])
    sizes = (f"{active} of {size}" for active, size in zip(record.active_units, settings.hidden, strict=True))
    method = f"variational Bayes, {iterations:,} iterations"
    remarks = ["Stopped when the bound no longer rose." if record.converged else unfinished(settings)]
    if settings.method == "gibbs":
        method = f"Gibbs, {settings.draws:,} draws after a warm-up of {iterations:,} sweeps"
        remarks.append("One chain explores one of the posterior's many modes, so there is no R-hat.")
    facts = [
        ("Model", "Sigmoid belief network, with a horseshoe on each hidden unit's weights"),
        ("Data", f"{record.n_rows:,} rows ({record.n_held_out:,} held out) of {len(record.columns):,} binary columns"),
        ("Units", f"{' and then '.join(sizes)} active"),
        ("Method", f"{method}, seed {settings.seed}"),
        (
            "Bound",
            f"{record.bound:,.2f} nats a {record.watched} row; independent columns give {record.independent:,.2f}",
        ),
    ]
    return Account(facts, [], remarks)
