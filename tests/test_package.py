import os
import subprocess
import sys
import zipfile

import pytest

import hsstan
from tests.support import ROOT, python


def test_import_loads_no_heavy_library():
    loaded = python("import sys, hsstan; print(*sys.modules)").split()
    assert not {"numpy", "pandas", "scipy", "arviz", "xarray", "matplotlib"} & set(loaded)


def test_every_public_name_resolves():
    assert all(getattr(hsstan, name) for name in hsstan.__all__)


def test_the_wheel_fits_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site packages")
    code = "import hsstan; print(hsstan.__file__, hsstan.fit('y ~ .', hsstan.datasets.load('diabetes'), seed=1))"
    printed = python(code, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site packages")})
    assert printed.startswith(str(tmp_path))
    assert "Converged" in printed


QUICK = ("quick_start", "counts_with_exposure", "survival_biomarkers", "many_means", "rare_counts")
VIGNETTES = sorted({script.stem for script in (ROOT / "vignettes").glob("*.py")} - {"render"})


@pytest.mark.parametrize(
    "name", [pytest.param(own, marks=[pytest.mark.long] * (own not in QUICK)) for own in VIGNETTES]
)
def test_the_vignettes_render(tmp_path, name):
    command = [sys.executable, "-W", "error::UserWarning", ROOT / "vignettes" / "render.py", tmp_path, name]
    subprocess.run(command, check=True)
    page, figures = (tmp_path / f"{name}.md").read_text(), list(tmp_path.glob("*.png"))
    assert figures
    assert all(f"]({figure.name})" in page for figure in figures)
