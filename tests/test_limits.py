"""Input past a limit is refused before the work that it asks for. Most of these would otherwise run for hours."""

import numpy as np
import pandas as pd
import pytest

import hsstan
from hsstan.design import terms
from tests.support import design_of, fit, markers

DATA = markers().assign(**{f"g{k}": np.roll(np.arange(100) % 15, k) for k in range(8)})


def joined(sign, count, part="x{}", first=1):
    return sign.join(part.format(first + k) for k in range(count))


TOO_MANY_TERMS = {
    "stars": (joined("*", 30), "limit of 1,000,000 products"),
    "power": (f"({joined('+', 40)})^40", "limit of 1,000,000 products"),
    "slopes": ("x1 + (.^5 | sex)", "limit of 1,000,000 products"),
    "crossings": (" + ".join([".^3"] * 20), "over 10,000,000 terms"),
    "length": ("x1 + " * 200_000 + "x1", "limit is 1,000,000"),
    "digits": ("1" * 900_000 + "a", "where a column, a number or a function should be"),
}


@pytest.mark.parametrize(("right", "message"), TOO_MANY_TERMS.values(), ids=TOO_MANY_TERMS)
def test_a_formula_is_refused_before_any_term_is_made(monkeypatch, right, message):
    monkeypatch.delattr(terms, "Term")
    with pytest.raises(hsstan.InputError, match=message) as refusal:
        design_of(f"y ~ {right}", DATA)
    assert len(str(refusal.value)) < 400


TOO_LARGE = {
    "factors": (joined(":", 101), "over 100 parts"),
    "nested groups": (f"x1 + (1 | {joined('/', 101)})", "over 100 parts"),
    "columns": (joined(":", 8, "C(g{})", 0), "2,562,890,625 columns, which passes the limit"),
    "varying": (f"x1 + ({joined(':', 8, 'C(g{})', 0)} | sex)", "the limit is 30"),
}


@pytest.mark.parametrize(("right", "message"), TOO_LARGE.values(), ids=TOO_LARGE)
def test_a_term_is_refused_however_much_memory_there_is(monkeypatch, right, message):
    monkeypatch.setattr("hsstan.machine.allotted_memory", lambda: 1e30)
    with pytest.raises(hsstan.InputError, match=message):
        design_of(f"y ~ {right}", DATA)


def test_the_limit_on_products_is_exact(monkeypatch):
    monkeypatch.setattr(terms, "MAX_TERMS", 50)
    for right, count in [
        (f"({joined('+', 5)})^2:x9", 15),
        (f"({joined('+', 11)} - x3):({joined('+', 5, first=20)})", 50),
    ]:
        assert len(design_of(f"y ~ {right}", DATA).recipe.labels()) == count
    with pytest.raises(hsstan.InputError, match="crosses 11 terms with 5"):
        design_of(f"y ~ ({joined('+', 11)} - x99):({joined('+', 5, first=20)})", DATA)


def test_terms_that_would_not_fit_in_memory_are_never_made(monkeypatch):
    monkeypatch.delattr(terms, "Term")
    monkeypatch.setattr("hsstan.machine.allotted_memory", lambda: 1e6)
    with pytest.raises(hsstan.InputError, match="100 rows and 6,670 terms needs about"):
        design_of("y ~ .^2", DATA)


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz"])
def test_a_file_is_judged_by_its_unpacked_size(monkeypatch, tmp_path, name):
    pd.DataFrame({"y": [1, 2] * 50_000, "x": [3, 4] * 50_000}).to_csv(tmp_path / name, index=False)
    monkeypatch.setattr("hsstan.machine.allotted_memory", lambda: 1e6)
    with pytest.raises(hsstan.InputError, match=r"GB of memory.*Parquet"):
        design_of("y ~ x", tmp_path / name)


def test_more_columns_than_a_float_can_count(rng):
    data = pd.DataFrame(rng.normal(size=(1300, 101))).add_prefix("x")
    with pytest.raises(hsstan.InputError, match="GB of memory"):
        design_of(f"x0 ~ {joined(':', 100, 'C(x{})')}", data)


def test_a_long_run_of_digits_is_read_as_a_label(tmp_path):
    data = DATA[["y"]].assign(code=["0" * 100_000 + "N", *["a", "b", "c"] * 33])
    data.to_csv(tmp_path / "codes.csv", index=False)
    assert design_of("y ~ code", tmp_path / "codes.csv").matrix().shape == (100, 3)


@pytest.mark.parametrize(
    "option",
    [{"chains": 1001}, {"threads": 1025}, {"cores": 10**9}, {"draws": 10**400}, {"min_ess": 1e308}],
    ids=lambda own: next(iter(own)),
)
def test_sampling_options_have_limits(no_compiler, option):
    with pytest.raises(hsstan.InputError, match=f"{next(iter(option))}=.*the limit is"):
        fit("y ~ x1 + x2", DATA, **option)
