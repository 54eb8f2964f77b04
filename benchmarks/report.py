"""Turn the benchmark's log into Markdown tables."""

import numpy as np
import pandas as pd

CONVERGED_R_HAT = 1.01


def markdown(table: pd.DataFrame) -> str:
    rows = [list(table.columns), ["---"] * table.shape[1], *table.astype(str).fillna("").to_numpy().tolist()]
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def report(runs: pd.DataFrame) -> str:
    """Medians over seeds. A dagger marks an engine whose median R-hat is above 1.01."""
    groups = runs.assign(speed=runs["ess"] / runs["cpu"]).groupby(["case", "engine"], sort=False)
    medians = groups.median().assign(seeds=groups.size())
    marked = medians["speed"].map(_figure) + np.where(medians["r_hat"] > CONVERGED_R_HAT, "†", "")
    headline = marked.unstack(sort=False).fillna("")
    speeds = medians["speed"].unstack(sort=False)
    closing = []
    peers = [engine for engine in speeds if not engine.startswith("hsstan")]
    if "hsstan" in speeds and peers:
        ratio = (speeds["hsstan"] / speeds[peers].max(axis=1)).dropna()
        headline["hsstan / fastest peer"] = ratio.map(_figure)
        closing = [f"Geometric mean of the ratios: {_figure(np.exp(np.log(ratio).mean()))}"]
    details = pd.DataFrame(
        {
            "seeds": medians["seeds"],
            "worst ESS": medians["ess"].map(_figure),
            "worst R-hat": medians["r_hat"].map("{:.3f}".format),
            "divergences": medians["divergences"].map("{:.0f}".format),
            "largest coefficient": medians["largest"].map(_figure),
            "CPU s": medians["cpu"].map(_figure),
            "wall s": medians["wall"].map(_figure),
            "peak MB": medians["megabytes"].map(_figure),
        }
    )
    return "\n\n".join([markdown(headline.reset_index()), *closing, markdown(details.reset_index())])
