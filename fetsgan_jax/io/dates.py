"""Dates and times as people write them, and their zones."""

import contextlib
import datetime
import re
import zoneinfo

import dateutil.parser
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.cells import refuse_any, sample_of

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\\.?,? )?"
_DAY = "\\d\\d?(?:st|nd|rd|th|\\.)?"
_TRIPLE = "\\d{1,4}(?:/\\d\\d?/|-\\d\\d?-|\\. ?\\d\\d?\\. ?)\\d{1,4}"
_DATE = (
    f"{_WEEKDAY}(?:{_TRIPLE}|\\d{{4}}[-/M]\\d\\d|\\d\\d?/\\d{{4}}"
    f"|\\d{{4}}[- ]?Q[1-4]|Q[1-4][- ]\\d{{4}}"
    f"|\\d{{4}}-?W\\d\\d|(?:{_DAY}[-/ ]?)?{_MONTH}[-/, ]*(?:{_DAY}[-/, ]+)?\\d\\d(?:\\d\\d)?"
    f"|\\d{{4}}[-/ ]{_MONTH}(?:[-/ ]\\d\\d?)?|\\d{{4}}年\\d\\d?月(?:\\d\\d?日)?)"
)
_CLOCK = (
    "(?P<hour>\\d\\d?)[:.h](?P<minute>\\d\\d)(?:[:.](?P<second>\\d\\d(?:[.,]\\d+)?))?"
    "[ \u202f]?(?P<half>[ap]\\.?m\\.?)?"
)
_ZONE = " ?(?:UTC|GMT)?(?P<zone>[+-]\\d\\d(?::?\\d\\d)?|[a-z]{1,4})?"
_STAMP = f"(?P<date>{_DATE}|\\d{{8}}\\b)(?:(?:[T_]|,? +|,? at ){_CLOCK}{_ZONE})?"
DATE_LIKE = f"{_DATE}(?:[T_, ].*)?|\\d\\d?:\\d\\d.*|\\d{{8}}[T ]\\d.*"
CLOCK_LIKE = f"(?i){_CLOCK}"
ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
ZONE_HOURS |= {
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
}
TIME_NAME = re.compile(
    r"(?i)^(t|ts|dt|ds|step|cycles?|period|epoch|days?|weeks?|months?|years?|hours?|minutes?|seconds?)$"
    r"|(^|[^a-z])(date|datum|time|timestamp|datetime|timestep|unixtime)([^a-z]|$)"
)
FIX = "Write it like 2024-01-31 17:30:00, or name it as --missing."


def may_hold_time(column: pd.Series) -> bool:
    first = str(column.iloc[0]).strip()
    return bool(re.fullmatch(DATE_LIKE, first, re.IGNORECASE) or TIME_NAME.search(str(column.name)))


def to_dates(cells: pd.Series, order: str) -> pd.Series | None:
    """None where the cells, which hold no blanks, are not dates."""
    sample = sample_of(cells)
    if sample.str.fullmatch(r"\d{8}T\d{6}Z?").all():
        return pd.to_datetime(cells, format="ISO8601")
    dated = sample.str.fullmatch(f"(?i){_STAMP}") & ~sample.str.fullmatch(r"\d+")
    if dated.mean() <= 0.5:
        return None
    with contextlib.suppress(pa.ArrowInvalid):  # ISO dates, which Arrow reads fastest
        return pd.Series(np.asarray(pc.cast(pa.array(cells), pa.timestamp("us"))), cells.index)
    parts = _extract(cells, f"(?i)^{_STAMP}$")
    codes, spellings = pd.factorize(parts["date"].fillna(""))
    days = _days(list(spellings), order, str(cells.name))
    if np.isnat(days).mean() > 0.5:
        return None  # such as version numbers
    local = pd.Series(days[codes], cells.index) + _since_midnight(parts)
    refuse_any(cells, local.isna(), "a date", FIX)
    if (parts["zone"] == "").all():
        return local
    hours = parts["zone"].map({zone: _offset_hours(zone) for zone in parts["zone"].unique()})
    if hours.isna().all() and parts["zone"].nunique() == 1:
        return local  # one zone throughout, which we cannot name
    refuse_any(cells, hours.isna(), "a time with an offset such as +01:00", FIX)
    timestamps = (local - pd.to_timedelta(hours, "h")).dt.tz_localize("UTC")
    return timestamps.dt.tz_convert(_zone_with(timestamps, hours))


def to_clock(cells: pd.Series) -> pd.Series:
    """Times of day, as the time since midnight."""
    parts = _extract(cells, f"^{CLOCK_LIKE}$")
    found = _since_midnight(parts).where(parts["hour"].notna())
    refuse_any(cells, found.isna() & cells.notna(), "a time of day", "Write it like 17:30:00.")
    return found


def _extract(cells: pd.Series, pattern: str) -> pd.DataFrame:
    found = pc.extract_regex(pa.chunked_array(pa.array(cells)), pattern)
    table = pa.table(found.flatten(), [field.name for field in found.type])
    return table.to_pandas().set_axis(cells.index)


def _since_midnight(parts: pd.DataFrame) -> pd.Series:
    hour, minute, second = (
        np.asarray(pc.cast(pa.array("0" + parts[name].str.replace(",", ".")), pa.float64()))
        for name in ("hour", "minute", "second")
    )
    half = parts["half"].str[:1].str.lower()
    hour = np.where(half.isin(["a", "p"]), hour % 12 + 12 * (half == "p"), hour)
    seconds = np.where((minute < 60) & (second < 61), 3600 * hour + 60 * minute + second, np.nan)
    micros = np.rint(np.where(seconds <= 86400, seconds, np.nan) * 1e6)
    return pd.Series(micros.astype("timedelta64[us]"), parts.index)


def _days(spellings: list[str], stated: str, column: str) -> np.ndarray:
    """One order of day, month and year must serve the whole column."""
    triples = [re.search(f"{_TRIPLE}$", text) for text in spellings]
    numbers = [re.findall(r"\d+", found[0]) if found else None for found in triples]
    worded = [None if n else _worded(text) for text, n in zip(spellings, numbers, strict=True)]
    readings = {
        order: np.array(
            [_numbered(n, order) if n else w for n, w in zip(numbers, worded, strict=True)], "M8[D]"
        )
        for order in ([stated] if stated else ["dmy", "mdy", "ymd"])
    }
    fewest = min(np.isnat(days).sum() for days in readings.values())
    readings = {order: days for order, days in readings.items() if np.isnat(days).sum() == fewest}
    if fewest == 0 and "ymd" in readings and len(readings) > 1:
        # Taking days for two-digit years scatters the dates over decades.
        spans = {order: np.ptp(days) for order, days in readings.items()}
        year_first = spans.pop("ymd") < min(spans.values()) / 4
        readings = {o: days for o, days in readings.items() if (o == "ymd") == year_first}
    first, *others = readings.values()
    if fewest == 0 and others and (differs := first != others[0]).any():
        raise InputError(
            f"In column {column!r}, {spellings[differs.argmax()]!r} may have its day or its month "
            "first. Settle it with --date-order dmy or --date-order mdy."
        )
    return first.astype("datetime64[us]")


def _numbered(numbers: list[str], order: str) -> datetime.date | None:
    part = dict(zip("ymd" if len(numbers[0]) == 4 else order, numbers, strict=True))
    year = int(part["y"])
    if len(part["y"]) == 2:
        year += 2000 if year < 69 else 1900
    with contextlib.suppress(ValueError):
        return datetime.date(year, int(part["m"]), int(part["d"])) if year > 999 else None
    return None


def _worded(text: str) -> datetime.date | None:
    with contextlib.suppress(ValueError, OverflowError):
        if quarter := re.search(r"(?i)Q(\d)", text):
            year = int(re.sub(r"(?i)Q\d|\D", "", text))
            return datetime.date(year, 3 * int(quarter[1]) - 2, 1)
        if re.fullmatch(r"\d{4}-?W\d\d", text):
            return datetime.date.fromisoformat(text)
        text = re.sub(r"(?<=\d)[年月日M]", " ", text)
        text = re.sub(r"^([A-Za-z]+)\W*(\d\d)$", r"1 \1 \2", text)  # Jan-24 is a month
        return dateutil.parser.parse(text, default=datetime.datetime(2000, 1, 1)).date()
    return None


def _offset_hours(zone: str) -> float:
    if not zone.startswith(("+", "-")):
        return ZONE_HOURS.get(zone.upper(), np.nan)
    return int(zone[0] + "1") * (int(zone[1:3]) + int(zone[3:].lstrip(":") or 0) / 60)


def _zone_with(timestamps: pd.Series, hours: pd.Series) -> datetime.tzinfo:
    """A zone with these offsets at these times, so that new rows change clocks as these did."""
    if hours.nunique() == 1:
        return datetime.timezone(datetime.timedelta(hours=hours.iloc[0]))
    changes = np.flatnonzero(np.diff(hours))
    changes = changes[:: 1 + len(changes) // 50]
    probes = [
        (timestamps.iloc[i].to_pydatetime(), hours.iloc[i]) for i in (*changes, *(changes + 1))
    ]
    usual = [
        "America/New_York",
        "America/Chicago",
        "America/Los_Angeles",
        "Europe/London",
        "Europe/Paris",
    ]
    for zone in map(zoneinfo.ZoneInfo, usual + sorted(zoneinfo.available_timezones())):
        if all(at.astimezone(zone).utcoffset() == datetime.timedelta(hours=h) for at, h in probes):
            return zone
    return datetime.UTC
