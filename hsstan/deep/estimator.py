"""What every variational network does: train, predict, report and save."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints, spaced
from hsstan.deep import prediction, pruning, report
from hsstan.deep.base import Trainable, check_sizes
from hsstan.deep.data import Inputs, Outcome, fitted_groups, new_group_codes, nothing_dropped
from hsstan.deep.fitted import Fitted
from hsstan.deep.layers import Layer
from hsstan.deep.likelihoods import Likelihood
from hsstan.deep.members import count_members, count_weights
from hsstan.deep.network import Network, Rows
from hsstan.deep.prediction import Drawn
from hsstan.deep.temperature import choose_temperature
from hsstan.deep.training import Schedule, Trained, train
from hsstan.deep.usage import with_usage
from hsstan.design.matrix import matrix_design
from hsstan.errors import (
    InputError,
    check_between,
    check_choice,
    check_count,
    check_flag,
    check_positive,
    seed_or,
)
from hsstan.families import FAMILIES, Family
from hsstan.machine import require_memory
from hsstan.models.options import checked_seed
from hsstan.progress import Progress
from hsstan.results.files import Stored, tagged, untagged
from hsstan.results.text import Account

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MEMBERS, _MEASURED_ROWS = 100, 2000


@dataclass(repr=False, eq=False)
class Estimator(Trainable[Fitted]):
    hidden: Sequence[int] = (50,)
    _: KW_ONLY
    family: Family | str | None = None
    members: int = 1
    temperature: float | None = None
    learning_rate: float = 0.015
    batch_size: int = 32
    max_steps: int = 50_000
    tolerance: float = 0.01
    standardize: bool = True
    seed: int | None = None
    progress: bool = True
    _prunes: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.hidden = check_sizes("hidden", self.hidden, 1)
        for name in ("members", "batch_size", "max_steps"):
            check_count(name, getattr(self, name), 1)
            setattr(self, name, int(getattr(self, name)))
        check_between("members", self.members, 1, _MOST_MEMBERS)
        check_between("learning_rate", self.learning_rate, 1e-6, 1)
        if self.temperature is not None:
            check_between("temperature", self.temperature, 1e-6, 1)
        check_positive("tolerance", self.tolerance)
        for name in ("standardize", "progress"):
            check_flag(name, getattr(self, name))
        self.seed = None if self.seed is None else checked_seed(self.seed)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._fitted and not name.startswith("_") and value != getattr(self, name, None):
            raise InputError(f"This network was trained, so {name} cannot change. Make a new one with that option.")
        super().__setattr__(name, value)

    @abstractmethod
    def _layers(self) -> tuple[Layer, ...]:
        """The last is the output layer."""

    @abstractmethod
    def _describe_priors(self) -> str: ...

    def _widths(self) -> Sequence[int]:
        return self.hidden

    def _image(self) -> tuple[int, ...]:
        return ()

    def _network(self, family: Family) -> Network:
        return Network(self._layers(), Likelihood(family.likelihood, getattr(family, "q", 0.5)), self._image())

    def fit(self, X: Any, y: Any) -> Self:
        """``X`` is an array or a table, and ``y`` has a value for each row."""
        return self._keep(self._train(X, y, self.family))

    def _train(self, X: Any, y: Any, family: Family | str | None, groups: Any = None) -> Fitted:
        self.__post_init__()  # options may have been set since
        with nothing_dropped():
            design, seed = matrix_design(X, y, (), None, "error"), checked_seed(self.seed)
        outcome, response = Outcome.of(design, family)
        inputs = Inputs.of(design, X, standardize=self.standardize, image=bool(self._image()))
        network, values = self._network(outcome.family), inputs.apply(X)[0]
        subjects, codes = fitted_groups(groups, X, design.index)
        if subjects and outcome.family.predictors:
            raise InputError("Group effects need a response of numbers or of two classes. Leave out groups.")
        (n, columns), widths = values.shape, (*self._widths(), outcome.family.n_predictors)
        sizes = network.sizes(max(len(inputs.columns), columns), widths)
        numbers = self.members * (sum(sizes) + len(subjects) * widths[-2]) + min(self.batch_size, n) * sum(widths)
        needed = 100.0 * numbers + 4e4 * sum(widths)
        require_memory(needed, f"A network of {sum(sizes):,} weights", "Use smaller layers.")
        rng, location = np.random.default_rng(seed), outcome.family.location(response, design.offset, design.weights)
        rows = Rows(*jax.device_put((values, response, codes)))

        def run(used: list[Ints], schedule: Schedule) -> Trained:
            starts = [network.start(rng, columns, widths, location, len(subjects)) for _ in used]
            return train(network, starts, rows, used, schedule, rng, Progress(self.progress))

        schedule = Schedule(self.learning_rate, self.batch_size, self.max_steps, self.temperature or 1, self.tolerance)
        if self.temperature is None:
            chosen = choose_temperature(network, outcome.family, rows, run, schedule, rng, self.members)
            schedule = replace(schedule, temperature=chosen)
        params, history, levelled = run([np.arange(n)] * self.members, schedule)
        some = Rows(*(own[spaced(n, _MEASURED_ROWS)] for own in jax.device_get(rows)))
        params = with_usage(network, outcome.family, params, some, rng)
        counts, losses = pruning.ladder(network, params, some) if self._prunes else (np.empty((0, 0), int), np.empty(0))
        return Fitted(
            inputs,
            outcome,
            params,
            history,
            counts,
            losses,
            converged=levelled,
            seed=seed,
            n_rows=n,
            subjects=subjects,
            full_weights=tuple(sizes),
            temperature=schedule.temperature,
            group_name=str(groups.name) if isinstance(groups, pd.Series) else "",
        )

    def _keep(self, fitted: Fitted) -> Self:
        self.seed = fitted.seed
        return super()._keep(fitted)

    def verdict(self) -> str:
        return report.verdict(self._trained)

    @property
    def history(self) -> pd.Series:
        """The objective for each row, less constants, by training step."""
        return report.history(self._trained)

    @property
    def relevance(self) -> pd.Series:
        """By input: the rms change in the linear predictor, to first order, if it is held at its mean."""
        return report.relevance(self._trained, self._image())

    @property
    def n_weights(self) -> int:
        """With the biases, over all members."""
        return count_members(self._trained.params) * sum(count_weights(self._trained.params))

    def summary(self) -> pd.DataFrame:
        """Each input's ``relevance``, from the highest down."""
        return self.relevance.sort_values(ascending=False, kind="stable").to_frame()

    def predict(self, X: Any, kind: str = "mean", *, level: float = 0.9, seed: int | None = None) -> pd.DataFrame:
        """``mean``, ``lower`` and ``upper``, or each class's probability. ``kind="response"`` includes the noise.

        They rest on random draws, whose ``seed`` is by default the network's.
        """
        return self._predict(X, kind, level, seed)

    def log_predictive(self, X: Any, y: Any) -> pd.Series:
        """The log predictive density of each row's response, in its own units."""
        return self._log_predictive(X, y)

    def _predict(self, X: Any, kind: str, level: float, seed: int | None, **grouping: Any) -> pd.DataFrame:
        seed = seed_or(seed, self._trained.seed)
        draws, index = self._draws(X, seed, **grouping)
        return prediction.table(self._trained.outcome.family, draws, index, kind, level, seed)

    def _log_predictive(self, X: Any, y: Any, **grouping: Any) -> pd.Series:
        (draws, index), outcome = self._draws(X, self._trained.seed, **grouping), self._trained.outcome
        values = outcome.encode(y, index, aligned=isinstance(X, pd.DataFrame))
        found = [prediction.log_density(outcome.family, values[rows], eta, own) for rows, eta, own in draws]
        return pd.Series(np.concatenate([[], *found]), index, name="log_predictive")

    def _draws(
        self, X: Any, seed: int, groups: Any = None, new_groups: str = "error"
    ) -> tuple[Iterator[Drawn], pd.Index]:
        fitted = self._trained
        (values, index), outcome = fitted.inputs.apply(X), fitted.outcome
        if groups is None and fitted.group_name and isinstance(X, pd.DataFrame):
            groups = X.get(fitted.group_name)
        subjects = new_group_codes(groups, fitted.subjects, X, index, new_groups)
        draws = self._standardised_draws(values, subjects, seed)
        classes = slice(None) if outcome.family.predictors else 0
        return (
            Drawn(rows, outcome.centre + outcome.scale * eta[..., classes], {"sigma": outcome.scale * own["sigma"]})
            for rows, eta, own in draws
        ), index

    def _standardised_draws(self, X: Floats, subjects: Ints, seed: int) -> Iterator[Drawn]:
        own = self._trained
        return prediction.variational_draws(self._network(own.outcome.family), own.params, X, subjects, seed)

    def plot(self, kind: str = "units", *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
        """The effects of the hidden ``"units"``, the ``top`` inputs' ``"relevance"``, or the ``"training"`` curve."""
        from hsstan.plots import networks

        check_choice("kind", kind, ("units", "relevance", "training"))
        check_count("top", top, 1)
        if kind == "units":
            return networks.plot_units([own["effect"] for own in self._trained.params["layers"][1:]], ax)
        if kind == "training":
            return networks.plot_training(self.history, ax)
        return networks.plot_relevance(self.summary()["relevance"][:top], ax)

    def _write(self, path: Path) -> None:
        family = self.family if isinstance(self.family, str | None) else tagged(self.family)
        options = {own.name: getattr(self, own.name) for own in fields(self)} | {"family": family}
        # A NumPy integer or flag would be written as a float, which the options' checks refuse on opening.
        options = {name: value.item() if isinstance(value, np.generic) else value for name, value in options.items()}
        self._trained.write(path, type(self).__name__, options)

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        options = stored.model["options"]
        if isinstance(options["family"], dict):
            options["family"] = untagged(options["family"], FAMILIES)
        found = cls(**options)
        fitted = Fitted.read(stored)
        found.seed = fitted.seed  # older files have a drawn seed only there
        found._fitted = fitted
        return found

    def _describe_options(self) -> str:
        return f"hidden={self.hidden}"

    def _account(self) -> Account:
        return report.account(
            self._trained, type(self).__name__, self._describe_priors(), self.relevance, self.verdict()
        )
