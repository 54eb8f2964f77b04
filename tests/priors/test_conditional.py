import numpy as np
import pytest
from scipy import stats

import hsstan
from hsstan.priors.conditional import draw_log_scales
from tests.support import name_of

PRIORS = [hsstan.Horseshoe(), hsstan.RegularizedHorseshoe(), hsstan.HorseshoePlus(), hsstan.Lasso(), hsstan.R2D2()]


@pytest.mark.parametrize("prior", PRIORS, ids=name_of)
@pytest.mark.parametrize("sharing", [1, 3])
def test_redrawn_scales_fit_their_coefficients_as_the_true_ones_do(rng, prior, sharing):
    prior, scale_of, slab = prior.for_data(10, 5), np.arange(4000).repeat(sharing), 1.5 if prior.slab else np.inf
    log_sds = prior.draw_log_sds(rng, np.full((1, 1), -1.0), np.array(slab), 4000)[0, scale_of]
    beta = rng.normal(0, np.exp(log_sds))
    redrawn = prior.log_sd(draw_log_scales(rng, prior, beta, scale_of, -1.0, slab), slab)
    # Those far below the largest coefficient are only known to be tiny. The choice rests on the redrawn scale alone.
    large = redrawn[::sharing] > np.log(np.abs(beta).max()) - 12
    assert stats.kstest((beta / np.exp(redrawn))[::sharing][large], "norm").pvalue > 1e-3
    assert np.quantile(redrawn, [0.5, 0.9]) == pytest.approx(np.quantile(log_sds, [0.5, 0.9]), abs=0.2)
