import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hsstan
from benchmarks.published_sweep import published_sweeps
from hsstan.mixing import measure_mixing
from hsstan.workflow.neighbourhoods import assemble, positive_definite
from tests import support

QUIET = {"seed": 1, "progress": False}
SHORT = QUIET | {"chains": 1, "draws": 100}
short = pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning")
CHAIN = np.eye(6) - 0.45 * (np.eye(6, k=1) + np.eye(6, k=-1))
NEIGHBOURS = {("a", "b"), ("b", "c"), ("c", "d"), ("d", "e"), ("e", "$f")}


def chain_data(n=400):
    values = np.random.default_rng(0).multivariate_normal(np.arange(6), np.linalg.inv(CHAIN), n)
    return pd.DataFrame(values, columns=[*"abcde", "$f"])


def pairs(edges):
    return set(zip(edges.source, edges.target, strict=True))


def error_of_mean(draws):
    return draws.std(axis=(0, 1)) / np.sqrt(measure_mixing(draws).ess_mean)


@pytest.fixture(scope="module")
def graph():
    return hsstan.graphical(chain_data(), **QUIET)


@pytest.mark.parametrize(
    ("prior", "expected"), [(hsstan.Horseshoe(), [-0.775886, 1.669866]), (hsstan.Lasso(), [-0.685664, 1.492787])]
)
def test_the_exact_means_of_two_columns(rng, prior, expected):
    basis = np.linalg.qr(np.column_stack([np.ones(10), rng.normal(size=(10, 2))]))[0][:, 1:]
    Y = basis @ np.linalg.cholesky([[10, 6], [6, 10]]).T
    found = hsstan.graphical(Y, prior, tau=1, standardize=False, chains=1, draws=8000, **QUIET)
    draws = np.dstack([found.idata.posterior["off_diagonal"], found.idata.posterior["diagonal"][..., :1]])
    assert (np.abs(found.precision.iloc[0, ::-1] - expected) < 4 * error_of_mean(draws)).all()


@pytest.mark.calibration
def test_it_agrees_with_the_published_sweep_on_more_columns_than_rows(rng):
    Y = rng.normal(size=(9, 12)) + rng.normal(size=(9, 1))
    entries, tau = (x[None, 1000:] for x in published_sweeps(rng, Y - Y.mean(axis=0), 60_000))
    found = hsstan.graphical(Y, standardize=False, draws=5000, **QUIET).idata.posterior
    theirs, ours = (
        np.dstack([np.arcsinh(x), np.log(t)]) for x, t in ((entries, tau), (found["off_diagonal"], found["tau"]))
    )
    assert (np.abs(theirs.mean((0, 1)) - ours.mean((0, 1))) < 4.5 * np.hypot(*map(error_of_mean, (theirs, ours)))).all()


def test_a_chain_of_neighbours_is_found(graph):
    assert graph.converged
    assert pairs(graph.edges_at(0.99)) == NEIGHBOURS <= pairs(graph.edges)
    assert_allclose(graph.precision, CHAIN, atol=0.2)
    assert_allclose(graph.partial_correlation, 2 * np.eye(6) - CHAIN, atol=0.1)
    assert graph.edges["partial_correlation"].abs().is_monotonic_decreasing
    assert "d -- e" in str(graph)


def test_the_edges_are_those_whose_interval_leaves_out_zero(graph):
    table = graph.summary("precision", level=0.75)
    assert set(table.index[table.lower * table.upper > 0]) == pairs(graph.edges) == set(table.index[table.edge])
    draws = graph.idata.posterior["off_diagonal"].sel(pair="a -- b")
    assert table.loc[("a", "b"), "mean"] == pytest.approx(float(draws.mean()))
    partial = graph.summary()
    assert ((partial.lower < partial["mean"]) & (partial["mean"] < partial.upper)).all()


@short
def test_units_and_the_order_of_rows_change_nothing():
    data, units = chain_data(), np.array([1e-40, 1, 2.0**30, 3, 1e40, 0.5])
    first, second = (hsstan.graphical(own, **SHORT | {"draws": 400}) for own in (data, (data[::-1] + 7) * units))
    assert_allclose(first.partial_correlation, second.partial_correlation, atol=0.02)
    assert_allclose(first.precision, second.precision * np.outer(units, units), atol=0.05)


@short
def test_draws_too_many_to_keep_still_all_count(monkeypatch):
    whole = hsstan.graphical(chain_data(), **SHORT)
    monkeypatch.setattr("hsstan.engines.segment.MOST_NUMBERS", 15 * 20)
    thinned = hsstan.graphical(chain_data(), **SHORT)
    assert thinned.idata.posterior.sizes["draw"] == 13
    pd.testing.assert_frame_equal(thinned.edges, whole.edges)
    assert thinned.summary()["mean"].equals(whole.summary()["mean"])


def test_a_sum_that_hardly_varies_converges(rng):
    data = rng.normal(size=(300, 8))
    data[:, 0] = rng.normal(-data[:, 1:].sum(axis=1), 0.01)
    found = hsstan.graphical(data, **QUIET)
    # A flat prior gives n + q + 1 degrees of freedom. The 28 edges and tau all grow with the sum, and take 2 each.
    assert_allclose(found.precision, np.linalg.inv(np.cov(data.T)) * (309 - 2 * 29) / 299, rtol=0.02)


def test_the_network_and_the_figures(graph):
    network = graph.to_networkx(level=0.99)
    assert (list(network), {*network.edges}) == ([*"abcde", "$f"], NEIGHBOURS)
    assert network["a"]["b"]["weight"] == pytest.approx(graph.partial_correlation.loc["a", "b"])
    ax, heat = graph.plot(level=0.99), graph.plot("heatmap")
    for own in (ax, heat):
        own.figure.canvas.draw()
    assert len(ax.collections[0].get_segments()) == 5
    assert heat.images[0].get_array()[0, 1] == graph.partial_correlation.loc["a", "b"]


@short
@pytest.mark.parametrize("columns", [2, 40])
def test_a_graph_with_no_edge_prints_and_plots(rng, columns):
    found = hsstan.graphical(rng.normal(size=(20, columns)), tau=1e-7, **SHORT)
    assert "0 of" in str(found)
    assert found.plot(level=0.9).get_title("left").startswith("0 edges")


def test_a_graph_comes_back_whole(graph, tmp_path):
    graph.save(tmp_path / "graph.nc")
    loaded = hsstan.load(tmp_path / "graph.nc")
    assert (str(loaded), loaded.prior) == (str(graph), graph.prior)
    pd.testing.assert_frame_equal(loaded.summary(), graph.summary())


@short
def test_the_projection_keeps_the_neighbours_that_predict():
    found = hsstan.graphical(chain_data().iloc[:, :4] * [1, 10, 1, 1], method="projection", **SHORT | {"draws": 200})
    assert pairs(found.edges) == {("a", "b"), ("b", "c"), ("c", "d")}
    assert found.precision.loc["a", "c"] == found.partial_correlation.loc["a", "d"] == 0
    truth = np.linalg.inv(np.linalg.inv(CHAIN)[:4, :4])
    assert_allclose(found.precision * np.outer([1, 10, 1, 1], [1, 10, 1, 1]), truth, atol=0.2)
    table = found.summary()
    assert table.loc[("a", "b"), "lower"] < table.loc[("a", "b"), "mean"] < table.loc[("a", "b"), "upper"]


def test_the_true_regressions_assemble_to_the_true_precision(rng):
    truth = np.cov(rng.normal(size=(5, 9)))
    diagonal = np.diag(truth)
    precision, partial = assemble(np.eye(5) - truth / diagonal[:, None], 1 / diagonal)
    assert_allclose(precision, truth)
    assert_allclose(partial, 2 * np.eye(5) - truth / np.sqrt(np.outer(diagonal, diagonal)))


def test_a_repair_keeps_the_zeros():
    # Its determinant is positive, since two eigenvalues are negative.
    broken = np.kron(np.eye(2), np.eye(3) + 0.9 * (np.eye(3, k=1) + np.eye(3, k=-1)))
    repaired = positive_definite(broken)
    assert np.linalg.det(broken) > 0 > np.linalg.eigvalsh(broken)[0]
    assert np.linalg.eigvalsh(repaired)[0] > 0
    assert ((repaired == 0) == (broken == 0)).all()
    assert_allclose(repaired, broken, atol=0.2)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d.assign(c=2.5), {}, "'c' is constant"),
        (lambda d: d.assign(c=d.c.mask(d.index == 3)), {}, r"missing values \('c': 1\)"),
        (lambda d: d.assign(c=np.inf), {}, "c is infinite"),
        (lambda d: d.assign(c=["x", "y"] * 200), {}, "'c' holds labels"),
        (lambda d: d.assign(c=2 - 3 * d.a)[:5], {}, "One of 'a', 'c' follows exactly"),
        (lambda d: d.assign(c=d.a + d.e), {}, "One of 'a', 'c', 'e' follows exactly"),
        (lambda d: d.assign(c=d.c * 1e200), {}, "sd of 'c'"),
        (lambda d: d.assign(c=pd.date_range("2020", periods=400)), {}, "'c' holds labels or dates"),
        (lambda d: d.a, {}, "needs a table"),
        (lambda d: d[["a"]], {}, "from 2 to"),
        (lambda d: np.zeros((5, 2001)), {}, "2,001"),
        (lambda d: d[:3], {}, "too few rows"),
        (lambda d: d.rename(columns={"b": "a"}), {}, "more than one column named 'a'"),
        (lambda d: d, {"prior": hsstan.Ridge()}, "give hsstan.Horseshoe"),
        (lambda d: d, {"tau": 0}, "tau=0"),
        (lambda d: d, {"method": "nuts"}, "'projection'"),
        (lambda d: d, {"method": "projection", "tau": 1}, "Leave out tau"),
    ],
)
def test_bad_input_is_refused_by_name(change, options, message):
    with pytest.raises(hsstan.InputError, match=message):
        hsstan.graphical(change(chain_data()), **options)


@short
def test_incomplete_rows_may_be_dropped():
    data = chain_data()
    dropped = hsstan.graphical(data.assign(c=data.c.mask(data.index == 0)), missing="drop", **SHORT)
    support.assert_same_draws(dropped, hsstan.graphical(data[1:], **SHORT))
    assert "1 with missing values dropped" in str(dropped)


@support.needs_shared
def test_the_known_network_of_proteins_is_among_the_edges():
    data, known = (pd.read_csv(support.SHARED / "data" / name) for name in ("sachs.csv.gz", "sachs_adjacency.csv"))
    strength = hsstan.graphical(data, **QUIET).partial_correlation.abs().to_numpy()[np.triu_indices(11, 1)]
    real = known.to_numpy()[np.triu_indices(11, 1)] > 0
    assert strength[real].mean() > 2 * strength[~real].mean()


@pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning")
def test_few_of_a_small_graphs_default_edges_are_false(rng):
    """By the published 50% rule, over a third are."""
    chain = np.eye(15) + 0.4 * (np.eye(15, k=1) + np.eye(15, k=-1))
    tables = rng.multivariate_normal(np.zeros(15), np.linalg.inv(chain), (3, 150))
    found = [hsstan.graphical(own, chains=1, draws=400, seed=1, progress=False).summary().edge for own in tables]
    edges, true = np.array(found), chain[np.triu_indices(15, 1)] != 0
    assert edges[:, true].mean() > 0.95
    assert edges[:, ~true].sum() < 0.25 * edges.sum()
