"""Dates, periods or numbers as positions on one axis."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hsstan.arrays import Floats
from hsstan.errors import InputError, quoted

_QUARTER = re.compile(r"\d{4}-?Q[1-4]")


def as_times(values: Any, name: str) -> pd.Index:
    """Text must be ISO dates or quarters: other forms can be read in two ways."""
    times = pd.Index(values)
    if isinstance(times, pd.CategoricalIndex):
        times = pd.Index(np.asarray(times))
    times = times.infer_objects()
    if times.nlevels == 1 and times.hasnans:
        raise InputError(f"{name} is missing in {times.isna().sum():,} rows. Fill those in, or leave the rows out.")
    if isinstance(times, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return times
    if times.dtype.kind in "iuf":
        if not np.isfinite(times.to_numpy(float)).all():
            raise InputError(f"{name} is infinite in some rows. Correct those rows.")
        return pd.Index(times.to_numpy(float if times.dtype.kind == "f" else int), name=times.name)
    texts = times.map(str).str.strip()
    try:
        if all(map(_QUARTER.fullmatch, texts)):
            return pd.PeriodIndex(texts, freq="Q", name=times.name)
        return pd.Index(pd.to_datetime(texts, format="ISO8601"), name=times.name)
    except ValueError:
        raise InputError(
            f"{name} holds {quoted(times[:3])}, which are not numbers, or dates such as 2024-01-31 or 2024Q1. "
            "Convert them with pandas.to_datetime, or pass an array for evenly spaced values."
        ) from None


@dataclass(frozen=True)
class Clock:
    """``times`` are distinct and in order. A position counts typical steps from the first."""

    times: pd.Index
    step: float

    @classmethod
    def of(cls, times: pd.Index) -> Self:
        distinct = times.unique().sort_values()
        return cls(distinct, float(np.quantile(np.diff(cls(distinct, 1.0).positions(distinct)), 0.5, method="lower")))

    def positions(self, times: pd.Index) -> Floats:
        own, first = self.times, self.times[0]
        try:
            if isinstance(own, pd.PeriodIndex):
                elapsed: Any = pd.PeriodIndex(times, freq=own.freq).astype("int64") - first.ordinal
            elif isinstance(own, pd.DatetimeIndex | pd.TimedeltaIndex):
                elapsed = (times - first) / pd.Timedelta(days=1)
            else:
                elapsed = times - first
            if elapsed.dtype.kind in "iuf":
                return elapsed.to_numpy(float) / self.step
        except (TypeError, ValueError):
            pass
        raise InputError(f"The fitted times are {own.dtype}, and these are {times.dtype}. Give times of the same kind.")

    def future(self, steps: int) -> pd.Index:
        """The next times: by the calendar where the last dates keep to one, and else a typical step apart."""
        own, ahead = self.times, np.arange(1, steps + 1)
        if isinstance(own, pd.DatetimeIndex | pd.TimedeltaIndex):
            frequencies = (type(own)(own[-count:], freq="infer").freq for count in (len(own), 12, 6) if len(own) >= 3)
            frequency = (
                next(filter(None, frequencies), None)
                or self._whole_months()
                or pd.Timedelta(days=self.step).round("us")
            )
            make: Any = pd.date_range if isinstance(own, pd.DatetimeIndex) else pd.timedelta_range
            return make(own[-1], periods=steps + 1, freq=frequency, name=own.name)[1:]
        step = self.step if own.dtype.kind == "f" else round(self.step)
        return pd.Index([own[-1] + step * count for count in ahead.tolist()], name=own.name)

    def _whole_months(self) -> pd.DateOffset | None:
        """The step of monthly, quarterly or yearly dates that have gaps."""
        own, months = self.times, round(self.step / 30.44)
        if not (months and isinstance(own, pd.DatetimeIndex)):
            return None
        if own.is_month_end.all():
            return pd.offsets.MonthEnd(months)  # type: ignore[return-value]
        return pd.DateOffset(months=months) if own.day.nunique() == 1 else None
