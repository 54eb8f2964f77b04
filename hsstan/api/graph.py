"""The results of ``graphical``, and of ``fit`` with several responses."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hsstan.api.result import Sampled
from hsstan.arrays import Floats
from hsstan.errors import check_choice, check_count, check_level
from hsstan.machine import require_memory
from hsstan.priors import Prior
from hsstan.results import graph, responses
from hsstan.results.graph import EDGE_LEVEL, GraphRecord
from hsstan.results.responses import Predictions, ResponsesRecord
from hsstan.results.summary import interval
from hsstan.results.text import Account

if TYPE_CHECKING:
    import networkx
    from matplotlib.axes import Axes


class Graph(Sampled[GraphRecord]):
    """From :func:`hsstan.graphical`. An edge is a pair whose central interval, by default of 75%, leaves out 0."""

    @property
    def prior(self) -> Prior:
        return self._record.model.prior

    @property
    def precision(self) -> pd.DataFrame:
        """The posterior mean of the inverse covariance, in the data's own units."""
        return graph.matrix(self._record, "precision")

    @property
    def partial_correlation(self) -> pd.DataFrame:
        """The posterior mean of each pair's correlation, given all other columns."""
        return graph.matrix(self._record, "partial_correlation")

    @property
    def edges(self) -> pd.DataFrame:
        """Strongest first: ``source``, ``target``, ``partial_correlation``, and the ``probability`` of its sign."""
        return self.edges_at(EDGE_LEVEL)

    def edges_at(self, level: float) -> pd.DataFrame:
        """The edges by an interval of this probability. A higher level gives fewer."""
        return graph.edge_table(self._record, level)

    def summary(self, kind: str = "partial_correlation", *, level: float = 0.9) -> pd.DataFrame:
        """A row for every pair, with its partial correlation or else its entry of the ``"precision"``."""
        return graph.pair_table(self._record, kind, level)

    def to_networkx(self, *, level: float = EDGE_LEVEL) -> "networkx.Graph":
        """Every column as a node, and the edges. Each one's ``weight`` is the size of its partial correlation."""
        import networkx

        edges, network = self.edges_at(level), networkx.Graph()
        network.add_nodes_from(self._record.model.names)
        for edge in edges.assign(weight=edges["partial_correlation"].abs()).to_dict("records"):
            network.add_edges_from([(edge.pop("source"), edge.pop("target"), edge)])
        return network

    def plot(self, kind: str = "network", *, level: float = EDGE_LEVEL, ax: "Axes | None" = None) -> "Axes":
        """``"network"`` draws the edges, and ``"heatmap"`` every partial correlation."""
        from hsstan.plots import graphs

        check_choice("kind", kind, ("network", "heatmap"))
        if kind == "network":
            return graphs.plot_network(self.to_networkx(level=level), ax)
        partial = self.partial_correlation
        return graphs.plot_heat_map(partial.mask(np.eye(len(partial), dtype=bool)), "Partial correlation", ax)

    def _account(self) -> Account:
        return graph.account(self._record)


class MultiFit(Sampled[ResponsesRecord]):
    """From :func:`hsstan.fit` with several responses, as in ``"y1 + y2 ~ ."``."""

    @property
    def formula(self) -> str:
        return self._record.model.formula

    @property
    def prior(self) -> Prior | None:
        return self._record.model.prior

    @property
    def terms(self) -> list[str]:
        return list(self._record.model.terms)

    @property
    def responses(self) -> list[str]:
        return list(self._record.model.responses)

    @property
    def coef(self) -> pd.DataFrame:
        """The effects' posterior means, with a row for each term and a column for each response."""
        return pd.DataFrame(self._record.effects, pd.Index(self.terms, name="term"), self.responses, copy=True)

    @property
    def graph(self) -> Graph:
        """Of the residuals: which responses are still tied, given the predictors."""
        return Graph(self._record.graph)

    def summary(self, *, level: float = 0.9, per_sd: bool = False) -> pd.DataFrame:
        """A row for each response and term. ``summary().loc[response]`` is like the summary of one fit."""
        return responses.effect_table(self._record, level, per_sd=per_sd)

    def predict(
        self,
        data: Any = None,
        kind: str = "mean",
        *,
        level: float = 0.9,
        missing: str | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """As :meth:`Fit.predict`. ``predict()[response]`` has that response's ``mean``, ``lower`` and ``upper``."""
        check_level(level)
        found = Predictions(self._record, data, kind, missing, seed)
        values = np.full((len(found.index), len(self.responses), 3), np.nan)
        for positions, means, draws in found.parts():
            values[positions] = np.dstack([means, *interval(draws, level)])
        columns = pd.MultiIndex.from_product([self.responses, ["mean", "lower", "upper"]])
        return pd.DataFrame(values.reshape(-1, len(columns)), found.index, columns)

    def predict_draws(
        self, data: Any = None, kind: str = "mean", *, missing: str | None = None, seed: int | None = None
    ) -> Floats:
        """With the axes (draw, row, response). Under ``kind="response"``, a row's noise is correlated across them."""
        found = Predictions(self._record, data, kind, missing, seed)
        shape = self._record.n_draws, len(found.index), len(self.responses)
        require_memory(8 * np.prod(shape, dtype=float), "Holding these draws", "Use fewer rows, or predict().")
        values = np.full(shape, np.nan)
        for positions, _, draws in found.parts():
            values[:, positions] = draws
        return values

    def plot(self, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
        """A heat map of the ``top`` terms' effects on every response. ``graph.plot()`` draws the residuals' ties."""
        from hsstan.plots.graphs import plot_heat_map

        check_count("top", top, 1)
        effects = pd.DataFrame(self._record.standardised_effects, self.terms, self.responses)
        largest = np.argsort(-(effects.to_numpy() ** 2).sum(axis=1), kind="stable")[:top]
        return plot_heat_map(effects.iloc[largest], "Effect, in sds per sd", ax)

    def _account(self) -> Account:
        return responses.account(self._record)
