"""Finds the columns that tell the time, and each row's moment."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fetsgan_jax.data.reading.cells import refuse_any
from fetsgan_jax.data.reading.dates import TIME_NAME
from fetsgan_jax.data.rhythm import DAY, HOUR, to_seconds, zone_of
from fetsgan_jax.errors import InputError

SPREADSHEET_1970 = 25569  # a spreadsheet's number for 1 January 1970
CALENDAR_NAMES = {
    "year": ("year", "yr", "yyyy"),
    "month": ("month", "mo", "mnth", "mm"),
    "day": ("day", "dy", "dd"),
    "hour": ("hour", "hr", "hh"),
    "minute": ("minute",),
}


class Time(NamedTuple):
    columns: tuple[str, ...]
    moments: np.ndarray  # NaN where a row has none
    dated: bool
    zone: str | float | None = None


def find_time(frame: pd.DataFrame, named: tuple[str, ...], entities: np.ndarray) -> Time | None:
    """`frame` holds the columns that have no other role."""
    parts = {
        part: name
        for part, spellings in CALENDAR_NAMES.items()
        for name in named or frame.columns
        if name.lower() in spellings and frame[name].dtype.kind in "iuf"
    }
    dates = [name for name in named or frame.columns if frame[name].dtype.kind == "M"]
    if not dates and {"year", "month"} <= set(parts):
        return _from_parts(frame, parts)
    if len(dates) > 1:  # a date of birth, say, changes less often than the time
        dates.sort(key=lambda name: -round(np.log10(frame[name].nunique() + 1), 1))
    guessed = (name for name in frame.columns if _counts_time(frame[name], entities))
    if (first := next(iter(dates or named or guessed), None)) is None:
        return None
    time = _from_column(frame[first])
    if not time.dated or np.nanmax(time.moments % DAY) > 0:
        return time
    clocks = [name for name in frame.columns if frame[name].dtype.kind == "m"]
    clocks += [name for name in frame.columns if name.lower() in CALENDAR_NAMES["hour"]]
    repeated = pd.DataFrame({"entity": entities, "day": time.moments}).duplicated().mean() > 0.3
    others = [name for name in named if name != first] or (clocks[:1] if repeated else [])
    if not others:
        return time
    return time._replace(
        columns=(first, others[0]), moments=time.moments + _since_midnight(frame[others[0]])
    )


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy()
    if column.dtype.kind not in "iuf":
        refuse_any(column, column.notna(), "a time", "Write it like 2024-01-31 17:30:00.")
    return column.to_numpy(np.float64, na_value=np.nan)


def _since_midnight(column: pd.Series) -> np.ndarray:
    numbers = _numbers(column)
    if column.dtype.kind == "m":
        return numbers
    refuse_any(column, (numbers < 0) | (numbers > 24), "an hour", "Leave it out of --time.")
    return (numbers - (np.nanmax(numbers) == 24)) * HOUR  # some count hours from 1


def _from_parts(frame: pd.DataFrame, parts: dict[str, str]) -> Time:
    numbers = {part: _numbers(frame[name]) for part, name in parts.items() if part != "hour"}
    numbers["year"] += np.select([numbers["year"] < 69, numbers["year"] < 100], [2000, 1900])
    times = pd.to_datetime(pd.DataFrame({"day": 1} | numbers), errors="coerce")
    if times.isna().mean() > 0.05:
        raise InputError(
            f"The columns {', '.join(parts.values())} do not make dates. Name the time with --time."
        )
    hours = _since_midnight(frame[parts["hour"]]) if "hour" in parts else 0
    return Time(tuple(parts.values()), to_seconds(times) + hours, dated=True)


def _from_column(column: pd.Series) -> Time:
    name = str(column.name)
    if column.dtype.kind == "M":
        return Time((name,), to_seconds(column), True, zone_of(column))
    numbers = _numbers(column)
    seconds = _dates_in(numbers, name)
    return Time((name,), numbers if seconds is None else seconds, seconds is not None)


def _dates_in(numbers: np.ndarray, name: str) -> np.ndarray | None:
    """20240131, 202401, Unix times, and a spreadsheet's day numbers in a column called a date."""
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    for scale in (1.0, 100.0):
        if low * scale >= 18000100 and high * scale <= 22001231:
            days = numbers * scale + (scale > 1)
            parts = {"year": days // 10000, "month": days // 100 % 100, "day": days % 100}
            seconds = to_seconds(pd.to_datetime(pd.DataFrame(parts), errors="coerce"))
            if (np.isnan(seconds) == np.isnan(numbers)).all():
                return seconds
    for scale in (1, 1e3, 1e6, 1e9):
        if low / scale >= 3e8 and high / scale <= 4e9:
            return numbers / scale
    # Under a vaguer name, only minutes that are endless fractions of a day tell it from seconds.
    minutes = np.nanmax(np.abs(numbers * 1440 - np.rint(numbers * 1440))) < 0.02
    by_minutes = name and minutes and np.nanmax(np.abs(numbers - numbers.round(3))) > 1e-5
    if low >= 15000 and high <= 70000 and ("dat" in name.lower() or by_minutes):
        if minutes:
            return np.rint((numbers - SPREADSHEET_1970) * 1440) * 60
        return np.rint((numbers - SPREADSHEET_1970) * DAY)
    return None


def _counts_time(column: pd.Series, entities: np.ndarray) -> bool:
    """Numbers under a name such as `t` or `date`, which run one way or can only be dates."""
    named = TIME_NAME.search(str(column.name))
    if column.dtype.kind not in "iufm" or column.isna().mean() > 0.05:
        return False
    if not named and not (
        column.dtype.kind == "i" and 19000101 <= column.iloc[:1].sum() <= 21001231
    ):
        return False
    numbers = _numbers(column)
    if named and _dates_in(numbers, str(column.name)) is not None:
        return True
    order = np.argsort(entities, kind="stable")
    steps = np.diff(numbers[order])[np.diff(entities[order]) == 0]
    rising = max(np.sum(steps > 0), np.sum(steps < 0))
    one_way = min(np.sum(steps > 0), np.sum(steps < 0)) == 0 and rising > 0.7 * len(steps)
    return bool(one_way and (named or _dates_in(numbers, "") is not None))
