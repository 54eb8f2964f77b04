import sys
import tempfile

import pytest

import hsstan
from hsstan.cli import rehearsal
from hsstan.engines.cmdstan import executable
from hsstan.engines.cmdstan.build import flatten
from hsstan.families import FAMILIES


def test_setup_builds_the_programs_that_fits_use(run, monkeypatch):
    built, build = [], executable.build
    monkeypatch.setattr(executable, "build", lambda code, *rest: built.append(code) or build(code, *rest))
    assert "Ready: the Gibbs sampler" in run("setup --family gaussian").stdout
    marginal = flatten("marginal.stan", f"priors/{hsstan.RegularizedHorseshoe().folder}")
    assert set(built) == {hsstan.load("fit.nc").stan_code, marginal}


def test_every_small_fit_gets_as_far_as_the_compiler(no_compiler):
    families = [family() for family in FAMILIES.values()]
    *fits, _gibbs = rehearsal.small_fits(families, [hsstan.Horseshoe()], groups=True, threaded=True, series=False)
    assert len(fits) == 6 * len(families) + 1
    for fit in fits:
        with pytest.raises(no_compiler):
            rehearsal.run(fit)


def test_doctor_finds_the_programs_of_a_working_installation(run):
    said = run("doctor").stdout
    assert "No problems." in said
    assert int(said.partition("Programs")[2].split()[0]) > 0


@pytest.mark.parametrize(
    ("variable", "value", "remedy"),
    [
        ("HSSTAN_CACHE", "new cache", "Run 'hsstan setup'"),
        ("HSSTAN_CACHE", "data.csv/cache", "Set HSSTAN_CACHE"),
        ("CMDSTAN", "typo", "Correct it, or unset it"),
        ("TMPDIR", "absent", "cannot be written. Set TMPDIR"),
        ("TMPDIR", "a space", "with a space. Set TMPDIR"),
    ],
)
def test_doctor_names_each_remedy_and_changes_nothing(run, monkeypatch, tmp_path, variable, value, remedy):
    (tmp_path / "a space").mkdir()
    before = set(tmp_path.rglob("*"))
    for name in ("CMDSTAN", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setenv(variable, str(tmp_path / value))
    assert remedy in run("doctor", 1).stdout
    assert set(tmp_path.rglob("*")) == before
