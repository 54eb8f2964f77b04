"""The graphical horseshoe and the graphical lasso, from a user's data to a record."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from hsstan.arrays import Floats
from hsstan.design.variables import read_variables, require_independent, standardised
from hsstan.engines.plan import ROUND, Plan
from hsstan.engines.rounds import sample
from hsstan.engines.segment import Draws, most_kept
from hsstan.engines.venue import Venue
from hsstan.errors import InputError, check_positive
from hsstan.machine import require_memory
from hsstan.models.options import Options
from hsstan.models.run_folder import Arrays
from hsstan.priors import Horseshoe, HorseshoePlus, Lasso, Prior
from hsstan.priors.laws import GammaPower
from hsstan.results.graph import GraphModel, GraphRecord, pair_means

if TYPE_CHECKING:
    from hsstan.engines.graphs.sampler import Trace
    from hsstan.engines.graphs.target import Target


@dataclass(frozen=True)
class GraphJob:
    model: GraphModel
    values: Floats
    kind: ClassVar[str] = "graph"

    @classmethod
    def of(cls, data: Any, prior: Any, tau: float | None, method: str, options: Options, seed: int) -> Self:
        if prior is not None and type(prior) not in (Horseshoe, HorseshoePlus, Lasso):
            raise InputError(f"prior={prior!r}: give hsstan.Horseshoe(), hsstan.HorseshoePlus() or hsstan.Lasso().")
        if tau is not None:
            check_positive("tau", tau)
        names, values, dropped = read_variables(data, options.missing)
        require_independent(names, standardised(names, values)[0], values[:, :0])
        settings = tau and float(tau), bool(options.standardize), len(values), dropped, method, seed
        return cls(GraphModel(names, prior or Horseshoe(), *settings), values)

    def run(self, plan: Plan, venue: Venue) -> GraphRecord:
        from hsstan.engines.graphs.sampler import Gibbs  # numba takes a moment to load

        model, (Y, scaling) = self.model, standardised(self.model.names, self.values)
        scale = scaling.sd if model.standardize else np.ones(len(model.names))
        units, pairs = 1 / np.outer(scale, scale), model.pairs
        require_room(plan, len(pairs[0]), len(scale), units.size, f"A graph of {len(scale):,} columns")

        def report(rng: np.random.Generator, trace: "Trace") -> Draws:
            precision = trace.precision * units
            posterior = {"beta": precision[:, pairs[0], pairs[1]], "diagonal": np.diagonal(precision, axis1=1, axis2=2)}
            if model.tau is None:
                posterior["tau"] = np.exp(trace.edge_scales[:, 0])
            return Draws(posterior, {"diverging": np.zeros(len(precision))}, pair_means(precision), units[pairs])

        sampler = Gibbs(graph_target(Y * (scaling.sd / scale), model.prior, model.tau), report)
        run = sample([lambda: sampler], model.pair_labels(), plan, venue)[0]
        return GraphRecord(model, run.posterior, run.stats, run.means, run.diagnostics, run.moments)

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        from hsstan.results.graph_storage import model_to_json  # xarray takes a moment to load

        return model_to_json(self.model), {"values": self.values}

    @classmethod
    def restored(cls, model: dict[str, Any], arrays: Arrays) -> Self:
        from hsstan.results.graph_storage import graph_model_from

        return cls(graph_model_from(model), arrays["values"])

    def settings(self) -> dict[str, Any]:
        own = {name: getattr(self.model, name) for name in ("prior", "tau", "standardize")}
        return own | {"columns": list(self.model.names)}

    def columns(self) -> Iterator[tuple[str, np.ndarray]]:
        return zip(map(repr, self.model.names), self.values.T, strict=True)


def graph_target(Y: Floats, prior: Prior, tau: float | None) -> "Target":
    """For centred columns. As published, tau is half-Cauchy(1), and the lasso's gamma prior is on 1 / tau itself."""
    from hsstan.engines.graphs.setup import build_target, edge_shrinkage

    (n, q), law, scale = Y.shape, prior.global_law, 1.0
    if isinstance(prior, Lasso):
        law = GammaPower(prior.shape, -1.0, prior.rate)
    elif prior != type(prior)():
        scale = prior.resolve_global_scale(n, q * (q - 1) // 2)
    edges = edge_shrinkage(q, prior.local_law, None if tau else law, tau or scale)
    return build_target(n, Y, Y[:, :0], edges, tied=isinstance(prior, Lasso))


def require_room(plan: Plan, width: int, others: int, cells: int, job: str) -> None:
    """``width`` numbers a draw may be thinned, and ``others`` may not. A chain's state has about ``cells``."""
    kept, at_once = most_kept(plan.chains, plan.most_stored, width), min(plan.cores, plan.chains)
    numbers = (plan.chains * kept + at_once * min(kept, ROUND)) * width + 2 * plan.chains * plan.most_stored * others
    require_memory(8.0 * (numbers + 40 * plan.chains * cells), job, "Use fewer columns, chains or draws.")
