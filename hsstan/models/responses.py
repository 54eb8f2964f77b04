"""Several responses with a sparse residual precision (Li, Datta, Craig and Bhadra 2019), from a design to a record."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from hsstan.arrays import Floats
from hsstan.design import screening
from hsstan.design.design import Design
from hsstan.design.recipe import Recipe
from hsstan.design.scaling import Scaling
from hsstan.design.variables import outliers, require_independent, slack_for_fixed_sums, standardised
from hsstan.engines.plan import Plan
from hsstan.engines.rounds import sample
from hsstan.engines.segment import Draws
from hsstan.engines.venue import Venue
from hsstan.errors import DataWarning, refuse_any, warn
from hsstan.families import Gaussian
from hsstan.models.contrast import LEARNED
from hsstan.models.graph import require_room
from hsstan.models.jobs import carry_out
from hsstan.models.options import Options
from hsstan.models.records import choose_prior
from hsstan.models.run_folder import Arrays
from hsstan.priors import BasePriors, FunctionalHorseshoe
from hsstan.priors.laws import HALF_CAUCHY
from hsstan.results.graph import pair_means
from hsstan.results.responses import ResponsesData, ResponsesModel, ResponsesRecord

if TYPE_CHECKING:
    from hsstan.engines.graphs.sampler import Trace
    from hsstan.engines.graphs.target import Target

MOST_RESPONSES, MOST_TERMS = 200, 10_000


def fit_responses(design: Design, options: Options) -> ResponsesRecord:
    recipe, names = design.recipe, design.response.parts
    assert isinstance(recipe, Recipe)
    unsupported = {
        "a family other than Gaussian": options.family not in (None, "gaussian", Gaussian()),
        f"method={options.method!r}": options.method not in ("auto", "gibbs"),
        "group effects": design.groupings,
        "grouped() or s() terms": recipe.bundles() or isinstance(options.prior, FunctionalHorseshoe),
        "an offset": recipe.offsets,
        "weights": (design.weights != 1).any(),
        "imputed tables": design.n_tables,
        f"more than {MOST_RESPONSES} of them": len(names) > MOST_RESPONSES,
        f"more than {MOST_TERMS:,} columns": len(recipe.free()) > MOST_TERMS,
    }
    refuse_any(unsupported, "Several responses cannot be fitted together with {}. Fit each with hsstan.fit_many.")
    plan, (n, p) = options.plan(), (len(design.index), int((~recipe.free()).sum()))
    prior = (own := choose_prior(options, p)) and own.for_data(n, p)
    model = ResponsesModel(
        formula=str(design.formula),
        responses=names,
        recipe=recipe,
        prior=prior,
        global_scale=prior.resolve_global_scale(n, p) if prior else 1.0,
        base_priors=options.base_priors or BasePriors(),
        standardize=bool(options.standardize),
        missing=options.missing,
        n_dropped=design.n_dropped,
        seed=plan.seed,
        notes=tuple(design.notes()),
    )
    data = ResponsesData(np.asarray(design.matrix()), design.response.values, design.index)
    return carry_out(ResponsesJob(model, data), plan, options)


@dataclass(frozen=True)
class ResponsesJob:
    model: ResponsesModel
    data: ResponsesData
    kind: ClassVar[str] = "responses"

    def run(self, plan: Plan, venue: Venue) -> ResponsesRecord:
        from hsstan.engines.graphs.sampler import Gibbs  # numba takes a moment to load

        model, data, ones = self.model, self.data, np.ones(len(self.data.Y))
        (Y, outcomes), columns = (
            standardised(model.responses, data.Y),
            Scaling.of(data.X, ones, standardize=model.standardize),
        )
        X, (p, q) = np.asarray(columns.apply_in_place(data.X.copy("F"), ones)), (len(model.terms), len(model.responses))
        require_independent(model.responses, Y, X, " or from the predictors")
        require_room(plan, p * q, q * q, p * q + p * p // 40, f"Fitting {q} responses on {p:,} columns")
        notes = screening.duplicate_columns(X, model.terms) + screening.dependent_free_terms(
            X, model.recipe.free(), model.terms
        )
        slack, eased = slack_for_fixed_sums(model.responses, data.Y, X)
        model = replace(model, notes=(*model.notes, *notes, *eased))
        warn(model.notes, DataWarning)
        target = responses_target(model, Y, X)
        sampler = Gibbs(
            target._replace(YY=target.YY + (slack + slack.T) / 2), _Report(model, target, columns, outcomes)
        )
        labels = [f"{response} ~ {term}" for term in model.terms for response in model.responses]
        run = sample([lambda: sampler], labels, plan, venue)[0]
        record = ResponsesRecord(
            data.X, data.Y, data.index, model, run.posterior, run.stats, run.means, run.diagnostics, run.moments
        )
        residuals = data.Y - data.X @ record.effects
        warn(far := outliers(model.responses, residuals, data.index), DataWarning)
        return replace(record, model=replace(model, notes=(*model.notes, *far)))

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        from hsstan.results import graph_storage  # xarray takes a moment to load

        arrays = {name: values for name, (_, values) in graph_storage.data_arrays(self.data).items()}
        return graph_storage.model_to_json(self.model), arrays

    @classmethod
    def restored(cls, model: dict[str, Any], arrays: Arrays) -> Self:
        from hsstan.results import graph_storage

        return cls(graph_storage.responses_model_from(model), graph_storage.data_from(arrays))

    def settings(self) -> dict[str, Any]:
        names = ("formula", "standardize", "missing", "terms", "prior", "base_priors")
        return {name: getattr(self.model, name) for name in names} | {LEARNED: self.model.recipe.to_json()}

    def columns(self) -> Iterator[tuple[str, np.ndarray]]:
        names = map(repr, (*self.model.responses, *self.model.terms))
        return zip(names, (*self.data.Y.T, *self.data.X.T), strict=True)


def responses_target(model: ResponsesModel, Y: Floats, X: Floats) -> "Target":
    """For standardised columns. Integrating out the flat intercepts takes one row."""
    from hsstan.engines.graphs.setup import build_target, edge_shrinkage, effect_shrinkage

    (n, q), base = Y.shape, model.base_priors
    effects = effect_shrinkage(q, model.recipe.free(), model.prior, model.global_scale, base.free_scale)
    return build_target(
        n - 1, Y, X, edge_shrinkage(q, HALF_CAUCHY, HALF_CAUCHY, 1.0), effects, noise_scale=base.sigma_scale
    )


@dataclass(frozen=True)
class _Report:
    """From a sampler's draws to the data's own units."""

    model: ResponsesModel
    target: "Target"
    columns: Scaling
    outcomes: Scaling

    def __call__(self, rng: np.random.Generator, trace: "Trace") -> Draws:
        prior, sd, q = self.model.prior, self.outcomes.sd, len(self.outcomes.sd)
        units, precision = sd / self.columns.scale[:, None], trace.precision / np.outer(sd, sd)
        beta, root = trace.effects.swapaxes(1, 2) * units, np.linalg.cholesky(np.linalg.inv(trace.precision))
        error = np.vecdot(root, rng.standard_normal((len(root), 1, q))) / np.sqrt(self.target.rows + 1)
        tau, slab = np.exp(trace.effect_scales.clip(max=300)).T
        posterior = {
            "beta": beta,
            "intercept": self.outcomes.centre + sd * error - self.columns.centre @ beta,
            "sigma": sd * np.linalg.norm(root, axis=2),
            "off_diagonal": precision[:, *np.triu_indices(q, 1)],
            "diagonal": np.diagonal(precision, axis1=1, axis2=2),
            "edge_tau": np.exp(trace.edge_scales[:, 0]),
        }
        posterior |= {"tau": tau} if prior and prior.global_law else {}
        posterior |= {"slab": slab} if prior and prior.slab else {}
        square = (tau[:, None, None] * trace.local) ** 2
        information = np.diagonal(trace.precision, axis1=1, axis2=2)[..., None] * np.diag(self.target.XX)
        shrinkage = ~self.model.recipe.free() / (1 + information * square / (1 + square / slab[:, None, None] ** 2))
        averaged = pair_means(precision) | {"shrinkage": shrinkage.swapaxes(1, 2)}
        return Draws(posterior, {"diverging": np.zeros(len(beta))}, averaged, np.append(sd, units))
