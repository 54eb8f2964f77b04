"""Real processes, killed outright."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import hsstan
from hsstan.hpc.checkpoints import chain_rows, last_change
from tests import support

pytestmark = pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning")
RUN = """
import sys, hsstan, hsstan.engines.gibbs.sampler, hsstan.results.storage
fit, data = hsstan.fit, hsstan.datasets.load("diabetes64")
print(flush=True)
fit("y ~ .", data, method=sys.argv[1], draws=int(sys.argv[2]), chains=2, seed=3, progress=False, run_dir=sys.argv[3])
"""


def local(**options):
    return hsstan.fit("y ~ .", hsstan.datasets.load("diabetes64"), **{"seed": 3, "progress": False} | options)


def draws_done(folder):
    return sum(row["draws"] for row in chain_rows(folder))


@pytest.mark.long
@pytest.mark.parametrize("method", ["nuts", "gibbs"])
def test_a_run_that_is_killed_at_random_gives_the_same_draws(tmp_path, rng, method):
    kills, draws = 20, 30_000
    local(method=method, chains=1, draws=10)  # so that compiling is not timed
    start, whole = time.monotonic(), local(method=method, chains=2, draws=draws)
    one_round, folder, progress = (time.monotonic() - start) * 1000 / draws, tmp_path / "run", []
    command = [sys.executable, "-c", RUN, method, str(draws), folder]
    options = {"stdout": subprocess.PIPE, "start_new_session": True, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    # Each death falls in the round after some number of draws. Below 0, it falls in the set-up or the warm-up.
    for goal in np.sort(rng.uniform(-0.3, 1.4, kills)) * draws:
        with subprocess.Popen(command, **options) as process:
            process.stdout.readline()
            changed = last_change(folder)
            while progress and (last_change(folder) == changed or draws_done(folder) < goal) and process.poll() is None:
                time.sleep(0.002)
            time.sleep(rng.uniform(0, one_round if goal > 0 else 0.02))
            os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode == -signal.SIGKILL
        progress.append(draws_done(folder))
    print("draws kept after each kill:", progress)
    assert progress == sorted(progress)
    assert progress[-1] < 2 * draws
    assert len(set(progress)) > kills // 4
    support.assert_same_draws(local(method=method, chains=2, draws=draws, run_dir=folder), whole)


@pytest.mark.long
@pytest.mark.parametrize("method", ["nuts", "gibbs"])
def test_dask_with_a_worker_killed_midway_gives_the_same_draws(tmp_path, method):
    from distributed import Client, LocalCluster

    options, killed = {"method": method, "chains": 8, "draws": 1500}, []

    def kill_a_busy_worker():
        while not (draws_done(tmp_path) and (busy := [own for own, tasks in client.processing().items() if tasks])):
            time.sleep(0.01)
        killed.append(pids[busy[0]])
        os.kill(killed[0], signal.SIGKILL)

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings, local_directory=tmp_path / "dask") as cluster, Client(cluster) as client:
        pids = client.run(os.getpid)
        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        remote = local(**options, executor=client, run_dir=tmp_path)
        assert killed[0] not in client.run(os.getpid).values()
    support.assert_same_draws(remote, local(**options))


@pytest.mark.long
@pytest.mark.parametrize("kind", ["processes", "submitit"])
def test_other_executors_run_chains_folds_and_batches(tmp_path, kind):
    import submitit

    with contextlib.ExitStack() as stack:
        if kind == "processes":
            executor = stack.enter_context(ProcessPoolExecutor(2, multiprocessing.get_context("spawn")))
        else:
            executor = submitit.AutoExecutor(tmp_path, cluster="local")
        fit, quick = local(chains=2, draws=200, executor=executor), {"min_ess": 20, "progress": False}
        support.assert_same_draws(fit, local(chains=2, draws=200))
        assert fit.kfold(2, executor=executor, **quick).elpd == fit.kfold(2, **quick).elpd
        tables = {"real": (data := hsstan.datasets.load("diabetes64")), "flat": data.assign(y=1.0)}
        with pytest.warns(hsstan.DataWarning, match="1 of 2 fits failed"):
            fits = hsstan.fit_many("y ~ .", tables, chains=2, draws=200, seed=3, executor=executor)
        support.assert_same_draws(fits["real"], fit)
