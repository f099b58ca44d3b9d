"""Finds text that spells the row's time once more, such as "04, Jan, 19" or "2019-Q1"."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from fetsgan_jax.schema.time_grid import to_times

_Field = Callable[[pd.DatetimeIndex], pd.Index]


def _number(part: _Field, width: int = 1) -> _Field:
    return lambda times: pd.Index(part(times)).astype("str").str.zfill(width)


_PARTS: dict[str, _Field] = {
    "month": lambda t: t.month,
    "day": lambda t: t.day,
    "week": lambda t: t.isocalendar().week,
    "hour": lambda t: t.hour,
    "hour of 12": lambda t: (t.hour + 11) % 12 + 1,
    "minute": lambda t: t.minute,
    "second": lambda t: t.second,
}
# In the order in which they are tried. Any other item of a spelling is one character of plain text.
_FIELDS: dict[str, _Field] = {
    "year": _number(lambda t: t.year),
    "year of the week": _number(lambda t: t.isocalendar().year),
    "year in 2 digits": _number(lambda t: t.year % 100, 2),
    "month's name": lambda t: t.month_name(),
    "month's short name": lambda t: t.month_name().str[:3],
    "month's short name in capitals": lambda t: t.month_name().str[:3].str.upper(),
    "weekday's name": lambda t: t.day_name(),
    "weekday's short name": lambda t: t.day_name().str[:3],
    "AM or PM": lambda t: pd.Index(np.where(t.hour < 12, "AM", "PM")),
    "day of year": _number(lambda t: t.day_of_year, 3),
    **{f"{name} in 2 digits": _number(part, 2) for name, part in _PARTS.items()},
    **{name: _number(part) for name, part in _PARTS.items()},
    "quarter": _number(lambda t: t.quarter),
}
_SAMPLES, _LONGEST = 200, 48


def find_spelling(cells: pd.Series, local: np.ndarray) -> list[str]:
    """The fields and characters that give `cells` from the `local` times [rows], or none.

    A spelling holds the year. Without one it repeats, and a lookup on the calendar finds it.
    """
    picks = np.random.default_rng(0).permutation(len(cells))[:_SAMPLES]
    sample = cells.iloc[picks].astype("str")
    if sample.hasnans or sample.nunique() < 2 or sample.str.len().max() > _LONGEST:
        return []
    times = to_times(local[picks])
    years = (times.year % 100).astype("str").str.zfill(2)
    if np.mean([year in text for year, text in zip(years, sample, strict=True)]) < 0.9:
        return []
    fields = {name: field(times).tolist() for name, field in _FIELDS.items()}
    dead_ends: set[tuple[str, ...]] = set()

    def match(rests: tuple[str, ...]) -> list[str] | None:
        if not any(rests):
            return []
        if rests in dead_ends or not all(rests):
            return None
        for item, texts in (fields | {rests[0][0]: [rests[0][0]] * len(rests)}).items():
            if all(map(str.startswith, rests, texts, strict=False)):
                later = match(tuple(map(str.removeprefix, rests, texts, strict=False)))
                if later is not None:
                    return [item, *later]
        dead_ends.add(rests)
        return None

    spelling = match(tuple(sample)) or []
    return spelling if any(item.startswith("year") for item in spelling) else []


def spelled(spelling: list[str], local: np.ndarray) -> pd.Series:
    """The text of each of the `local` times [rows]."""
    distinct, places = np.unique(local, return_inverse=True)
    times = to_times(distinct)
    text = pd.Series("", range(len(times)), "str")
    for item in spelling:
        text = text + (pd.Series(_FIELDS[item](times), dtype="str") if item in _FIELDS else item)
    return text.take(places).reset_index(drop=True)
