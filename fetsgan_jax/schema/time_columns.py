"""Finds the columns that tell the time, and each row's timestamp."""

import itertools
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.cells import refuse_any
from fetsgan_jax.io.dates import TIME_NAME
from fetsgan_jax.schema.columns import numbers_of, origin_of
from fetsgan_jax.schema.thresholds import (
    MAX_CONFLICTING_SHARE,
    MAX_RESTATED_SHARE,
    MIN_DISTINCT_TIMES,
    MIN_EVIDENCE,
    MIN_RISING_SHARE,
)
from fetsgan_jax.schema.time_grid import DAY, HOUR, to_seconds, zone_of

SPREADSHEET_1970 = 25569  # a spreadsheet's number for 1 January 1970
_DURATION_NAME = re.compile(r"(?i)duration|dauer|length|elapsed|spent|wait|delay|talk|travel")
CALENDAR_NAMES = {
    "year": ("year", "yr", "yyyy", "yy"),
    "month": ("month", "mo", "mnth", "mm"),
    "day": ("day", "dy", "dd"),
    "hour": ("hour", "hr", "hh"),
    "minute": ("minute", "min", "mn", "mm"),
    "second": ("second", "sec", "ss"),
    "day of year": ("doy", "dayofyear", "day_of_year", "yday"),
    "week": ("week", "wk"),
    "quarter": ("quarter", "qtr"),
}


class Time(NamedTuple):
    columns: tuple[str, ...]
    timestamps: np.ndarray  # NaN where a row has none
    dated: bool
    zone: str | float | None = None
    origin: int = 0  # as in `TimeGrid`


def find_time(frame: pd.DataFrame, named: tuple[str, ...], entities: np.ndarray) -> Time | None:
    """The table's time, or None if it has none.

    Args:
        frame: the columns that have no other role.
        named: the columns that the user gave as the time, if any.
        entities: [rows], each row's entity.
    """
    for name in (name for name in named if frame[name].isna().all()):
        refuse_any(frame[name], frame[name].isna(), "a time", "Fill it in, or name another --time.")
    dates = [name for name in named or frame.columns if frame[name].dtype.kind == "M"]
    dates = [name for name in dates if frame[name].notna().any()]
    if not dates and (parts := _parts(frame, named)):
        time = _from_parts(frame, parts)
        if named or "month" in parts or not _repeats(entities, time.timestamps).any():
            return time
    if len(dates) > 1:  # a date of birth, say, changes less often than the time
        distinct = {name: frame[name].nunique() for name in dates}
        dates = [
            name for name in dates if distinct[name] >= MIN_DISTINCT_TIMES * max(distinct.values())
        ]
    guessed = (name for name in frame.columns if _counts_time(frame[name], entities))
    counters = (name for name in frame.columns if _counts_from_anywhere(frame[name], entities))
    if (first := next(itertools.chain(dates, named, guessed, counters), None)) is None:
        return None
    time = _from_column(frame[first])
    whole_days = time.dated and np.nanmax(time.timestamps % DAY) == 0
    if len(named) > (2 if whole_days else 1):
        raise InputError(
            f"Cannot make one time of {', '.join(named)}. Name one column, a date and a time of "
            "day, or the year, month, day, hour and minute in that order."
        )
    if not whole_days:
        return time
    others = [name for name in named if name != first] or _clocks_of(first, frame, time, entities)
    if not others:
        return time
    return time._replace(
        columns=(first, others[0]), timestamps=time.timestamps + _since_midnight(frame[others[0]])
    )


def _clocks_of(date: str, frame: pd.DataFrame, time: Time, entities: np.ndarray) -> list[str]:
    """The columns that may hold the time of day, where rows share a `date`; likeliest first."""
    clocks = [name for name in frame if _is_clock(frame[name])]
    clocks.sort(key=lambda name: frame.columns.get_loc(name) != frame.columns.get_loc(date) + 1)
    clocks += [name for name in frame if name.lower() in CALENDAR_NAMES["hour"]]
    repeated = _repeats(entities, time.timestamps).mean() if clocks else 0
    if repeated > MAX_RESTATED_SHARE:
        return clocks
    return [name for name in clocks if TIME_NAME.search(name) and repeated > MAX_CONFLICTING_SHARE]


def _is_clock(column: pd.Series) -> bool:
    if column.dtype.kind != "m" or _DURATION_NAME.search(str(column.name)):
        return False
    return bool(column.dropna().between(pd.Timedelta(0), pd.Timedelta(days=1)).all())


def paired_clocks(frame: pd.DataFrame, time: Time) -> dict[str, str]:
    """For each further date that is written in two columns, the one with its time of day."""
    found = {}
    for date, clock in itertools.pairwise(frame.columns):
        if len(time.columns) < 2 or {date, clock} & set(time.columns):
            continue
        if frame[date].dtype.kind != "M" or zone_of(frame[date]) is not None:
            continue
        if _is_clock(frame[clock]) and not np.nanmax(to_seconds(frame[date]) % DAY, initial=0):
            found[date] = clock
    return found


def _repeats(entities: np.ndarray, timestamps: np.ndarray) -> pd.Series:
    return pd.DataFrame({"entity": entities, "timestamp": timestamps}).duplicated()


def _parts(frame: pd.DataFrame, named: tuple[str, ...]) -> dict[str, str]:
    """The columns of a time that is written in parts, if it is."""
    parts: dict[str, str] = {}
    names = [name for name in named or frame.columns if frame[name].dtype.kind in "iuf"]
    for before, name in itertools.pairwise(["", *names]):
        for part in (part for part, known in CALENDAR_NAMES.items() if name.lower() in known):
            larger = {"minute": "hour", "second": "minute"}.get(part)  # `min` may be a minimum
            short = larger and len(name) <= 3 and parts.get(larger) != before
            if part not in parts and name not in parts.values() and not short:
                parts[part] = name
    if len(parts) < len(named) == len(names) > 1 and frame[named[0]].between(1000, 2999).all():
        return dict(zip(list(CALENDAR_NAMES)[:6], named, strict=False))
    kind = next((x for x in ("month", "day of year", "week", "quarter") if x in parts), None)
    used = ("year", kind, "day" if kind == "month" else None, "hour", "minute", "second")
    if not kind or "year" not in parts:
        return {}
    return {part: parts[part] for part in used if part and part in parts}


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy()
    if column.dtype.kind not in "iuf":
        refuse_any(column, column.notna(), "a time", "Write it like 2024-01-31 17:30:00.")
    return column.to_numpy(np.float64, na_value=np.nan)


def _since_midnight(column: pd.Series) -> np.ndarray:
    numbers = _numbers(column)
    if column.dtype.kind == "m":
        outside = (numbers < 0) | (numbers > DAY)
        refuse_any(column, outside, "a time of day", "Leave it out of --time.")
        return numbers
    refuse_any(column, (numbers < 0) | (numbers > 24), "an hour", "Leave it out of --time.")
    first = 1 if np.nanmax(numbers) == 24 else 0  # some count hours from 1
    return (numbers - first) * HOUR


def _from_parts(frame: pd.DataFrame, parts: dict[str, str]) -> Time:
    numbers = {part: _numbers(frame[name]) for part, name in parts.items() if part != "hour"}
    year = numbers.pop("year")
    year = year + np.select([year < 69, year < 100], [2000, 1900])
    days, weeks = numbers.pop("day of year", 1) - 1, numbers.pop("week", None)
    month = 3 * numbers.pop("quarter", 1) - 2
    written = pd.DataFrame({"year": year, "month": month, "day": 1} | numbers)
    times = pd.to_datetime(written, errors="coerce")
    if weeks is not None:  # its Thursday, which lies in the week's own year
        days = (3 - times.dt.day_of_week.to_numpy()) % 7 + 7 * (weeks - 1)
    if times.isna().mean() > 0.05:
        raise InputError(
            f"The columns {', '.join(parts.values())} do not make dates. Name the time with --time."
        )
    hours = _since_midnight(frame[parts["hour"]]) if "hour" in parts else 0
    return Time(tuple(parts.values()), to_seconds(times) + days * DAY + hours, dated=True)


def _from_column(column: pd.Series) -> Time:
    name = str(column.name)
    if column.dtype.kind == "M":
        fine = column.dt.unit == "ns" and column.dt.nanosecond.any()
        origin = int(np.nanmedian(to_seconds(column)) // DAY * DAY or DAY) if fine else 0
        return Time((name,), to_seconds(column, origin), True, zone_of(column), origin)
    numbers = _numbers(column)
    if (seconds := _dates_in(numbers, name)) is None:
        origin = origin_of(column)
        return Time((name,), numbers_of(column, origin) if origin else numbers, False, None, origin)
    if column.dtype.kind in "iu" and np.nanmax(numbers) > 2**53:  # nanoseconds since 1970
        stamps = column.to_numpy(np.int64, na_value=np.iinfo(np.int64).min).view("M8[ns]")
        return _from_column(pd.Series(stamps, name=name))
    return Time((name,), seconds, True)


def _dates_in(numbers: np.ndarray, name: str) -> np.ndarray | None:
    """20240131, 202401, Unix times, and a spreadsheet's day numbers in a column called a date."""
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    for scale in (1.0, 100.0):
        if low * scale >= 18000100 and high * scale <= 22001231:
            days = numbers if scale == 1 else numbers * scale + 1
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
    head = column.iloc[:9] if column.dtype.kind == "i" else pd.Series([0])
    dated = 19000101 <= head.iloc[:1].sum() <= 21001231
    if not (named or dated or (column.name == "c0" and head.diff().nunique() == 1)):
        return False
    numbers = _numbers(column)
    if named and _dates_in(numbers, str(column.name)) is not None:
        return True
    order = np.argsort(entities, kind="stable")
    steps = np.diff(numbers[order])[np.diff(entities[order]) == 0]
    rising = max(np.sum(steps > 0), np.sum(steps < 0))
    one_way = min(np.sum(steps > 0), np.sum(steps < 0)) == 0 < rising
    # Events share their times unevenly. A day that has 24 rows each time only counts those rows.
    runs = np.unique(np.diff(np.flatnonzero(steps)), return_counts=True)[1]
    events = named and runs.sum() >= MIN_EVIDENCE and runs.max() < MIN_RISING_SHARE * runs.sum()
    one_way = one_way and (rising > MIN_RISING_SHARE * len(steps) or events)
    return bool(one_way and (named or _dates_in(numbers, "") is not None))


def _counts_from_anywhere(column: pd.Series, entities: np.ndarray) -> bool:
    """Such as hours since admission, where records begin at different ones."""
    if column.dtype.kind != "i" or column.hasnans or not entities.any():
        return False
    steps, within = np.diff(column.to_numpy(np.int64)), np.diff(entities) == 0
    starts = column.iloc[1:][~within].nunique()
    return bool(within.any() and (steps[within] == 1).all() and starts > 1 and steps.min() < 0)
