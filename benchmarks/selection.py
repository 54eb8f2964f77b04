"""CPU time of variable selection: against kulprit on one search, and against the fit that it follows."""

import argparse
import statistics
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pandas as pd
from threadpoolctl import threadpool_limits

import hsstan
from benchmarks.cases import BUNDLED, load_table
from benchmarks.measure import cpu_seconds

T = TypeVar("T")
_SIZE, _SHOWN = 19, 4


def _timed(job: Callable[[], T]) -> tuple[float, T]:
    start, result = cpu_seconds(), job()
    return cpu_seconds() - start, result


def _table(case: str, folder: Path) -> pd.DataFrame:
    """Standardised, which suits kulprit's optimiser, and with names that its formulas take."""
    table = hsstan.datasets.load(case) if case in hsstan.datasets.names() else load_table(case, folder)
    if table is None:
        raise SystemExit(f"{case} is not bundled. Pass --data with a folder that has {case}.csv.")
    X, y = table.iloc[:, 1:], table.iloc[:, 0]
    y = 1 * (y == y.max()) if y.nunique() == 2 else (y - y.mean()) / y.std()
    return pd.concat(
        [y.rename("y"), ((X - X.mean()) / X.std()).set_axis(range(X.shape[1]), axis=1).add_prefix("x")], axis=1
    )


def _kulprit(fit: hsstan.Fit, table: pd.DataFrame) -> tuple[float, list[str]]:
    """It is given hsstan's draws. Building and compiling its model are not counted."""
    import arviz as az
    import bambi
    import kulprit

    model = bambi.Model(f"y ~ {' + '.join(fit.terms)}", table, family=fit.family.name)
    model.build()
    draws = fit.idata.posterior
    posterior = {term: draws["beta"].sel(term=term).values for term in fit.terms}
    posterior |= {"Intercept": draws["intercept"].values} | {name: draws[name].values for name in {"sigma"} & {*draws}}
    idata = az.from_dict(posterior, observed_data={"y": table["y"].to_numpy()}, dims={"y": ["__obs__"]})
    search = kulprit.ProjectionPredictive(model, idata)
    search.project(early_stop=1, num_samples=40)
    seconds, _ = _timed(lambda: search.project(early_stop=_SIZE))
    return seconds, search[_SIZE].term_names


def against_kulprit(case: str, folder: Path) -> None:
    table = _table(case, folder)
    fit = hsstan.fit("y ~ .", table, seed=1, progress=False)
    runs = [_timed(lambda: fit.select(max_terms=_SIZE, validate=False)) for _ in range(3)]
    own, (peer, ranking) = statistics.median(seconds for seconds, _ in runs), _kulprit(fit, table)
    first = (" ".join(terms[:_SHOWN]) for terms in (runs[0][1].ranking, ranking))
    print(f"| {case} | {own:.2f} | {peer:.0f} | {peer / own:,.0f} | {' | '.join(first)} |", flush=True)


def against_the_fit(case: str, folder: Path, seed: int) -> None:
    table = _table(case, folder)
    fitting, fit = _timed(lambda: hsstan.fit("y ~ .", table, seed=seed, progress=False))
    loo, kfold, select = (_timed(lambda job=job: job(progress=False))[0] for job in (fit.loo, fit.kfold, fit.select))
    print(
        f"| {case} | {seed} | {fitting:.1f} | {loo:.1f} | {kfold:.1f} | {select:.1f} | {select / fitting:.1f} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.selection", description=__doc__)
    parser.add_argument("--data", type=Path, default=BUNDLED, help="folder of CSV files that are not bundled")
    parser.add_argument("--searches", nargs="*", default=["diabetes64", "sonar"], help="cases for kulprit")
    parser.add_argument("--validated", nargs="*", default=["diabetes64", "sonar", "ovarian"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1, "blas"):
        print("| case | hsstan | kulprit | ratio | hsstan's first terms | kulprit's |\n" + "|---" * 6 + "|")
        for name in options.searches:
            against_kulprit(name, options.data)
        print("\n| case | seed | fit | loo | kfold | select | select / fit |\n" + "|---" * 7 + "|")
        for name in options.validated:
            for number in range(1, options.seeds + 1):
                against_the_fit(name, options.data, number)
