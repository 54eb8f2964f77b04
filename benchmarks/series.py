"""Trend filtering: its speed against PyMC, its accuracy on the Donoho-Johnstone signals, and a gradient's cost."""

import argparse
import statistics
import warnings
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy import interpolate
from threadpoolctl import threadpool_limits

import hsstan
from benchmarks.measure import cpu_seconds

_JUMPS = np.array([0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81])
_BLOCKS = [4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2]
_BUMPS = [4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2]
_WIDTHS = [0.005, 0.005, 0.006, 0.01, 0.01, 0.03, 0.01, 0.01, 0.005, 0.008, 0.005]
SIGNALS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "doppler": lambda t: np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05)),
    "bumps": lambda t: (1 + np.abs(t[:, None] - _JUMPS) / _WIDTHS) ** -4 @ _BUMPS,
    "blocks": lambda t: (t[:, None] > _JUMPS) @ np.array(_BLOCKS),
    "heavisine": lambda t: 4 * np.sin(4 * np.pi * t) - np.sign(t - 0.3) - np.sign(0.72 - t),
}
Draws = dict[str, np.ndarray]


def noisy(name: str, seed: int, T: int = 128) -> tuple[np.ndarray, np.ndarray]:
    """The signal with an sd of 7, and the same with noise of sd 1."""
    signal = SIGNALS[name](np.arange(1, T + 1) / T)
    signal = 7 * signal / signal.std()
    return signal, signal + np.random.default_rng(seed).normal(size=T)


def accuracy(seeds: int) -> None:
    rows = []
    for name, seed in ((name, seed) for name in SIGNALS for seed in range(seeds)):
        signal, y = noisy(name, seed)
        dynamic, static = (
            hsstan.trend_filter(y, 2, prior, draws=1000, seed=seed, progress=False).trend
            for prior in (hsstan.DynamicHorseshoe(), hsstan.Horseshoe())
        )
        times = np.arange(len(y))
        splines = (interpolate.make_smoothing_spline(times, y, lam=lam)(times) for lam in np.geomspace(1e-4, 1e4, 33))
        rows.append(
            {
                "signal": name,
                "dynamic": (dynamic["mean"] - signal).pow(2).mean() ** 0.5,
                "static": (static["mean"] - signal).pow(2).mean() ** 0.5,
                "spline": min(np.mean((own - signal) ** 2) ** 0.5 for own in splines),  # tuned on the truth itself
                "coverage": ((dynamic["lower"] < signal) & (signal < dynamic["upper"])).mean(),
            }
        )
    table = pd.DataFrame(rows).groupby("signal", sort=False).mean()
    print(pd.concat([table, table.mean().to_frame("all").T]).round(3).to_string())


def _pymc(y: np.ndarray, order: int, *, centred: bool) -> Callable[[int], Draws]:
    """The same model with explicit states. The log variances are parameters, or else their innovations are."""
    import nutpie
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    def fisher_z(x: pt.TensorVariable) -> pt.TensorVariable:
        return (x / 2 - pt.softplus(x)).sum()

    T, y = len(y), (y - y.mean()) / y.std(ddof=1)
    with pm.Model() as model:
        sigma, phi = pm.HalfStudentT("sigma", nu=3, sigma=2.5), pm.Deterministic("phi", 2 * pm.Beta("share", 10, 2) - 1)
        tau, free = pm.HalfCauchy("tau", sigma / T**0.5), pm.Flat("free", shape=T)
        if centred:
            h, eta = free, pt.concatenate([free[:1], free[1:] - phi * free[:-1]])
        else:
            h, eta = pytensor.scan(lambda eta, h, phi: phi * h + eta, [free], pt.zeros(()), [phi])[0], free
        pm.Potential("innovations", fisher_z(eta))
        trend = tau * pt.exp(h / 2) * pm.Normal("z", shape=T)
        for k in range(order):
            trend = pm.Normal(f"first{k}", 0, 10) + pt.cumsum(trend)
        pm.Normal("y", pm.Deterministic("beta", trend), sigma, observed=y)
    compiled = nutpie.compile_pymc_model(model)

    def run(seed: int) -> Draws:
        posterior = nutpie.sample(compiled, chains=4, cores=1, seed=seed, progress_bar=False).posterior
        return {name: posterior[name].values for name in ("beta", "sigma", "tau", "phi")}

    return run


def _hsstan(y: np.ndarray, order: int, method: str) -> Callable[[int], Draws]:
    def run(seed: int, **options: int) -> Draws:
        fit = hsstan.trend_filter(y, order, method=method, seed=seed, cores=1, progress=False, **options)
        return {name: fit._record.posterior[name] for name in ("beta", "sigma", "tau", "phi")}

    run(0, draws=10, chains=1)  # compiles
    return run


def speed(seeds: int) -> None:
    """Without nutpie installed, only hsstan's engines run."""
    import arviz as az

    nile = hsstan.datasets.load("nile")["volume"].to_numpy(float)
    print("| case | engine | worst ESS | worst R-hat | CPU s | ESS a second |\n" + "|---" * 6 + "|")
    for case, y, order in (
        ("nile, order 1", nile, 1),
        ("nile, order 2", nile, 2),
        ("doppler", noisy("doppler", 0)[1], 2),
    ):
        engines = {method: _hsstan(y, order, method) for method in ("gibbs", "nuts")}
        engines |= {
            "nutpie" + ", centred" * centred: _pymc(y, order, centred=centred)
            for centred in (False, True)
            if find_spec("nutpie")
        }
        for name, run in engines.items():
            runs = []
            for seed in range(1, seeds + 1):
                start, draws = cpu_seconds(), run(seed)
                seconds, each = (
                    cpu_seconds() - start,
                    np.dstack([own.reshape(*own.shape[:2], -1) for own in draws.values()]),
                )
                ess = min(float(az.ess(own)) for own in np.moveaxis(each, 2, 0))
                runs.append((ess, max(float(az.rhat(own)) for own in np.moveaxis(each, 2, 0)), seconds, ess / seconds))
            medians = map(statistics.median, zip(*runs, strict=True))
            print(f"| {case} | {name} | " + "{:,.0f} | {:.3f} | {:.1f} | {:.3g} |".format(*medians), flush=True)


def gradient(seeds: int) -> None:
    """The difference between a long and a short trajectory leaves out reading and writing."""
    from hsstan.engines.cmdstan.executable import Executable
    from hsstan.engines.series.program import Kalman
    from hsstan.models.series_units import standardise_series
    from hsstan.progress import Progress
    from hsstan.results.series import SeriesData, SeriesModel

    print("| T | order 1, microseconds | order 2 |\n|---|---|---|")
    for T in (500, 5000, 50_000):
        data, costs = SeriesData(np.empty((T, 0)), noisy("blocks", 0, T)[1], np.zeros(T), *[pd.RangeIndex(T)] * 2), []
        for order in (1, 2):
            series = standardise_series(SeriesModel("y", order, hsstan.DynamicHorseshoe(), False), data).series
            program, times = Executable(Kalman(series)), []
            with program.ready(Progress()):
                for steps in (1, 1 + 3_000_000 // T) * seeds:
                    method = ["sample", "num_warmup=0", "num_samples=1", "adapt", "engaged=false", "algorithm=hmc"]
                    method += ["engine=static", f"int_time={steps + 0.5}e-9", "stepsize=1e-9"]
                    start = cpu_seconds()
                    program.run(np.random.default_rng(0), method, program.mean, 1)
                    times.append(cpu_seconds() - start)
            costs.append(1e6 * np.median(np.diff(times)[::2]) / (steps - 1))
        print(f"| {T:,} | {costs[0]:,.0f} | {costs[1]:,.0f} |", flush=True)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (speed, accuracy, gradient)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.series", description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1, "blas"):
        jobs[arguments.job](arguments.seeds)
