"""Calendar days, months and quarters as people write them."""

import contextlib
import datetime
import re

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_ORDINAL = r"\d\d?(?:st|nd|rd|th|\.)?"
_YEAR = r"'?\d\d(?:\d\d)?"
_TRIPLE = r"\d{1,4}(?:/ ?\d\d?/|-\d\d?-|\. ?\d\d?\. ?)\d{1,4}"
_CENTURY = r"(?:1[6-9]|2[01])\d\d"
DAY = (
    rf"{_WEEKDAY}(?:{_TRIPLE}\.?|{_CENTURY}(?:-?W\d\d-?\d|-[0-3]\d\d|\d{{3,4}})"
    rf"|{_ORDINAL}[-/, ]*{MONTH}[-/, ]*{_YEAR}|{MONTH}[-/, ]*{_ORDINAL}[-/, ]+{_YEAR}"
    rf"|\d{{4}}[-/ ]?{MONTH}[-/ ]?\d\d?|\d{{4}}[年년] ?\d\d?[月월] ?\d\d?[日일])"
)
# A span longer than a day, which stands for its first day.
PERIOD = (
    rf"{_CENTURY}(?:[-/]\d\d?|[- ]?[MW]\d\d?|[- ]?(?:Q[1-4]|[HS][12])|[-/ ]?{MONTH}|年\d\d?月)"
    rf"|(?:\d\d?[-/]|Q[1-4][-/ ]?){_CENTURY}|{MONTH}[-/, ]*{_YEAR}"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# Two-digit years are put in the latest century in which they begin and end by these years.
LATEST_START, LATEST_END = 2035, 2068


def to_days(cells: pd.Series, order: str, column: str) -> np.ndarray:
    """[rows] of datetime64[D], with NaT for a cell that is no date.

    One order of day, month and year must serve the whole column. `order` states it, or is empty.
    """
    codes, found = pd.factorize(cells.fillna(""))
    spellings = list(found)
    if all(map(_spans_two_years, spellings)):
        return np.array([text[:4] for text in spellings], "M8[D]")[codes]
    numbers = [_three_numbers(text) for text in spellings]
    worded = [None if n else _worded(text) for text, n in zip(spellings, numbers, strict=True)]
    readings = {
        order: np.array(
            [_numbered(n, order) if n else w for n, w in zip(numbers, worded, strict=True)], "M8[D]"
        )
        for order in ([order] if order else ["dmy", "mdy", "ymd"])
    }
    days = _only_reading(readings, spellings, column)[codes]
    short = not any(re.search(r"\d{4}", text) for text in spellings)
    return _in_their_centuries(days) if short and not np.isnat(days).any() else days


def _only_reading(readings: dict[str, np.ndarray], spellings: list[str], column: str) -> np.ndarray:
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
    return first


def _spans_two_years(text: str) -> bool:
    """As a fiscal year does: 2019-20."""
    found = re.fullmatch(r"(\d{4})[-/](\d\d)", text)
    return found is not None and (int(found[1]) + 1) % 100 == int(found[2])


def _in_their_centuries(days: np.ndarray) -> np.ndarray:
    """Moves days with two-digit years by whole centuries, so that the years run on unbroken."""
    written = days.astype("M8[Y]").astype(int) + 1970
    years = np.unwrap(written % 100, period=100)
    steps = np.diff(years)
    if np.ptp(years) < 100 or not ((steps >= 0).all() or (steps <= 0).all()):
        # The order of the rows does not show the centuries; the longest gap is the years' ends.
        used = np.unique(written % 100)
        first = used[np.diff(used, prepend=used[-1] - 100).argmax()]
        years = (written - first) % 100 + first
    years += min(LATEST_START - years.min(), LATEST_END - years.max()) // 100 * 100
    months = days.astype("M8[M]")
    return (months + (12 * (years - written)).astype("m8[M]")) + (days - months)


def _three_numbers(text: str) -> list[str]:
    found = re.search(rf"{_TRIPLE}\.?$", text)
    return re.findall(r"\d+", found[0]) if found else []


def _year(digits: str) -> int:
    """0, which no date has, unless there are two digits or four."""
    if len(digits) == 2:
        return int(digits) + (2000 if int(digits) <= LATEST_END % 100 else 1900)
    return int(digits) if len(digits) == 4 and digits[0] != "0" else 0


def _numbered(numbers: list[str], order: str) -> datetime.date | None:
    part = dict(zip("ymd" if len(numbers[0]) == 4 else order, numbers, strict=True))
    with contextlib.suppress(ValueError):
        return datetime.date(_year(part["y"]), int(part["m"]), int(part["d"]))
    return None


def _worded(text: str) -> datetime.date | None:
    """Any date but three numbers: with a month's name, compact, or by week or quarter."""
    text = text.lower()
    numbers = re.findall(r"\d+", text)
    if numbers and len(numbers[0]) != 4:  # the year comes last unless it has four digits
        numbers.reverse()
    with contextlib.suppress(ValueError, IndexError):
        if month := re.search("|".join(_MONTHS), text):
            day = int(numbers[1]) if len(numbers) > 1 else 1
            return datetime.date(_year(numbers[0]), _MONTHS.index(month[0]) + 1, day)
        if week := re.fullmatch(r"(\d{4})[- ]?w(\d\d?)-?(\d?)", text):
            return datetime.date.fromisocalendar(int(week[1]), int(week[2]), int(week[3] or 1))
        if digits := re.fullmatch(r"(\d{4}-?\d{3}|\d{8})", text):
            digits_only = digits[1].replace("-", "")
            form = "%Y%j" if len(digits_only) == 7 else "%Y%m%d"
            return datetime.datetime.strptime(digits_only, form).date()
        if part := re.search(r"([qhs])(\d)", text):
            months = 3 if part[1] == "q" else 6
            year = int(re.sub(r"[qhs]\d|\D", "", text))
            return datetime.date(year, months * (int(part[2]) - 1) + 1, 1)
        year, month_number, day = [*map(int, numbers), 1][:3]
        return datetime.date(year, month_number, day)
    return None
