import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hsstan
from hsstan import datasets
from tests.support import SHARED, needs_shared


@pytest.mark.parametrize("name", datasets.names())
def test_each_set_is_complete_and_credited(name):
    table = datasets.load(name)
    assert len(table) >= 100
    assert table.notna().all(axis=None)
    assert any(terms in table.attrs["credit"].lower() for terms in ("mit)", "bsd-3-clause", "public domain"))


def test_tecator_keeps_its_permission_note():
    assert "as long as this permission note is attached" in datasets.credit("tecator")


def test_an_unknown_name_lists_the_sets():
    with pytest.raises(hsstan.InputError, match="diabetes64"):
        datasets.load("../pyproject")


@needs_shared
def test_diabetes64_is_the_published_design():
    assert_allclose(datasets.load("diabetes64"), pd.read_csv(SHARED / "data" / "diabetes64.csv"), atol=1e-4)
