"""Every example in the manual runs, on tables, arrays and files with the names that it uses."""

import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import hsstan
from docs import navigation
from hsstan.engines.cache import cache_folder
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Stand-ins for a cluster. Each job has ended by the time that sbatch returns, so the queue is always empty.
SLURM = {
    "sbatch": """
        for script; do :; done  # the last argument
        last=$(sed -n 's/^#SBATCH --array=0-//p' "$script")
        for task in $(seq 0 "${last:-0}"); do SLURM_ARRAY_TASK_ID=$task sh "$script" >&2; done
        echo 7
    """,
    "squeue": "",
    "scancel": "",
}


def examples(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    """Its shell examples, less the lines that install, test or benchmark."""
    lines = "".join(examples(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith(("hsstan ", "python -m hsstan ", "export HSSTAN_"))]


def study(rng, n=120):
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x1", "x2", "x3"])
    data = data.assign(age=rng.normal(50, 10, n), sex=rng.choice(["f", "m"], n), dose=rng.uniform(1, 9, n))
    return data.assign(y=2 * data.x1 + 0.05 * data.age + rng.normal(size=n))


def names_for(page, rng):
    data, n = study(rng), 120
    X, y, noise = data[["x1", "x2", "x3"]].to_numpy(), data.y.to_numpy(), rng.normal(size=(3, n))
    sites = data.assign(site=np.resize(["Oslo", "Lima", "Pune"], n))
    dated = data.assign(date=pd.date_range("2020", periods=n, freq="MS"))

    def fitted(formula="y ~ ."):
        return hsstan.fit(formula, data, seed=1)

    own = {
        "belief": lambda: dict.fromkeys(["X", "new_rows"], X.repeat(4, axis=1) + rng.normal(size=(n, 12)) > 0),
        "clusters": lambda: {"data": sites.assign(crp=y + noise[0], il6=noise[1]), "address": None},
        "formulas": lambda: (
            {"data": data.assign(id=range(n)), "genes": ["a", "b", "c"]}
            | {f"completed_{k + 1}": data.assign(x3=noise[k]) for k in range(3)}
        ),
        "graphs": lambda: {
            "table": data.drop(columns="sex"),
            "data": data.assign(y1=y + noise[0], y2=noise[1], y3=noise[2]),
        },
        "means": lambda: {
            "estimates": y,
            "standard_errors": data.dose,
            "cases": rng.poisson(0.3, n),
            "person_years": data.dose,
        },
        "model": lambda: {"data": data.assign(y=rng.poisson(3, n))},
        "multitask": lambda: (
            {"data": sites, "rows_of_another_site": study(rng).assign(site="Kyiv")}
            | {f"{name}{k + 1}": values[k::3] for name, values in (("X", X), ("y", y)) for k in range(3)}
        ),
        "results": lambda: {"fit": fitted()},
        "sampling": lambda: {"y": y > 2.5},
        "selection": lambda: {"fit": fitted()},
        "series": lambda: {"data": dated[:110], "future_rows": dated[110:]},
        "sklearn": lambda: {"X": np.hstack([X, rng.normal(size=(n, 5))])},
        "validation": lambda: {
            "fit": fitted(),
            "small_fit": fitted("y ~ free(age)"),
            "data": data.assign(patient=np.arange(n) // 4),
        },
    }
    return {"hsstan": hsstan, "data": data, "new_rows": study(rng, 5), "X": X, "y": y, "X_new": X[:5]} | own.get(
        page.stem, dict
    )()


@pytest.mark.long
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = names_for(page, rng)
    for example in examples(page):
        exec(example.replace('device="gpu"', 'device="cpu"'), names)


@pytest.mark.long
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem)
def test_the_commands_run(page, rng, tmp_path):
    study(rng).to_csv(tmp_path / "data.csv", index=False)
    study(rng, 5).drop(columns="y").assign(id=list("abcde")).to_excel(tmp_path / "new.xlsx", index=False)
    (programs := tmp_path / "bin").mkdir()
    python = f"exec {shlex.quote(sys.executable)}"
    for name, body in (SLURM | {"hsstan": f'{python} -m hsstan "$@"', "python": f'{python} "$@"'}).items():
        (programs / name).write_text(f"#!/bin/sh -e\n{body}\n")
        (programs / name).chmod(0o755)
    # A cache of the example's own would fetch the toolchain again.
    script = re.sub(r"(?<=HSSTAN_CACHE=)\S+", lambda _: shlex.quote(str(cache_folder())), "\n".join(commands(page)))
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-exc", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for name in re.findall(r"--(?:out|submodel) (\S+)", script):
        assert (tmp_path / name).stat().st_size


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_navigation_reaches_every_page():
    """A page that this misses needs a link in the README's table."""
    sources = {*ROOT.glob("docs/*.md"), *ROOT.glob("vignettes/*.py")} - {ROOT / "vignettes" / "render.py"}
    assert {str(page.relative_to(ROOT).with_suffix(".md")) for page in sources} <= set(navigation.listed_pages())
