"""``submit``, ``status`` and ``collect`` with no cluster. ``tests/hpc/test_slurm.py`` has a real one."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

import hsstan
from hsstan.engines.cmdstan.executable import Executable
from tests import support

MODEL = "'y ~ .' data.csv --seed 1 --chains 2 --min-ess 50"
ODD = """it's a "run" $(touch a) `touch b`\n#SBATCH --wrap=x; touch c"""


def test_a_run_in_pieces_is_the_fit_made_at_once(run):
    run(f"submit {MODEL} --run-dir run --dry-run")
    assert "own files" in run("summary fit.nc --out run/plan.json", 2).stderr
    run("work run 1")
    assert "waits for chain 0" in run("collect run", 2).stderr
    assert "Not finished" in run("status run").stdout
    assert [row["draws"] for row in json.loads(run("status run --format json").stdout)] == [0, 2000]
    run(f"fit {MODEL} --run-dir run --draws 10", 3)  # which the jobs do not take up
    run("work run 0")
    run("judge run judged.nc")
    assert "Finished, and converged" in run("status run").stdout
    assert run("collect run --out collected.nc").stdout == run("summary fit.nc --overview").stdout
    assert run(f"submit {MODEL} --run-dir run --dry-run").stdout == run(f"fit {MODEL} --run-dir run").stdout
    for name in ("judged.nc", "collected.nc", "run/fit.nc"):
        support.assert_same_draws(hsstan.load(name), hsstan.load("fit.nc"))
    assert "seed was 1" in run(f"fit {MODEL} --run-dir run --seed 2", 2).stderr


def test_an_unconverged_run_is_collected_with_status_3(run):
    run("fit 'y ~ .' data.csv --draws 10 --run-dir run --out run/mine.nc", 3)
    assert "did not converge" in run("status run").stdout
    run("collect run --out again.nc", 3)
    support.assert_same_draws(hsstan.load("again.nc"), hsstan.load("run/mine.nc"))


def test_paths_and_formulas_stay_text_in_the_scripts(run, tmp_path, monkeypatch):
    (echo := tmp_path / "bin" / "sbatch").parent.mkdir()
    echo.write_text("#!/bin/sh\nprintf '%s\\0' \"$@\" >> heard\necho '7;cluster'\n")
    echo.chmod(0o755)
    monkeypatch.setattr("sys.executable", str(echo))
    Path("odd.csv").write_text(Path("data.csv").read_text().replace("x1", "$(touch d)"))
    words = ["submit", "y ~ `$(touch d)`", "odd.csv", "--run-dir", ODD, "--out", f"{ODD}.nc", "--dry-run"]
    printed, folder = run(shlex.join([*words, "--sbatch=--comment=$(touch e)"])).stdout, tmp_path / ODD
    environment = os.environ | {"SLURM_ARRAY_TASK_ID": "3", "PATH": f"{echo.parent}:{os.environ['PATH']}"}
    for shell in (
        ["sh", folder / "slurm/chains.sh"],
        ["sh", folder / "slurm/judge.sh"],
        ["sh", "-c", printed.split("them:")[1]],
    ):
        subprocess.run(shell, env=environment, check=True, capture_output=True)
    heard = Path("heard").read_text().split("\0")
    assert heard[3:6] + heard[9:12] == ["work", str(folder), "3", "judge", str(folder), f"{folder}.nc"]
    assert {f"--chdir={folder}", "--dependency=afterany:7"} <= set(heard)
    assert not [path for name in "abcde" for path in tmp_path.rglob(name)]
    directives = (folder / "slurm/chains.sh").read_text().split("\nexport")[0]
    assert directives.endswith('--array=0-3\n#SBATCH --cpus-per-task=1\n#SBATCH --comment="$(touch e)"')


def test_threads_follow_the_cpus_of_a_task(run, monkeypatch):
    class Asked(BaseException):
        pass

    def ready(self, progress, threads):
        raise Asked(self.program.name, threads)

    assert "no threads" in run(f"submit {MODEL} --run-dir serial --cpus-per-task 3 --dry-run").stderr
    done = run("submit 'I(y > 3) ~ x1' data.csv --threads 2 --run-dir run --cpus-per-task 3 --dry-run")
    assert "#SBATCH --cpus-per-task=3" in done.stdout
    monkeypatch.setattr(Executable, "ready", ready)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("hsstan.machine._cgroup_settings", lambda *_: [])
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    with pytest.raises(Asked, match="'threaded', 3"):
        run("work run 0")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--time 4:00:00", "--time-limit 4:00:00"),
        ("--partition 'a\ntouch b'", "no option for sbatch"),
        ("""--account 'a" --wrap="b'""", "no quote"),
        ("--sbatch=--array=1-9", "sets sbatch's --array itself"),
        ("--run-dir 'a\\b'", "no backslash"),
    ],
)
def test_bad_requests_leave_no_folder(run, options, message):
    assert message in run(f"submit {MODEL} --run-dir run --dry-run {options}", 2).stderr
    assert not Path("run").exists()


def test_without_slurm_or_a_run_the_cause_is_named(run, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "no squeue on the PATH" in run(f"submit {MODEL} --run-dir run", 1).stderr
    assert "not a run folder" in run("status .", 2).stderr
