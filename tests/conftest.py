import os

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from tests import support

matplotlib.use("agg")
# Compiling is most of the time that JAX's tests take.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(support.ROOT / ".pytest_cache" / "jax"))
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """The workers have the CPUs already."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def table():
    return support.markers()


@pytest.fixture
def small():
    return support.markers(p=6)


@pytest.fixture(scope="session")
def base_fit():
    return support.fit(support.BASE_FORMULA, support.markers(), family="gaussian", prior=support.BASE_PRIOR)


@pytest.fixture(scope="session")
def binary_fit():
    data = support.markers(n=200, p=6)
    return support.fit("y ~ free(age) + .", data.assign(y=np.where(data.y > 3, "case", "control")))


class ReachedCompiler(Exception):
    pass


@pytest.fixture
def no_compiler(monkeypatch):
    """Fails any fit that gets as far as compiling, with the exception that it returns."""

    def refuse(*_, **__):
        raise ReachedCompiler

    monkeypatch.setattr("hsstan.engines.cmdstan.executable.build", refuse)
    return ReachedCompiler
