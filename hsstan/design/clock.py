"""Dates, periods or numbers as positions on one axis."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from hsstan.arrays import Floats
from hsstan.design.columns import require_columns
from hsstan.errors import InputError, quoted

_QUARTER = re.compile(r"\d{4}-?Q[1-4]")
_OFFSET = re.compile(r":\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)$")
_LOCAL_FORMATS = ("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y")
_PACKED = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])?")


def as_times(values: Any, name: str, like: pd.Index | None = None) -> pd.Index:
    """Text must be dates that can be read in only one way, or quarters, which are those of ``like``."""
    times = pd.Index(values)
    if isinstance(times.dtype, pd.CategoricalDtype | pd.ArrowDtype):
        times = pd.Index(times.tolist(), name=times.name)
    times = times.infer_objects()
    if like is not None and not len(times):
        return like[:0]
    if not (times.dtype.kind in "iufmM" or isinstance(times, pd.PeriodIndex)):
        times = _parsed(times, name, like.freqstr if isinstance(like, pd.PeriodIndex) else "Q")
    if times.hasnans:
        raise InputError(f"{name} is missing in {times.isna().sum():,} rows. Fill those in, or leave the rows out.")
    if times.dtype.kind not in "iuf":
        return times
    if not np.isfinite(times.to_numpy(float)).all():
        raise InputError(f"{name} is infinite in some rows. Correct those rows.")
    if like is None and times.dtype.kind != "f":
        _refuse_packed_dates(times, name)
    return pd.Index(times.to_numpy(float if times.dtype.kind == "f" else int), name=times.name)


def _parsed(times: pd.Index, name: str, quarters: str) -> pd.Index:
    texts = pd.Index(
        [str(time).strip() if isinstance(time, tuple) or pd.notna(time) else "" for time in times], name=times.name
    )
    try:
        if any(map(_QUARTER.fullmatch, texts)):
            return pd.PeriodIndex(texts, freq=quarters)
        # Offsets from UTC change with the seasons, so those that have one are put on one clock.
        return pd.Index(pd.to_datetime(texts, format="ISO8601", utc=any(map(_OFFSET.search, texts))))
    except ValueError:
        tried = (pd.to_datetime(texts, format=form, errors="coerce") for form in _LOCAL_FORMATS)
        readings = [dates for dates in tried if (dates.notna() | (texts == "")).all()]
    if readings and readings[0].equals(readings[-1]):
        return readings[0]
    fault = "could have the day or the month first" if readings else "are not numbers or dates"
    raise InputError(
        f"{name} holds {quoted(times[:3])}, which {fault}. Write them as 2024-01-31 or 2024Q1, "
        "or convert them with pandas.to_datetime."
    )


def _refuse_packed_dates(times: pd.Index, name: str) -> None:
    """From 202312 to 202401 would count as 89 steps."""
    if (times // 100).nunique() > 1 and all(_PACKED.fullmatch(str(time)) for time in times):
        raise InputError(
            f"{name} holds {quoted(times[:3].tolist())}, which look like dates written as numbers. Convert them with "
            "pandas.to_datetime and a format, or to floats if they are evenly spaced numbers."
        )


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

    @cached_property
    def grid(self) -> Floats:
        return self.positions(self.times)

    def future(self, steps: int) -> pd.Index:
        """The next times: by the calendar where the dates keep to one, and else a typical step apart."""
        own, counts = self.times, range(1, steps + 1)
        if isinstance(own, pd.PeriodIndex):
            ordinals = [own[-1].ordinal + round(self.step) * count for count in counts]
            return pd.PeriodIndex.from_ordinals(ordinals, freq=own.freqstr, name=own.name)
        step = self._calendar_step(own) if isinstance(own, pd.DatetimeIndex) else None
        typical = (own[1:] - own[:-1]).sort_values()[(len(own) - 2) // 2]
        return pd.Index([own[-1] + (step or typical) * count for count in counts], name=own.name)

    def _calendar_step(self, own: pd.DatetimeIndex) -> Any:
        if frequency := pd.DatetimeIndex(own, freq="infer").freq:
            return frequency
        local, months = own.tz_localize(None), round(self.step / 30.44)
        if (local - local.normalize()).nunique() > 1:
            return None
        if months and own.is_month_end.all():
            return pd.offsets.MonthEnd(months)
        if months and ((own.day == own.day.max()) | own.is_month_end).all():
            return pd.DateOffset(months=months)
        on_weekdays = round(self.step) == 1 and own.day_of_week.max() < 5 < self.grid[-1]
        return pd.offsets.BDay() if on_weekdays else pd.DateOffset(days=round(self.step))


def times_in(table: pd.DataFrame, name: str) -> Any:
    """The column or the level of the index with this name; or else an unnamed index of dates; or else None."""
    if name in table.columns:
        require_columns([name], table.columns.tolist())
        return table[name]
    if name in table.index.names:
        return table.index.get_level_values(name)
    return (
        table.index if table.index.name is None and isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex) else None
    )
