"""One sequence of numbers, and another that goes with it, for the models that have no predictors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hsstan.arrays import Floats
from hsstan.design.response import one_per_row
from hsstan.errors import InputError, check_positive
from hsstan.families.response import Response

_WIDEST = 1e12  # ratio of the largest sd or exposure to the smallest


def read_values(values: Any) -> Response:
    """It has an index only if the values came with one."""
    values = pd.Series(values) if isinstance(values, Mapping) else values
    shape = np.array(values, object).shape if isinstance(values, list | tuple) else np.shape(values)
    if len(shape) not in (1, 2) or shape[1:] not in ((), (1,)) or not shape[0]:
        raise InputError(f"y has the shape {shape}. Give a list, an array or a column of one or more numbers.")
    index = values.index if isinstance(values, pd.Series | pd.DataFrame) else None
    return _finite(values, "y", index, shape[0])


def read_scales(values: Any, name: str, y: Response) -> Floats:
    """A positive number for each row, from one for all or one each."""
    if not isinstance(values, list | tuple) and np.ndim(values) == 0:
        check_positive(name, values.item() if isinstance(values, np.ndarray) else values)
        return np.full(len(y.values), float(values))
    scales = _finite(values, name, y.index, len(y.values))
    found = scales.values
    scales.refuse(found <= 0, found, f"Every {name} must be above 0", "Correct those rows, or leave them out.")
    if found.max() / _WIDEST > found.min():
        raise InputError(
            f"{name!r} runs from {found.min():.3g} to {found.max():.3g}, over a factor of {_WIDEST:g}. Check its units."
        )
    return found


def _finite(values: Any, name: str, index: pd.Index | None, count: int) -> Response:
    series = one_per_row(values, name, pd.RangeIndex(count) if index is None else index, aligned=index is not None)
    if series.dtype.kind not in "biufO":
        raise InputError(f"{name!r} holds values of the type {series.dtype}. Give real numbers.")
    try:
        numbers = np.array(pd.to_numeric(series).to_numpy(float, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name!r} has values that are not numbers ({error}). Correct them.") from None
    found = Response(name, numbers, index=index)
    found.refuse(np.isnan(numbers), numbers, "No value may be missing", "Fill them in, or leave those rows out.")
    found.refuse(np.isinf(numbers), numbers, "Every value must be finite", "Correct those rows, or leave them out.")
    return found
