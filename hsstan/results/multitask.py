"""What a fit of several tasks keeps, and the tables made from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from hsstan.arrays import Bools, Floats, Ints
from hsstan.design.numeric import Selection
from hsstan.design.recipe import Recipe
from hsstan.design.scaling import Scaling
from hsstan.design.tasks import Name
from hsstan.errors import check_level, quoted
from hsstan.labels import shortened
from hsstan.results.text import Account, formula_fact, noted, rows_used

TOLERANCE = 0.05  # in posterior sds: the Monte Carlo error of 400 effective draws
SHARING = {
    "correlation": "a correlation of rank {rank} between the features' relevances",
    "scales": "one local scale for each feature",
    "none": "tau alone",
}


@dataclass(frozen=True)
class MultitaskModel:
    formula: str | None
    task: str | None  # the column
    recipe: Recipe | Selection
    matrix_columns: tuple[str, ...] | None
    tasks: tuple[Name, ...]
    sharing: str
    missing: str
    n_dropped: int
    seed: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class TaskData:
    """In the data's own units, but for ``scale``, which divides the columns."""

    X: Floats
    y: Floats
    codes: Ints
    scale: Floats
    index: pd.Index

    @cached_property
    def rows(self) -> list[Ints]:
        return np.split(np.argsort(self.codes, kind="stable"), np.cumsum(np.bincount(self.codes))[:-1])

    @cached_property
    def centres(self) -> Floats:
        return np.array([self.X[rows].mean(axis=0) for rows in self.rows])

    @cached_property
    def outcomes(self) -> Scaling:
        """Of each task's response."""
        each = [Scaling.of(self.y[rows, None], np.ones(len(rows))) for rows in self.rows]
        centre, sd = np.array([(own.centre[0], own.sd[0]) for own in each]).T
        return Scaling(centre, sd, sd)

    def standardised(self, task: int) -> tuple[Floats, Floats]:
        rows, outcomes = self.rows[task], self.outcomes
        y = (self.y[rows] - outcomes.centre[task]) / outcomes.sd[task]
        return (self.X[rows] - self.centres[task]) / self.scale, y


@dataclass(frozen=True)
class Hyperparameters:
    tau: float
    noise: tuple[float, float] | None  # the mean and variance of log sigma over the tasks, if it was learned
    log_evidence: float
    levelled: bool


@dataclass(frozen=True)
class Approximation:
    """On the standardised scale. Most have a row for each task and a column for each term."""

    mean: Floats
    sd: Floats
    site_mean: Floats
    site_variance: Floats
    sigma: Floats
    movement: Floats  # of each task's means in the last iterations, in sds
    strained: Bools  # by task: whether it was stilled only by narrowing its sites
    loadings: Floats  # P, with a row for each shrunk term
    cavities: Floats  # under shared scales: by task (earlier fits' too) and shrunk term, the mean and the variance


@dataclass(frozen=True)
class MultitaskRecord:
    model: MultitaskModel
    data: TaskData
    learned: Hyperparameters
    found: Approximation

    @cached_property
    def terms(self) -> pd.Index:
        return pd.Index(self.model.recipe.labels(), name="term")

    @cached_property
    def tasks(self) -> pd.Index:
        return pd.Index(self.model.tasks, name=self.model.task or "task")

    @property
    def units(self) -> Floats:
        return self.data.outcomes.sd[:, None] / self.data.scale

    @property
    def unsettled(self) -> Bools:
        return self.found.strained | ~(self.found.movement <= TOLERANCE)

    @property
    def converged(self) -> bool:
        return self.learned.levelled and not self.unsettled.any()

    def by_task(self, standardised: Floats) -> pd.DataFrame:
        return pd.DataFrame(standardised * self.units, self.tasks, self.terms)

    def correlation(self, chosen: Ints | slice = slice(None)) -> pd.DataFrame:
        """Among the shrunk terms. Only its size is identified, since flipping a latent's sign changes nothing."""
        P, terms = self.found.loadings[chosen], self.terms[~self.model.recipe.free()][chosen]
        loadings = P / np.sqrt(1 + np.vecdot(P, P))[:, None]
        values = loadings @ loadings.T
        np.fill_diagonal(np.abs(values, out=values), 1)
        return pd.DataFrame(values, terms, terms, copy=False)

    def largest(self, count: int, *, shrunk: bool = False) -> Ints:
        """Positions among all terms, or among the shrunk ones."""
        size = np.square(self.found.mean).sum(axis=0)
        return np.argsort(-size[~self.model.recipe.free()] if shrunk else -size, kind="stable")[:count]

    def table(self, level: float) -> pd.DataFrame:
        mean, sd = (self.found.mean * self.units).ravel(), (self.found.sd * self.units).ravel()
        columns = {"mean": mean, "sd": sd} | normal_interval(mean, sd, level)
        return pd.DataFrame(columns, pd.MultiIndex.from_product([self.tasks, self.terms]))

    def verdict(self) -> str:
        movement = self.found.movement
        if self.converged:
            return f"Converged: in the last iterations no mean moved by more than {max(movement.max(), 0.001):.1g} sd."
        if self.unsettled.any():
            return (
                f"Not converged: expectation propagation found no fixed point for task "
                f"{quoted(self.tasks[self.unsettled].tolist(), 4)}, so those estimates are rough. Many highly "
                "correlated columns cause this. Sample those tasks with hsstan.fit, or try another sharing=."
            )
        return "Not converged: the evidence was still climbing. Give sigma=, tau= or a lower rank=."


def normal_interval(mean: Floats, sd: Floats, level: float) -> dict[str, Floats]:
    check_level(level)
    reach = special.ndtri((1 + level) / 2) * sd
    return {"lower": mean - reach, "upper": mean + reach}


def account(record: MultitaskRecord) -> Account:
    model, data, found = record.model, record.data, record.found
    n_free, sigma = int(model.recipe.free().sum()), found.sigma * data.outcomes.sd
    columns = f"{len(record.terms) - n_free:,} shrunk and {n_free:,} free columns"
    facts = [
        formula_fact(model.formula),
        ("Data", f"{len(record.tasks):,} tasks, {rows_used(len(data.y), model.n_dropped)}; {columns}"),
        ("Sharing", SHARING[model.sharing].format(rank=found.loadings.shape[1])),
        ("Scales", f"tau {record.learned.tau:.3g}, on standardised data; sigma {sigma.min():.3g} to {sigma.max():.3g}"),
        ("Method", f"expectation propagation (approximate), seed {model.seed}"),
        ("Evidence", f"{record.learned.log_evidence:,.1f}, as a log"),
    ]
    shown = record.largest(10)
    effects, clear = (found.mean * record.units)[:, shown], np.abs(found.mean[:, shown]) > 2 * found.sd[:, shown]
    table = pd.DataFrame(
        {
            "tasks": clear.sum(axis=0),
            "least": effects.min(axis=0),
            "median": np.median(effects, axis=0),
            "most": effects.max(axis=0),
        },
        record.terms[shown].map(shortened).rename(None),
    )
    caption = "The largest effects over the tasks, and in how many each is over 2 sds from zero:"
    return Account(facts, [(caption, table)], [record.verdict(), *noted(model.notes)])
