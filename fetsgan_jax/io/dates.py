"""Columns of timestamps, times of day and elapsed times, from text."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.cells import cast, extract, matches, refuse_any, sample_of
from fetsgan_jax.io.days import DAY, MONTH, PERIOD, to_days
from fetsgan_jax.io.zones import localized

_MINUS, _DASH = "\u2212", "[-\u2013]"
_HALF = r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?)?"
    + _HALF
)
_ZONE = (
    rf"(?: ?(?:UTC|GMT)?(?P<offset>[+{_MINUS}-]\d\d?(?::?\d\d)?))?"
    r" ?[\[(]?(?P<zone>[a-z]+(?:/[\w/+-]+)?)?(?:[a-z ]*[\])])?"
)
_INTERVAL_END = rf"(?:(?: {_DASH} | to |--|/)(?:\d|P\w|[a-z]{{3}}).*)?"
_STAMP = (
    rf"(?i)^(?:(?P<day>{DAY})(?:(?:[T_-]|,? | at | - ){_CLOCK}{_ZONE}|Z|[+-]\d\d:\d\d)?"
    rf"|(?P<period>{PERIOD})){_INTERVAL_END}$"
)
_ELAPSED = (
    r"(?i)^(?P<sign>-?)(?P<hour>\d+):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?"
    rf"{_HALF}(?: ?{_DASH} ?\d\d?:.*)?$"
)
# What pandas reads: 1 days 02:00:00, PT1H30M and 1h30m.
_WORDED_ELAPSED = (
    r"-?\d+ days?,? \+?\d\d?:\d\d:[\d.]+|-?P(\d+D|(\d+D)?T([\d.]+[HMS])+)|\d+h ?\d+m(in)?( ?\d+s)?"
)
Rewrites = Sequence[tuple[str, str]]  # patterns and their replacements
# Each brings another arrangement into that of the patterns above.
_REWRITES: Rewrites = (
    (r"[\s\x{a0}\x{202f}]{2,}|[\x{a0}\x{202f}]", " "),
    (r"^'?\[(.*)\]'?$|^(\d+:[\d:.]+)'$", r"\1\2"),  # in brackets or quotation marks
    (r"^(\d\d?:\d\d[\d:.]*(?: ?[AaPp][Mm])?),? (\S*\d{4}.*|\d+[-/.]\d+[-/.]\d+)$", r"\2 \1"),
    (r"^(\D+ \d\d?) (\d\d?:\d\d.*) (\d{4})$", r"\1 \3 \2"),  # Wed Jan 31 17:30:00 UTC 2024
    (r"^([^\s:]*\d{4}):(\d\d:?\d\d)", r"\1 \2"),  # 20240131:1730 and 31/Jan/2024:17:30:00
    (r"^(\d{7,8}|\d{4}W\d{3})[Tt]", r"\1 "),
    (r"(\d[ T_]\d\d)-(\d\d)-(\d\d)($|[.Z])", r"\1:\2:\3\4"),
    (r"^(\d:\d\d\.\d+)$", r"0\1"),
    (r"^(\d\d:\d\d\.\d+)$", r"0:\1"),  # minutes and seconds
)
DATE_LIKE = rf"'?\[?(?:(?:{DAY}|{PERIOD})(?:[T_,:/ ].*|Z)?|-?\d+:\d\d.*|{_WORDED_ELAPSED})"
TIME_NAME = re.compile(
    r"(?i)^(t|ts|dt|ds|step|cycles?|period|epoch|days?|weeks?|months?|years?|hours?|minutes?|seconds?)$"
    r"|(^|[^a-z])(date|datum|time|timestamp|datetime|timestep|unixtime)([^a-z]|$)"
)
TIME_PART_NAME = re.compile(
    r"(?i)#?(yr|yy|yyyy|mo|mnth|mm|dy|dd|hr|hh|min|mn|sec|ss|doy|day_?of_?year|yday|wk|quarter|qtr)"
)


def named_as_time(name: str) -> bool:
    """Whether a column's name is that of a time, or of a part of one."""
    return bool(TIME_NAME.search(name) or TIME_PART_NAME.fullmatch(name))


def may_hold_time(column: pd.Series) -> bool:
    """A quick guess, before the column has its type."""
    cells = sample_of(column).dropna().astype("str").str.strip()
    pattern = rf"(?i)\W*\d.*|{DATE_LIKE}" if named_as_time(str(column.name)) else f"(?i){DATE_LIKE}"
    return bool(matches(cells[cells != ""], pattern).mean() > 0.5)


def to_times(cells: pd.Series, order: str = "") -> pd.Series | None:
    """Timestamps, or durations for times of day and elapsed times. None for other cells.

    `cells` are text without blanks. `order` is that of day, month and year, where it is stated.
    """
    sample, name = sample_of(cells), str(cells.name)
    if matches(sample, r"\d{4}-\d\d-\d\d.*").all() and (iso := _from_iso(cells)) is not None:
        return iso
    rewrites = _REWRITES
    if "time" in name.lower() and matches(sample, r"\d\d?\.\d\d\.00|[0-2]\d[0-5]\d(00)?").all():
        if sample.str.contains(r"^0|\.").any() and sample.nunique() > 1:  # 17.30.00 and 0930
            rewrites = ((r"^(\d\d?)\.?(\d\d)(\.?00)?$", r"\1:\2"),)
    elif matches(sample, r"[-+]?[\d,]*\.?\d*").mean() > 0.5:
        return None  # numbers, which is quicker to see than that they are no times
    sample, rewrites = _needed(sample, rewrites)
    if matches(sample, _STAMP).mean() > 0.5:
        return _timestamps(extract(_rewritten(cells, rewrites), _STAMP), cells, order)
    if matches(sample, _ELAPSED).mean() > 0.5:
        parts = extract(_rewritten(cells, rewrites), _ELAPSED)
        found = _clock_times(parts).where(parts["hour"].notna())
        found = found.where(parts["sign"] != "-", -found)
    elif matches(sample, _WORDED_ELAPSED).all():
        found = pd.to_timedelta(cells, errors="coerce")
    else:
        return None
    if found.hasnans and not named_as_time(name):
        return None  # such as the ratios 1:20 and 1:80
    refuse_any(cells, found.isna(), "a time such as 17:30:00", _fix(name))
    return found


def from_format(cells: pd.Series, form: str) -> pd.Series:
    """Times by a `strptime` format. One with no date gives the time since midnight."""
    try:
        zoned = bool(re.search("%[zZ]", form))
        found = pd.to_datetime(cells, format=form, errors="coerce", utc=zoned)
    except (ValueError, re.error) as error:
        raise InputError(
            f"Cannot use the time format {form!r} ({error}). Write it like %d.%m.%Y %H:%M."
        ) from error
    dated = bool(re.search("%[YyGmbBdjcx]", form))
    if found.hasnans and matches(cells, r"\d{4}-\d\d-\d\d.*|(\d+ days )?\d\d:\d\d:[\d.]+").all():
        as_we_write = to_times(cells)  # a model's own output is read with the same options
        found, dated = (found, dated) if as_we_write is None else (as_we_write, True)
    fix = "Correct the format or the cell, or name the cell as --missing."
    refuse_any(cells, found.isna(), f"a time written as {form}", fix)
    return found if dated else found - found.dt.normalize()


def from_compact(numbers: pd.Series) -> pd.Series | None:
    """Whole numbers such as 202401311730 as timestamps, where every one of them is one."""
    known = numbers.dropna()
    if known.empty or (width := len(str(known.min()))) not in (10, 12, 14):
        return None
    modern = 1800 <= known.min() // 10 ** (width - 4) <= known.max() // 10 ** (width - 4) < 2200
    if not modern or (known.nunique() < 10 and not named_as_time(str(numbers.name))):
        return None
    found = pd.to_datetime(known.astype("str"), format="%Y%m%d%H%M%S"[: width - 2], errors="coerce")
    return None if found.hasnans else found.reindex(numbers.index)


def refuse_unread_times(cells: pd.Series, *, stated: bool) -> None:
    """Raises for text that looks like times, which would otherwise be withheld as free text.

    A `stated` column is one that the user named as the time.
    """
    sample, name = sample_of(cells), str(cells.name)
    year, clock = r"\b(?:19|20)\d\d\b", r"\d:\d\d"
    pattern = rf"{year}.*{clock}|{clock}.*{year}|^\d\d?\D{{5,}}{year}$"
    if TIME_NAME.search(name):
        pattern = rf"(?i)(?:19|20)\d\d|{clock}|\d\D+\d+\D+\d|\d\W?{MONTH}|{MONTH}\W?\d"
    timely = sample.str.contains(pattern) & (sample.str.len() < 45)
    if stated or (timely.mean() > 0.8 and sample.nunique() > min(len(sample) / 2, 20)):
        refuse_any(cells, cells.notna(), "a time in a spelling that we know", _fix(name))


def _fix(name: str) -> str:
    return (
        f"Correct it, or give the format, as in --time '{name}=%d.%m.%Y %H:%M'. "
        "Name a code for no time as --missing, and a column of labels in --categories."
    )


def _needed(sample: pd.Series, rewrites: Rewrites) -> tuple[pd.Series, Rewrites]:
    """The rewritten sample, and the rewrites that changed it."""
    needed = []
    for pair in rewrites:
        if not (changed := _rewritten(sample, [pair])).equals(sample):
            sample = changed
            needed.append(pair)
    return sample, needed


def _rewritten(cells: pd.Series, rewrites: Rewrites) -> pd.Series:
    text = pa.array(cells)
    for pattern, replacement in rewrites:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return pd.Series(text, cells.index, "str", cells.name)


def _from_iso(cells: pd.Series) -> pd.Series | None:
    """The usual forms of ISO 8601, which Arrow reads fastest."""
    ending = re.search(r":\d\d[.\d]*(Z|[+-]\d\d:\d\d)$", cells.iloc[0])
    width = len(ending[1]) if ending else 0
    offsets = cells.str[-width:].replace("Z", "+00:00") if width else None
    if offsets is not None and not matches(offsets, r"[+-]\d\d:\d\d").all():
        return None
    for unit in ("us", "ns"):
        if (local := cast(cells.str[:-width] if width else cells, pa.timestamp(unit))) is not None:
            return local if offsets is None else localized(local, offsets, offsets.str[:0], cells)
    return None


def _timestamps(parts: pd.DataFrame, cells: pd.Series, order: str) -> pd.Series | None:
    name = str(cells.name)
    days = to_days(parts["day"] + parts["period"], order, name)
    if np.isnat(days).mean() > 0.5:
        return None  # such as version numbers
    clock = _clock_times(parts)
    if days.min() < np.datetime64("1678") or days.max() > np.datetime64("2261"):
        clock = clock.dt.as_unit("us")  # nanoseconds do not reach so far
    local = pd.Series(days.astype("M8[us]"), cells.index)
    refuse_any(cells, local.isna() | ~(clock <= pd.Timedelta(days=1)), "a date", _fix(name))
    return localized(local + clock, parts["offset"], parts["zone"], cells)


def _clock_times(parts: pd.DataFrame) -> pd.Series:
    """Hours, minutes, seconds and their fractions as exact durations; NaT where they overflow."""
    digits = parts["fraction"].fillna("").str[:9].str.pad(9, "right", "0")
    hour, minute, second, nanos = (
        np.asarray(cast("0" + text.fillna("").str[:9], pa.int64()))
        for text in (parts["hour"], parts["minute"], parts["second"], digits)
    )
    half = parts["half"].str.lower()
    hour = np.select([half == "a", half == "p"], [hour % 12, hour % 12 + 12], hour)
    usable = (minute < 60) & (second <= 60) & (hour < 10**6)  # 60 is a leap second
    seconds = np.where(usable, 3600 * hour + 60 * minute + second, 0)
    found = pd.Series((10**9 * seconds + nanos).astype("m8[ns]"), parts.index).where(usable)
    return found if (nanos % 1000).any() else found.dt.as_unit("us")
