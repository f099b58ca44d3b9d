"""Local times, with the offsets or zone names that were written beside them, to zoned times."""

import datetime
import functools
import itertools
import zoneinfo

import numpy as np
import pandas as pd

from fetsgan_jax.io.cells import extract, refuse_any

# Their abbreviations are understood, and they are tried first for a pattern of offsets.
USUAL_ZONES = (
    *("America/New_York", "America/Chicago", "America/Los_Angeles", "America/Denver"),
    *("America/Anchorage", "America/Halifax", "Pacific/Honolulu"),
    *("Europe/London", "Europe/Paris", "Europe/Athens", "Europe/Lisbon", "Europe/Moscow"),
    *("Australia/Sydney", "Australia/Adelaide", "Australia/Perth", "Pacific/Auckland"),
    *("Asia/Tokyo", "Asia/Seoul", "Asia/Hong_Kong", "Africa/Johannesburg"),
)
LOWEST_OFFSET = -12 * 3600


def localized(
    local: pd.Series, offsets: pd.Series, names: pd.Series, cells: pd.Series
) -> pd.Series:
    """Gives `local` times their zone, or returns them as they are where they have none.

    `offsets` are text such as +01:00, and `names` such as CET or Europe/Paris. Either may be empty
    in any row. `cells` are what they were read from, for messages.
    """
    named = {name: _named_zone(name) for name in names.unique()}
    only = next(iter(named.values())) if len(named) == 1 else None
    seconds = _offset_seconds(offsets)
    if seconds.min() < LOWEST_OFFSET:
        return local  # no offsets, but the ends of intervals such as 17:00-18:00
    if seconds.isna().all() and ("" in named or (len(named) == 1 and only is None)):
        return local  # one local clock, whose name is unknown, or is given only where it changes
    for name, zone in named.items():
        if zone is not None and (rows := (names == name) & seconds.isna()).any():
            times = in_zone(local[rows], zone).dt.tz_convert(None)
            seconds[rows] = (local[rows] - times).dt.total_seconds()
    unusable = ~(seconds.abs() < 86400)
    refuse_any(cells, unusable, "a time with an offset", "Write it like 2024-01-31 17:30+01:00.")
    times = (local - pd.to_timedelta(seconds.astype("int64"), "s")).dt.tz_localize("UTC")
    return times.dt.tz_convert(
        only if isinstance(only, zoneinfo.ZoneInfo) else _zone_with(times, seconds.to_numpy())
    )


def in_zone(local: pd.Series, zone: datetime.tzinfo) -> pd.Series:
    """Where clocks go back, rows are in summer time until their time steps back or repeats."""
    try:
        return local.dt.tz_localize(zone, ambiguous="infer", nonexistent="shift_forward")
    except ValueError:  # the rows do not show where the hour repeats
        first = ~local.duplicated().to_numpy()
        return local.dt.tz_localize(zone, ambiguous=first, nonexistent="shift_forward")


def _offset_seconds(offsets: pd.Series) -> pd.Series:
    """NaN where a row has none."""
    codes, spellings = pd.factorize(offsets)
    parts = extract(pd.Series(spellings), r"^(?P<sign>.)(?P<hours>\d\d??):?(?P<minutes>\d\d)?$")
    size = 3600 * parts["hours"].astype(float) + 60 * ("0" + parts["minutes"]).astype(float)
    return pd.Series(size.where(parts["sign"] == "+", -size).to_numpy()[codes], offsets.index)


def _named_zone(name: str) -> datetime.tzinfo | None:
    if "/" in name and name in _all_zones():
        return zoneinfo.ZoneInfo(name)
    return _abbreviations().get(name.upper()) if name else None


@functools.cache
def _all_zones() -> list[str]:
    return sorted(zoneinfo.available_timezones())


@functools.cache
def _abbreviations() -> dict[str, datetime.tzinfo]:
    """CET, EDT and the like, as the time zone database defines them."""
    found: dict[str, datetime.tzinfo] = dict.fromkeys(["Z", "UT", "UTC"], datetime.UTC)
    for name, month in itertools.product(USUAL_ZONES, (1, 7)):
        time = datetime.datetime(2020, month, 1, tzinfo=zoneinfo.ZoneInfo(name))
        found[str(time.tzname())] = datetime.timezone(time.utcoffset() or datetime.timedelta())
    return found


def _zone_with(times: pd.Series, seconds: np.ndarray) -> datetime.tzinfo:
    """A zone with these offsets at these times, so that new rows change clocks as these did."""
    changes = np.flatnonzero(np.diff(seconds))
    if not len(changes):
        return datetime.timezone(datetime.timedelta(seconds=seconds[0]))
    changes = changes[:: 1 + len(changes) // 50]
    probes = [
        (times.iloc[i].to_pydatetime(warn=False), datetime.timedelta(seconds=seconds[i]))
        for i in (*changes, *(changes + 1))
    ]
    for names in (lambda: USUAL_ZONES, _all_zones):  # listing them all is slow
        for zone in map(zoneinfo.ZoneInfo, names()):
            if all(time.astimezone(zone).utcoffset() == offset for time, offset in probes):
                return zone
    return datetime.UTC
