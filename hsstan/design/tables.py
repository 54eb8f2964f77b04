"""Whatever a user passes as data, as a pandas table with text for column names."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from hsstan.errors import InputError


def as_table(data: Any) -> pd.DataFrame:
    """From a pandas, polars or Arrow table, a mapping of columns, or a path."""
    if isinstance(data, str | os.PathLike):
        from hsstan.design.files import read_file

        data = read_file(Path(data).expanduser())
    elif isinstance(data, Mapping):
        try:
            data = pd.DataFrame(dict(data))
        except ValueError as error:
            raise InputError(f"data does not make a table: {error}.") from error
    elif not isinstance(data, pd.DataFrame):
        import narwhals

        frame = narwhals.from_native(data, pass_through=True)
        frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
        if not isinstance(frame, narwhals.DataFrame):
            raise InputError(
                f"data must be a pandas or polars table or a path, not a {type(data).__name__}. "
                "Name an array's columns with pandas.DataFrame(X, columns=...), or fit it with hsstan.fit_matrix(X, y)."
            )
        # A polars Categorical has no order of its own, so its levels are sorted as text.
        unordered = [name for name, dtype in frame.schema.items() if dtype == narwhals.Categorical]
        data = frame.with_columns(narwhals.col(name).cast(narwhals.String) for name in unordered).to_pandas()
    return data.set_axis([str(name) for name in data.columns], axis=1)
