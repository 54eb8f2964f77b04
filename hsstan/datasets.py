"""The bundled data sets. ``data/README.md`` gives their sources and terms."""

import itertools

import numpy as np
import pandas as pd

from hsstan.errors import check_choice
from hsstan.resources import DATA

__all__ = ["credit", "load", "names"]


def names() -> list[str]:
    return sorted([file.stem for file in DATA.glob("*.csv")] + ["diabetes64"])


def load(name: str) -> pd.DataFrame:
    """A new copy of a data set. The response, if it has one, is the first column.

    >>> load("diabetes").shape
    (442, 11)
    """
    check_choice("name", name, names())
    table = _with_second_order(load("diabetes")) if name == "diabetes64" else pd.read_csv(DATA / f"{name}.csv")
    table.attrs["credit"] = credit(name)
    return table


def credit(name: str) -> str:
    """Who made a data set, and on what terms it is shared."""
    check_choice("name", name, names())
    sections = (DATA / "README.md").read_text(encoding="utf-8").split("\n## ")
    return next(text for heading, _, text in (part.partition("\n") for part in sections) if heading == name).strip()


def _with_second_order(table: pd.DataFrame) -> pd.DataFrame:
    """Main effects, squares and products, each centred and of unit length (Efron et al. 2004)."""

    def unit(columns: pd.DataFrame) -> pd.DataFrame:
        centred = columns - columns.mean()
        return centred.div(np.linalg.norm(centred, axis=0))

    main = unit(table.drop(columns="y"))
    squares = {f"{name}^2": main[name] ** 2 for name in main.columns if main[name].nunique() > 2}
    products = {f"{a}:{b}": main[a] * main[b] for a, b in itertools.combinations(main.columns, 2)}
    return pd.concat([table["y"], main, unit(pd.DataFrame(squares | products))], axis=1)
