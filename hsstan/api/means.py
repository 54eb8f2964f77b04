"""``normal_means`` and ``sparse_counts``: many means, of which few are far from zero."""

from typing import Any, Literal

from hsstan.api.means_fit import CountsFit, MeansFit
from hsstan.models.counts import fit_counts
from hsstan.models.means import fit_means
from hsstan.priors import Prior


def normal_means(
    y: Any,
    sd: Any = 1,
    prior: Prior | None = None,
    tau: float | Literal["empirical"] | None = None,
    *,
    seed: int | None = None,
) -> MeansFit:
    """Shrink ``y_i ~ normal(mean_i, sd_i)``, where ``mean_i ~ normal(0, tau lambda_i median(sd))``, by quadrature.

    Parameters
    ----------
    y
        The estimates or z-scores. The results keep the index of a pandas Series.
    sd
        Their known standard errors: one for all, or one each. Noisier rows are shrunk more.
    prior
        Any prior of :func:`hsstan.fit`. By default ``Horseshoe()``, with ``tau ~ half-Cauchy(1)``.
    tau
        None for full Bayes, ``"empirical"`` for the most likely value, or a number, which holds any slab too.
    seed
        For posterior draws. Nothing else is random.

    Examples
    --------
    >>> normal_means([1, 3, 6], tau=0.1).mean.round(3)
    array([0.069, 1.115, 5.631])
    """
    return MeansFit(fit_means(y, sd, prior, tau, seed))


def sparse_counts(
    y: Any,
    exposure: Any = None,
    *,
    method: Literal["bayes", "empirical", "plug-in"] = "bayes",
    tau: float | None = None,
    gamma: float | None = None,
    alpha: float = 0.5,
    seed: int | None = None,
) -> CountsFit:
    """Shrink the rates of ``y_i ~ Poisson(exposure_i mean_i)``, most of them near zero (Datta and Dunson 2016).

    Parameters
    ----------
    y
        The counts. The results keep the index of a pandas Series.
    exposure
        The time or population at risk: one for all, or one each. The means are rates for each unit of it.
    method
        How to find whichever of ``tau`` and ``gamma`` is not given: average over their posterior, take the most
        likely values, or use the authors' formulas.
    tau, gamma
        A smaller ``tau`` expects fewer signals. ``gamma=1`` is the horseshoe, and more shrinks small counts too.
    alpha
        The shape of each rate's gamma prior.
    seed
        For posterior draws. Nothing else is random.

    Examples
    --------
    >>> sparse_counts([0, 1, 3, 10], tau=0.1, gamma=2).mean.round(2)
    array([0.  , 0.17, 2.14, 9.4 ])
    """
    return CountsFit(fit_counts(y, exposure, method, tau, gamma, alpha, seed))
