"""On a real cluster: see ``one_node.py``."""

import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

import hsstan
from hsstan.hpc import slurm
from tests import support

pytestmark = pytest.mark.slurm


def command(*words, status=0):
    done = subprocess.run(
        [sys.executable, "-m", "hsstan", *map(str, words)], capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def wait_for(find, seconds=60, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return found


def wait_until_idle(folder):
    wait_for(lambda: not slurm.queued(folder), 600, pause=1)


def worker(chain):
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if "work" in (words := process.cmdline()) and words[-1] == str(chain):
                return process
    return None


def states(folder):
    return [own.state for own in slurm.queued(folder, "all")]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hsstan.datasets.load("diabetes64").rename(columns={"bmi": "it's $(touch column)"}).to_csv("data.csv", index=False)
    return tmp_path / "data.csv"


def test_eight_chains_outlive_a_time_limit_and_equal_a_local_run(data, tmp_path):
    folder, out = tmp_path / """a "run's" 100%j $(touch path) `touch tick`""", tmp_path / "it's $(touch out).nc"
    formula = "y ~ free(`it's $(touch column)`) + ."
    submit = ["submit", formula, data, "--chains=8", "--min-ess=4000", "--seed=7", "--run-dir", folder, "--out", out]
    assert "Submitted 8 chains" in command(*submit, "--time-limit=1")
    first = wait_for(lambda: [*folder.glob("checkpoints/chain-3/0001_*.npz")])[0]
    # A chain that hangs is sure to meet the limit, however fast the machine is.
    wait_for(lambda: worker(3)).send_signal(signal.SIGSTOP)
    written = first.stat().st_mtime_ns
    assert "in the queue already" in command(*submit, status=2)
    assert "running" in command("status", folder)
    assert "not finished" in command("collect", folder, status=2)
    wait_until_idle(folder)
    print(states(folder), command("status", folder))
    assert "TIMEOUT" in states(folder)
    assert first.stat().st_mtime_ns == written
    assert "Finished, and converged" in command("status", folder)
    local = hsstan.fit(formula, data, chains=8, min_ess=4000, seed=7, progress=False)
    support.assert_same_draws(hsstan.load(out), local)
    assert str(local) in command("collect", folder)
    assert not [path for name in ("column", "path", "tick", "out") for path in tmp_path.rglob(name)]


def test_scripts_that_were_only_printed_run_by_hand(data, tmp_path):
    options = ["--method=gibbs", "--chains=2", "--seed=1", "--min-ess=50", "--sbatch=--comment=a b; $(touch x)"]
    printed = command("submit", "y ~ .", data, "--run-dir", folder := tmp_path / "by hand", *options, "--dry-run")
    assert not states(folder)
    subprocess.run(["sh", "-c", printed.split("# To submit them:\n")[1]], check=True)
    assert "a b; $(touch x)" in subprocess.check_output(["squeue", "--format=%k"], text=True)
    wait_until_idle(folder)
    local = hsstan.fit("y ~ .", data, method="gibbs", chains=2, seed=1, min_ess=50, progress=False)
    support.assert_same_draws(hsstan.load(folder / "fit.nc"), local)


def test_a_cancelled_array_is_not_sent_again(data, tmp_path):
    command("submit", "y ~ .", data, "--run-dir", folder := tmp_path / "run", "--draws=100000", "--chains=2")
    wait_for(lambda: worker(1))
    subprocess.run(["scancel", slurm.Submission.of(folder).array], check=True)
    wait_until_idle(folder)
    assert "was cancelled" in command("status", folder)


def test_jobs_that_finish_no_round_are_given_up(data, tmp_path, monkeypatch):
    monkeypatch.setenv("SBATCH_EXPORT", f"ALL,CMDSTAN={tmp_path}")  # which holds none
    command("submit", "y ~ .", data, "--run-dir", folder := tmp_path / "run", "--chains=1")
    wait_until_idle(folder)
    assert "2 job arrays in a row finished no round" in command("status", folder)
