"""A trained network's tables, and its one-screen account."""

import numpy as np
import pandas as pd

from hsstan.deep.fitted import Fitted
from hsstan.deep.members import count_members, count_weights
from hsstan.deep.training import ROUND
from hsstan.labels import shortened
from hsstan.results.text import Account


def verdict(fitted: Fitted) -> str:
    steps = ROUND * len(fitted.history)
    if fitted.converged:
        return f"Converged: the objective levelled off, and training ended after {steps:,} steps."
    return f"Not converged: the objective was still rising after {steps:,} steps. Raise max_steps."


def history(fitted: Fitted) -> pd.Series:
    steps = pd.Index(ROUND * (1 + np.arange(len(fitted.history))), name="step")
    return pd.Series(fitted.history, steps, name="objective")


def relevance(fitted: Fitted, image: tuple[int, ...]) -> pd.Series:
    """An input that was pruned has 0. An image's inputs are its channels."""
    first = fitted.params["layers"][0]
    labels = [f"channel {number}" for number in range(image[-1])] if image else fitted.inputs.recipe.labels()
    places = first.get("inputs", np.indices(first["effect"].shape)[1])
    squares = np.bincount(places.ravel(), first["effect"].ravel() ** 2, len(labels)) / len(places)
    return pd.Series(fitted.outcome.scale * np.sqrt(squares), pd.Index(labels, name="input"), name="relevance")


def account(fitted: Fitted, name: str, priors: str, relevance: pd.Series, verdict: str) -> Account:
    layers, members = fitted.params["layers"], count_members(fitted.params)
    shape = "-".join(map(str, [layers[0]["effect"].shape[1], *(own["mean"].shape[2] for own in layers)]))
    weights = f"{sum(count_weights(fitted.params)):,} weights" + f" in each of {members} members" * (members > 1)
    facts = [
        ("Network", f"{name} {shape}, {weights}"),
        ("Family", fitted.outcome.family.describe()),
        ("Data", f"{fitted.n_rows:,} rows" + f" in {len(fitted.subjects):,} groups" * bool(fitted.subjects)),
        ("Priors", priors),
        ("Method", f"variational inference (approximate) at temperature {fitted.temperature:g}, seed {fitted.seed}"),
    ]
    leading = relevance.nlargest(10).rename(shortened).rename_axis(None).to_frame()
    return Account(facts, [("The most relevant inputs:", leading)], [verdict])
