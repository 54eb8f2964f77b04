"""No model changes its caller's data, working folder, environment or global random state."""

import os
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

import hsstan
from tests import support

QUIET = {"seed": 1, "progress": False}
CALLS = {
    "nuts": lambda table, X, y: hsstan.fit("y ~ .", table, **QUIET).predict(table),
    "gibbs": lambda table, X, y: hsstan.fit_matrix(X, y, method="gibbs", **QUIET).predict(X),
    "device": lambda table, X, y: hsstan.fit_matrix(
        X, y > 3, family=hsstan.Bernoulli(link="probit"), device="cpu", **QUIET
    ),
    "trend": lambda table, X, y: hsstan.trend_filter(y[:30], **QUIET),
    "means": lambda table, X, y: hsstan.normal_means(y).summary(),
    "graph": lambda table, X, y: hsstan.graphical(X, **QUIET).summary(),
    "multitask": lambda table, X, y: hsstan.multitask([(X, y), (X, -y)], **QUIET).predict(X, task=0),
    "search": lambda table, X, y: hsstan.model_search("y ~ .", table, **QUIET).predict(table),
    "network": lambda table, X, y: hsstan.deep.HorseshoeNetwork(5, temperature=1, **QUIET).fit(X, y).predict(X),
}


@pytest.mark.long
@pytest.mark.parametrize("name", CALLS)
def test_a_call_leaves_everything_as_it_was(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = support.markers(p=4)
    X, y = np.array(table.filter(regex=r"x\d")), np.array(table.y)

    def state():
        return {
            "data": (table.to_csv(), X.tobytes(), y.tobytes(), X.flags.writeable),
            "folder": (Path.cwd(), list(tmp_path.iterdir())),
            # JAX sets two of its own when it is imported.
            "environment": {name: value for name, value in os.environ.items() if not name.startswith(("TF_", "TPU_"))},
            "random": (random.getstate(), pickle.dumps(np.random.get_state())),  # noqa: NPY002
        }

    before = state()
    CALLS[name](table, X, y)
    assert state() == before
