"""What users call."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from hsstan.deep.base import Trainable
from hsstan.deep.belief import prediction, storage
from hsstan.deep.belief.binary import Binary, read_binary
from hsstan.deep.belief.record import ACTIVE, BeliefRecord, Settings, account, unfinished
from hsstan.deep.belief.training import train
from hsstan.errors import InputError, check_choice, check_count, check_flag, check_level, seed_or
from hsstan.machine import one_blas_thread, require_memory
from hsstan.models.options import checked_seed
from hsstan.progress import Progress
from hsstan.results.files import Stored
from hsstan.results.summary import interval
from hsstan.results.text import Account

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SigmoidBeliefNetwork(Trainable[BeliefRecord]):
    """A generative model of binary rows: layers of binary units, each a logistic regression on the one above.

    A horseshoe on each unit's weights turns off the units that the data do not need.

    Parameters
    ----------
    hidden
        The number of units in each layer, from the one next to the data up.
    method
        ``"vb"`` is mean-field variational Bayes, and ``"gibbs"`` samples the posterior.
    max_iterations
        The most for each layer that is added. Training, or the warm-up, stops sooner when the bound no longer rises.
    validation
        The share of rows, up to 1,000 of them, that is held out to watch the bound on. With 0, fitted rows are watched.
    draws
        The networks that Gibbs sampling keeps, five sweeps apart.
    seed
        Reproduces the fit. By default one is drawn, and kept as ``seed``.
    progress
        Show progress on standard error.
    """

    def __init__(
        self,
        hidden: int | Iterable[int] = (50,),
        *,
        method: str = "vb",
        max_iterations: int = 500,
        validation: float = 0.1,
        draws: int = 20,
        seed: int | None = None,
        progress: bool = True,
    ) -> None:
        check_flag("progress", progress)
        sizes = tuple(hidden) if isinstance(hidden, Iterable) else (hidden,)
        self._settings = Settings(sizes, method, max_iterations, validation, draws, checked_seed(seed))
        self._progress = Progress(progress)

    def fit(self, X: Any) -> Self:
        """``X`` is an array or a table of 0 and 1, or of False and True."""
        data = read_binary(X, least=2)
        with one_blas_thread():
            record = train(data.values, data.columns, self._settings, self._progress)
        return self._keep(record)

    @property
    def seed(self) -> int:
        return self._settings.seed

    @property
    def method(self) -> str:
        return self._settings.method

    def verdict(self) -> str:
        return "Converged: the bound levelled off." if self.converged else unfinished(self._settings)

    @property
    def active_units(self) -> tuple[int, ...]:
        """How many of each layer's units are in use."""
        return self._trained.active_units

    @property
    def weights(self) -> pd.DataFrame:
        """The posterior mean of each column's weight on each unit of the first layer, and of its bias."""
        means = np.mean([network[0].mean for network in self._trained.networks], axis=0)
        return pd.DataFrame(means, list(self._trained.columns), [*self._unit_names(1), "bias"])

    def summary(self) -> pd.DataFrame:
        """For each hidden unit: how often it is ``on``, its ``influence``, and whether that makes it ``active``."""
        return self._trained.units

    def transform(self, X: Any, *, layer: int = 1) -> pd.DataFrame:
        """The probability that each unit of a hidden layer is on, given each row."""
        check_count("layer", layer, 1)
        if layer > len(self._settings.hidden):
            raise InputError(f"layer={layer}: give a hidden layer from 1 to {len(self._settings.hidden)}.")
        data = self._read(X)
        hidden = prediction.hidden_probabilities(self._trained.networks, data.values)[layer - 1]
        return pd.DataFrame(hidden, data.rows, self._unit_names(layer))

    def predict(self, X: Any, *, level: float | None = None, seed: int | None = None) -> pd.DataFrame:
        """The probability of each cell, given the hidden units that its row implies.

        With a ``level`` such as 0.9, the result has the tables ``["mean"]``, ``["lower"]`` and ``["upper"]``.
        They rest on random draws, whose ``seed`` is by default the network's.
        """
        if level is not None:
            check_level(level)
        data, rng = self._read(X), np.random.default_rng(seed_or(seed, self.seed))
        found = np.empty((1 if level is None else 3, *data.values.shape))
        for part, draws in prediction.reconstructions(rng, self._trained.networks, data.values):
            found[0, part] = draws.mean(axis=0)
            if level is not None:
                found[1:, part] = interval(draws, level)
        tables = [pd.DataFrame(own, data.rows, list(data.columns)) for own in found]
        return tables[0] if level is None else pd.concat(tables, axis=1, keys=["mean", "lower", "upper"])

    def log_predictive(self, X: Any, *, draws: int | None = None) -> pd.Series:
        """A lower bound on the log probability of each row, in nats.

        By default it is the mean-field bound. With ``draws`` it is an importance-sampling estimate, which is too low
        on average and nears the truth as they grow.
        """
        data, networks = self._read(X), self._trained.networks
        if draws is None:
            values = prediction.log_bound(networks, data.values)
        else:
            check_count("draws", draws, 1)
            values = prediction.log_estimate(np.random.default_rng(self.seed), networks, data.values, draws)
        return pd.Series(values, data.rows, name="log_predictive")

    def sample(self, n: int, *, seed: int | None = None) -> pd.DataFrame:
        """New rows of 0 and 1. Without a ``seed`` each call gives others."""
        check_count("n", n, 1)
        record, rng = self._trained, np.random.default_rng(checked_seed(seed))
        require_memory(n * (24.0 + 2 * len(record.columns)), f"Drawing {n:,} rows", "Draw fewer at a time.")
        return pd.DataFrame(prediction.generate(rng, record.networks, n), columns=list(record.columns))

    def plot(self, kind: str = "units", *, ax: "Axes | None" = None) -> "Axes":
        """``"units"`` shows each unit's influence, and ``"training"`` the bound at each check."""
        from hsstan.plots import networks

        check_choice("kind", kind, ("units", "training"))
        if kind == "units":
            return networks.plot_influences(self.summary()["influence"], ACTIVE, ax)
        return networks.plot_bounds(self._trained.history, self._trained.watched, ax)

    def _write(self, path: Path) -> None:
        storage.write(self._trained, path)

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        record = storage.from_file(stored)
        network = cls(**asdict(record.settings))
        network._fitted = record
        return network

    def _describe_options(self) -> str:
        return f"hidden={self._settings.hidden}, method={self.method!r}"

    def _account(self) -> Account:
        return account(self._trained)

    def _read(self, X: Any) -> Binary:
        return read_binary(X, self._trained.columns)

    def _unit_names(self, layer: int) -> list[str]:
        return [f"h{unit}" for unit in range(self._settings.hidden[layer - 1])]
