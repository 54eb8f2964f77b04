# %% [markdown]
# # Long runs, executors and Slurm
#
# A long fit should not be lost to a wall-time limit or a closed laptop. This page kills one and goes on with it,
# spreads fits over workers, and prepares the same run for Slurm. The data are small, so that it runs in seconds.

# %%
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import hsstan

hsstan.datasets.load("diabetes").to_csv("diabetes.csv", index=False)
HSSTAN = [sys.executable, "-m", "hsstan"]  # in a shell, just: hsstan
MODEL = ["y ~ .", "diabetes.csv", "--seed", "1", "--draws", "2000"]


def shell(*words: str) -> None:
    print(subprocess.run([*HSSTAN, *words], check=True, capture_output=True, text=True).stdout)


# %% [markdown]
# ## Kill a run
#
# With a run folder, each chain saves every round that it finishes. We start a fit in another process, and kill it
# outright once it has some draws.

# %%
with subprocess.Popen([*HSSTAN, "fit", *MODEL, "--run-dir", "run", "--cores", "1", "--quiet"]) as process:
    while process.poll() is None and not any(Path("run").glob("checkpoints/chain-1/0001_*")):
        time.sleep(0.01)
    process.kill()
shell("status", "run")

# %% [markdown]
# ## Go on with it
#
# The same model, from Python or the command line, takes up the checkpoints. The draws are those of a run that was never
# stopped, to the last bit.

# %%
resumed = hsstan.fit("y ~ .", "diabetes.csv", seed=1, draws=2000, run_dir="run")
unbroken = hsstan.fit("y ~ .", "diabetes.csv", seed=1, draws=2000)
print("The same draws:", np.array_equal(resumed.predict_draws(), unbroken.predict_draws()))

# %% [markdown]
# Asking for more chains or draws runs only what is new. Other data or options are refused, so a folder never gives you
# the answer to an old question.

# %%
longer = hsstan.fit("y ~ .", "diabetes.csv", draws=2000, chains=5, run_dir="run")
longer.plot("trace", top=3)
try:
    hsstan.fit("y ~ .", "diabetes.csv", prior=hsstan.Horseshoe(), run_dir="run")
except hsstan.InputError as error:
    print(str(error).replace(str(Path.cwd()), "."))

# %% [markdown]
# ## Many fits on an executor
#
# An executor runs chains, folds or whole fits. Here it is a pool of threads. On a cluster, pass a Dask `Client` or a
# `submitit.AutoExecutor` in its place.

# %%
with ThreadPoolExecutor(2) as pool:
    fits = hsstan.fit_many("y ~ .", "diabetes.csv", by="sex", seed=1, executor=pool, run_dir="by_sex")
print(fits)
print(fits.summary(per_sd=True)["mean"].unstack("sex").round(1))

# %% [markdown]
# ## Slurm
#
# On a login node, `hsstan setup` fetches the compiler once. `hsstan submit` then sends a job for each chain, and one
# that judges them. If a job meets its time limit, or the chains need more draws, that one submits them again.
# `--dry-run` shows the scripts, and submits nothing.

# %%
shell("submit", *MODEL, "--chains", "8", "--run-dir", "big", "--time-limit", "4:00:00", "--mem", "4G", "--dry-run")

# %% [markdown]
# Without `--dry-run`, follow it with `hsstan status big`. When it is finished, `hsstan collect big` prints the fit, and
# `hsstan.load("big")` opens it in Python.
