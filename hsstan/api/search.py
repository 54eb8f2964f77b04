"""``model_search``: which terms belong in a linear model."""

from typing import Any

from hsstan.api.search_result import ModelSearch
from hsstan.models.options import checked_seed
from hsstan.models.search import SearchOptions, run_search, search_design


def model_search(
    formula: str,
    data: Any,
    algorithm: str = "sss",
    *,
    inclusion: float | None = None,
    slab_variance: float | None = None,
    noise_variance: float | None = None,
    max_terms: int | None = None,
    evaluations: int | None = None,
    restarts: int | None = None,
    temperature: float = 1.0,
    average: str = "auto",
    max_steps: int | None = None,
    intercept: bool = True,
    standardize: bool = True,
    missing: str = "error",
    seed: int | None = None,
    progress: bool = True,
) -> ModelSearch:
    """Find the most probable subsets of terms under a spike-and-slab prior, and average over them.

    Parameters
    ----------
    formula, data
        As in :func:`hsstan.fit`, with one Gaussian response. Terms inside ``free()`` are in every model.
    algorithm
        ``"sss"`` (shotgun stochastic search) adds, deletes and swaps. ``"fbmp"`` (fast Bayesian matching pursuit)
        only adds, greedily. ``"fmoss"`` (fast mode-oriented stochastic search) adds to and deletes from good models.
    inclusion
        A term's prior probability of being in. By default it is integrated out.
    slab_variance, noise_variance
        Of an effect that is in (per sd of its column), and of the noise, both in the response's squared units.
        By default their ratio is learned, and the noise is integrated out.
    max_terms
        The largest model. By default it is about the number of rows, and at most 300.
    evaluations
        The search ends with the step that has scored so many models. By default, 2 million for most data.
    restarts
        The most times that it starts again. By default it does so until the evaluations are spent.
    temperature
        Above 1, ``"sss"`` and ``"fmoss"`` stray further from the best models.
    average
        ``"auto"`` covers all models: exactly for up to 14 columns, and otherwise as ``"sampled"`` does, by chains
        that start from the best. ``"visited"`` weighs only those found, as published, and overstates certainty.
    max_steps
        The most steps of those chains together. They stop sooner if they agree.
    intercept, standardize
        False for both is the published model, with no centring and the slab on the columns' own units.
    missing, seed, progress
        As in :func:`hsstan.fit`.
    """
    seed = checked_seed(seed)
    options = SearchOptions(**{name: value for name, value in locals().items() if name not in ("formula", "data")})
    return ModelSearch(run_search(search_design(formula, data, missing), options))
