"""No model's answer depends on the units or the origin of a column, or on the order of rows or columns.

Each model is fitted with several seeds, which measures its Monte Carlo error. A fit to the changed table must
then look like one more of those. A model with nothing random in it must agree up to rounding.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hsstan
from hsstan.design.scaling import Scaling

pytestmark = pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning")
N, SEEDS = 60, 12
FALSE_ALARM = 1e-3  # for one model, over all its numbers
ROUNDING = 1e-6
COLUMNS = ["x1", "x2", "x3", "x4"]
ENDS = ["mean", "lower", "upper"]


def plain_table():
    """x1 and x2 have effects, and x4 has two values."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(N, 4)), columns=COLUMNS).assign(x4=rng.integers(2, size=N))
    table = table.assign(arm=rng.choice(list("abc"), N), site=rng.choice(list("pqrst"), N), time=np.arange(N))
    eta, noise = table.x1 - 0.7 * table.x2, rng.normal(size=(4, N))
    return table.assign(
        y=eta + 0.5 * noise[0],
        y2=table.x1 + 0.5 * noise[0] + noise[1],
        wave=2.0 * (table.time > N / 2) + 0.5 * noise[2],
        case=np.where(eta + noise[0] > 0, "case", "control"),
        grade=np.digitize(eta + noise[0], [-0.6, 0.6]),
        count=rng.poisson(np.exp(0.5 + 0.5 * eta)),
        span=rng.exponential(np.exp(-eta)),
        event=noise[3] < 1,
        exposure=rng.uniform(0.5, 2, N),
    )


@dataclass(frozen=True)
class Study:
    """The table in another unit, with what turns its results back."""

    seed: int
    unit: float = 1
    origin: float = 0
    shuffled: bool = False

    @property
    def table(self):
        table = plain_table()
        for names, unit in ((["x1", "x4", "time"], 1 / self.unit), (["x2", "x3", "y", "y2", "wave"], self.unit)):
            table[names] = (table[names] + self.origin) * unit
        table[["span", "exposure"]] *= self.unit
        return table.sample(frac=1, random_state=self.seed).iloc[:, ::-1] if self.shuffled else table

    def having(self, *names):
        """With the predictors, in this table's order of columns."""
        table = self.table
        return table[[name for name in table if name in (*COLUMNS, *names)]]

    @property
    def new(self):
        return self.table.loc[[0, 20, 40]]

    @property
    def quiet(self):
        return {"seed": self.seed, "progress": False}

    @property
    def short(self):
        return self.quiet | {"chains": 1, "draws": 1000}

    def level(self, values):
        return values / self.unit - self.origin

    def size(self, values):
        return values / self.unit


def effects(fit):
    found = fit.summary(per_sd=True)
    return found.loc[found.index.get_level_values("term") != "(Intercept)", ["mean", "sd"]]


def gaussian(study, right=".", more=("arm",), **options):
    fit = hsstan.fit(f"y ~ {right}", study.having("y", *more), **study.short, **options)
    predicted = fit.predict(study.new, kind="response")
    return [study.size(effects(fit)), study.level(predicted), fit.summary()["shrinkage"]]


def smooth(study, **options):
    fit = hsstan.fit("y ~ s(x1, k=6) + s(x2, toward='zero', k=6) + x3", study.table, **study.short, **options)
    return [study.level(fit.predict(study.new)), fit.smooths()["nonlinear"]]


def matrix(study, response="y", **options):
    X = study.having()
    fit = hsstan.fit_matrix(X.to_numpy(), study.table[response].to_numpy(), names=list(X), **study.short, **options)
    found = effects(fit), fit.predict(study.new[X.columns].to_numpy())
    return [study.size(found[0]), study.level(found[1])] if response == "y" else found


def family(study, left, name, **options):
    fit = hsstan.fit(f"{left} ~ {' + '.join(study.having())}", study.table, family=name, **study.short, **options)
    predicted = fit.predict(study.new, kind="hazard_ratio" if "Surv" in left else "mean")
    # Thresholds move with the origin.
    return [effects(fit).loc[COLUMNS], study.size(predicted) if left == "span" else predicted]


def responses(study):
    left = " + ".join(name for name in study.table if name in ("y", "y2"))
    fit = hsstan.fit(f"{left} ~ .", study.having("y", "y2"), **study.short)
    predicted = fit.predict(study.new)
    return [study.size(effects(fit)), study.level(predicted), fit.graph.partial_correlation]


def trend(study, order):
    fit = hsstan.trend_filter(study.table.wave, order, time=study.table.time, **study.short)
    return [study.level(fit.trend.loc[[0, 20, 40]]), study.level(fit.forecast(1)["mean"].to_numpy())]


def moving(study):
    fit = hsstan.fit("y ~ tv(1 + x1) + .", study.having("y", "time"), time="time", **study.short)
    return [study.level(fit.predict(study.new))]


def means(study):
    table = study.table
    fit = hsstan.normal_means(table.span, table.exposure)
    return [study.size(fit.summary()[ENDS]), fit.shrinkage]


def counts(study):
    fit = hsstan.sparse_counts(study.table["count"], study.table.exposure)
    return [fit.summary()[ENDS] * study.unit, fit.shrinkage]


def graph(study):
    fit = hsstan.graphical(study.having("y"), **study.short)
    sd = study.having("y").std()
    return [fit.partial_correlation, fit.precision * np.outer(sd, sd)]


def tasks(study, sharing):
    fit = hsstan.multitask("y ~ .", study.having("y", "arm"), task="arm", sharing=sharing, **study.quiet)
    return [study.level(fit.predict(study.new)), fit.tau]


def search(study, right):
    fit = hsstan.model_search(f"y ~ {right}", study.having("y", "arm"), **study.quiet)
    inclusion = fit.inclusion.rename(lambda term: ":".join(sorted(term.split(":"))))
    return [inclusion, study.level(fit.predict(study.new))]


def selection(study):
    chosen = hsstan.fit("y ~ .", study.having("y"), **study.short).select(k=3, max_terms=2, progress=False)
    elpd = chosen.summary()["elpd"] + N * np.log(study.unit)
    return [[COLUMNS.index(term) for term in chosen.ranking], elpd, study.level(chosen.submodel(2).predict(study.new))]


def estimator(study, response):
    from hsstan.sklearn import HorseshoeClassifier, HorseshoeRegressor

    kind, X = HorseshoeRegressor if response == "y" else HorseshoeClassifier, study.having()
    fit = kind(chains=1, draws=1000, random_state=study.seed).fit(X, study.table[response])
    new = study.new[X.columns]
    return [study.level(fit.predict(new)) if response == "y" else fit.predict_proba(new)]


def network(study, name, response="y", **options):
    fit = getattr(hsstan.deep, name)((8,), **study.quiet, **options).fit(study.having(), study.table[response])
    predicted = fit.predict(study.new[COLUMNS])
    return [study.level(predicted) if response == "y" else predicted]


def belief(study):
    X = (table := study.having("y", "y2")) > table.median()
    return [hsstan.deep.SigmoidBeliefNetwork((2,), **study.quiet).fit(X).log_predictive(X).mean()]


QUICK = {
    "nuts": partial(gaussian, right="free(x3) + ."),
    "gibbs": partial(matrix, method="gibbs"),
    "means": means,
    "search": partial(search, right="."),
}
SLOW = {
    **{name: partial(gaussian, family=name) for name in ("student_t", "quantile")},
    "gibbs student_t": partial(gaussian, family="student_t", method="gibbs"),
    "gibbs logit": partial(matrix, response="case", method="gibbs"),
    "device": partial(matrix, response="case", family=hsstan.Bernoulli(link="probit"), device="cpu"),
    "bernoulli": partial(family, left="case", name="bernoulli"),
    **{name: partial(family, left="count", name=name) for name in ("poisson", "negative_binomial")},
    "binomial": partial(family, left="Trials(grade, I(grade + 1))", name="binomial"),
    "gamma": partial(family, left="span", name="gamma"),
    **{name: partial(family, left="grade", name=name) for name in ("ordinal", "categorical")},
    **{name: partial(family, left="Surv(span, event)", name=name) for name in ("weibull", "cox")},
    "groups": partial(gaussian, right=". + (1 + x1 | site)", more=["site"]),
    "grouped": partial(gaussian, right="grouped(x2 + x3) + ."),
    "smooths": smooth,
    "published smooths": partial(smooth, prior=hsstan.FunctionalHorseshoe()),
    "responses": responses,
    "counts": counts,
    **{f"trend {order}": partial(trend, order=order) for order in (1, 2)},
    "moving": moving,
    "graph": graph,
    **{f"tasks {name}": partial(tasks, sharing=name) for name in ("correlation", "scales", "none")},
    "selection": selection,
    "regressor": partial(estimator, response="y"),
    "classifier": partial(estimator, response="case"),
    "horseshoe network": partial(network, name="HorseshoeNetwork", temperature=1),
    "deep glm": partial(network, name="DeepGLM"),
    "compressed network": partial(network, name="CompressedNetwork", response="case", temperature=1),
    "sampled top": partial(network, name="SampledTopNetwork", response="case", temperature=1),
    "belief": belief,
}


def numbers(model, study):
    """In the order of their labels."""

    def ordered(part):
        if isinstance(part, pd.DataFrame):
            part = part.sort_index(axis=1)
        return part.sort_index() if isinstance(part, pd.Series | pd.DataFrame) else part

    return np.concatenate([np.ravel(ordered(part)) for part in model(study)], dtype=float)


def excess(model):
    """The largest change in any number, as a share of what chance allows."""
    plain = np.array([numbers(model, Study(seed)) for seed in range(SEEDS)])
    changed = np.array([numbers(model, Study(SEEDS + k, unit, 1000, True)) for k, unit in enumerate([1e-6, 1e6])])
    quantile = stats.t.isf(FALSE_ALARM / 2 / changed.size, SEEDS - 1)
    allowed = quantile * plain.std(axis=0, ddof=1) * np.sqrt(1 + 1 / SEEDS) + ROUNDING
    return (np.abs(changed - plain.mean(axis=0)) / allowed).max()


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.long) for name in SLOW)])
def test_units_origin_and_order_change_nothing(name):
    assert excess((QUICK | SLOW)[name]) <= 1


@pytest.mark.long
@pytest.mark.parametrize("name", ["nuts", "gibbs", "search"])
def test_a_small_constant_added_to_each_sd_is_noticed(monkeypatch, name):
    def guarded(*arguments, of=Scaling.of, **options):
        found = of(*arguments, **options)
        return replace(found, scale=found.scale + 1e-5)

    monkeypatch.setattr(Scaling, "of", guarded)
    assert excess(QUICK[name]) > 1
