"""Any names, levels and row labels come back from a file, for every kind of result."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import hsstan
from hsstan.design.syntax import Column, unparse

pytestmark = pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning", "ignore::hsstan.DataWarning")
N = 24
QUIET = {"seed": 1, "progress": False}
SHORT = QUIET | {"chains": 1, "draws": 10}
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("/.`'\"\\:,[] \n"), max_size=4)
# The first are those of netCDF's axes.
AWKWARD = {"names": ["chain", "draw", "a/b", "", "../\N{GRINNING FACE}"], "levels": ["\0", "/`", ":é"]}


def table_of(names, levels, index):
    """Two responses, two predictors and a factor."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(4, N))
    numbers[0] += 2 * numbers[2]
    labels = np.resize(np.array([f"l{level}{k}" for k, level in enumerate(levels)], object), N)
    return pd.DataFrame(dict(zip(names, [*numbers, labels], strict=True))).set_axis((index * N)[:N])


def written(formula, table):
    return formula.format(*(unparse(Column(name)) for name in table))


def regression(table):
    fit = hsstan.prior_predictive(written("{0} ~ {2} * {4} + (1 + {3} | {4})", table), table, draws=10, seed=1)
    return fit, lambda own: [own.summary(), own.parameters(), own.predict(), own.predict(table)]


def means(table):
    return hsstan.normal_means(table.iloc[:, 0], tau=0.1), lambda own: [own.summary()]


def counts(table):
    return hsstan.sparse_counts(table.iloc[:, 0].abs().round(), tau=0.1, gamma=1), lambda own: [own.summary()]


def responses(table):
    fit = hsstan.fit(written("{0} + {1} ~ .", table), table, **SHORT)
    return fit, lambda own: [own.summary(), own.graph.precision, own.predict(), own.predict(table)]


def graph(table):
    return hsstan.graphical(table.iloc[:, :4], **SHORT), lambda own: [own.summary(), own.precision]


def trend(table):
    return hsstan.trend_filter(table.iloc[:, 0], time=np.arange(N), **SHORT), lambda own: [own.trend]


def moving(table):
    fit = hsstan.fit(written("{0} ~ tv({2}) + {4}", table), table, time=table.columns[1], **SHORT)
    return fit, lambda own: [own.summary(), own.paths(), own.predict(), own.predict(table)]


def tasks(table):
    fit = hsstan.multitask(written("{0} ~ {2} + {3}", table), table, task=table.columns[4], sharing="none", **QUIET)
    return fit, lambda own: [own.summary(), own.predict(), own.predict(table)]


def search(table):
    fit = hsstan.model_search(written("{0} ~ .", table), table, **QUIET)
    return fit, lambda own: [own.summary(), own.models, own.predict(), own.predict(table)]


def network(table):
    X, y = table.iloc[:, :4], table.iloc[:, 4]
    fit = hsstan.deep.DeepGLM((3,), max_steps=10, **QUIET).fit(X, y)
    return fit, lambda own: [own.summary(), own.predict(X)]


def belief(table):
    X = table.iloc[:, :4] > 0
    fit = hsstan.deep.SigmoidBeliefNetwork((2,), max_iterations=2, **QUIET).fit(X)
    return fit, lambda own: [own.weights, own.predict(X)]


SLOW = [counts, responses, graph, trend, moving, tasks, search, network, belief]


@pytest.mark.parametrize("kind", [regression, means, *(pytest.param(own, marks=pytest.mark.long) for own in SLOW)])
@settings(derandomize=True, database=None, deadline=None, max_examples=5)
@given(
    names=st.lists(TEXT, min_size=5, max_size=5, unique=True),
    levels=st.lists(TEXT, min_size=3, max_size=3),
    index=st.lists(TEXT, min_size=1) | st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1),
)
@example(**AWKWARD, index=["", "é ", "nan"])
def test_labels_come_back(tmp_path_factory, kind, names, levels, index):
    (fit, tables), path = kind(table_of(names, levels, index)), tmp_path_factory.mktemp("labels") / "fit.nc"
    fit.save(path)
    loaded = hsstan.load(path)
    assert str(loaded) == str(fit)
    for found, expected in zip(tables(loaded), tables(fit), strict=True):
        pd.testing.assert_frame_equal(found, expected, check_index_type=False)


def test_a_name_that_netcdf_would_cut_short_is_refused(tmp_path):
    fit, _ = regression(table_of([*"abcd", "g\0h"], "abc", [1]))
    with pytest.raises(hsstan.InputError, match="cannot hold the name"):
        fit.save(tmp_path / "fit.nc")


DAYS = pd.date_range("2024-03-20", periods=N, tz="Europe/Berlin", name="day")
INDEXES = [
    DAYS,
    pd.Index(np.arange(N) / 4),
    pd.MultiIndex.from_arrays([DAYS, [*"ab"] * (N // 2)], names=["day", "row"]),
]


@pytest.mark.parametrize("index", INDEXES, ids=["dates", "floats", "levels"])
@pytest.mark.parametrize("kind", [regression, means, *(pytest.param(own, marks=pytest.mark.long) for own in SLOW[:7])])
def test_row_labels_keep_their_type(tmp_path, kind, index):
    fit, tables = kind(table_of([*"abcde"], "abc", [1]).set_axis(index))
    fit.save(tmp_path / "fit.nc")
    for found, expected in zip(tables(hsstan.load(tmp_path / "fit.nc")), tables(fit), strict=True):
        pd.testing.assert_frame_equal(found, expected, check_freq=False)


ODD = [pd.Index(own, object, tupleize_cols=False) for own in ([1, "x"], [2**70, 1], [Path("a"), 1], [(1, 2), (3,)])]
ODD += [pd.Index([1j, 2j]), pd.Index(pd.arrays.ArrowExtensionArray(pa.array(["a", "b"]).dictionary_encode()))]


@pytest.mark.parametrize("labels", ODD)
@pytest.mark.parametrize("kind", [regression, means])
def test_row_labels_that_no_file_can_hold_come_back_as_text(tmp_path, kind, labels):
    index = labels[np.arange(N) % 2]
    for own in (index, pd.MultiIndex.from_arrays([index, range(N)])):
        fit, tables = kind(table_of([*"abcde"], "abc", [1]).set_axis(own))
        fit.save(tmp_path / "fit.nc")
        rows = next(table for table in tables(hsstan.load(tmp_path / "fit.nc")) if len(table) == N)
        assert rows.index.get_level_values(0).tolist() == [*map(str, index)]
