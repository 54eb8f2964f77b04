import numpy as np
import pytest

import hsstan


def test_global_scale():
    prior = hsstan.RegularizedHorseshoe
    assert prior(expected_nonzero=5).resolve_global_scale(200, 1000) == pytest.approx(3.5533e-4, rel=1e-4)
    assert prior().resolve_global_scale(100, 1000, pseudo_sd=2) == pytest.approx(10 / 990 * 2 / 10)
    assert prior().resolve_global_scale(400, 10) == pytest.approx(1 / 20)
    assert prior(global_scale=0.02).resolve_global_scale(400, 10, pseudo_sd=2) == 0.02


def test_two_ways_to_set_the_global_scale_conflict():
    with pytest.raises(hsstan.InputError, match=r"expected_nonzero=5 and global_scale=0\.1"):
        hsstan.RegularizedHorseshoe(expected_nonzero=5, global_scale=0.1)


@pytest.mark.parametrize("name", ["global_scale", "slab_scale", "slab_df"])
@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, "2"])
def test_scales_must_be_positive_numbers(name, value):
    with pytest.raises(hsstan.InputError, match=name):
        hsstan.RegularizedHorseshoe(**{name: value})
