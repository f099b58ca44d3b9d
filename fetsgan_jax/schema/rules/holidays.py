"""Finds the days of the year that a rare label or a flag marks."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.evidence import probe
from fetsgan_jax.schema.rules.formulas import MOVED_OFF_WEEKENDS, Holidays, on_day
from fetsgan_jax.schema.thresholds import (
    MAX_HOLIDAY_SHARE,
    MAX_LOOKUP_VALUES,
    MAX_STRAY_HOLIDAY_ROWS,
    MIN_EXPLAINED_HOLIDAYS,
)
from fetsgan_jax.schema.time_grid import DAY

_HOLIDAY_NAME = re.compile(r"(?i)holiday|feiertag|f[eé]ri[eé]|festiv")
_FEASTS = (-48, -47, -3, -2, -1, 0, 1, 39, 49, 50, 60)  # days from Easter
_WIDELY_KEPT = (101, 501, 704, 1111, 1225, 1226)  # by month and day
_WAYS = (
    "@days from Easter",
    "@month and day",
    "@nth weekday",
    "@nth last weekday",
)


def find_holidays(rows: Rows, column: Column, crowd: Crowd) -> Holidays | None:
    """The rule for a category or a flag whose rare values fall on the same days each year."""
    values = rows[column.name]
    levels, counts = np.unique(probe(values), return_counts=True)
    few = len(column.labels) <= MAX_LOOKUP_VALUES if column.labels else len(levels) == 2
    usual = float(levels[counts.argmax()])
    marked = (values != usual) & ~np.isnan(values)
    if not (rows.time_grid.dated and few and 0 < marked.mean() < MAX_HOLIDAY_SHARE):
        return None
    times = np.unique(rows["@time of day"][marked])
    once_a_day = len(times) == 1 and np.ptp(rows["@time of day"]) > 0
    telling = ~np.isnan(values) & (rows["@time of day"] == times[0] if once_a_day else True)
    votes = pd.DataFrame({"date": rows["@date"], "value": values})[telling].value_counts()
    by_day = votes.reset_index().drop_duplicates("date").sort_values("date")
    if telling.sum() - by_day["count"].sum() > MAX_STRAY_HOLIDAY_ROWS * marked.sum():
        return None
    days, kept = Rows.of_days(by_day["date"].to_numpy()), by_day["value"].to_numpy()
    # Under any other name, a day that is marked once may be an event.
    fewest = 1 if _HOLIDAY_NAME.search(column.name) and np.ptp(days["@date"]) < 2 * 365 * DAY else 2
    rules, left = _explain(days, kept, usual, fewest)
    if not rules or left.sum() > (1 - MIN_EXPLAINED_HOLIDAYS) * np.sum(kept != usual):
        return None
    dates = np.where(marked, rows["@date"], np.nan)
    if not crowd.shares(dates)[marked].all():
        common = np.isin(days["@date"], dates[crowd.shares(dates)])
        if not common[(kept != usual) & ~left].all():
            return None
        left &= common
    others = np.column_stack([kept, days["@year"], days["@month and day"]])[left].tolist()
    years = int(np.ptp(days["@year"])) + 1
    return Holidays(column.name, usual, rules, times.tolist() if once_a_day else [], others, years)


def _explain(
    days: Rows, kept: np.ndarray, usual: float, fewest: int
) -> tuple[list[list[Any]], np.ndarray]:
    """Few ways to name a day that cover the marked `days`, and which days are left, [days]."""
    candidates = []
    for way, key in _namings(days, kept != usual):
        covered = on_day(days, way, key)
        if covered.any() and np.ptp(kept[covered]) == 0 and kept[covered][0] != usual:
            candidates.append(
                (_plausibility(way, key), [float(kept[covered][0]), way, key], covered)
            )
    candidates.sort(key=lambda candidate: -candidate[0])
    rules, left = [], kept != usual
    while candidates:
        gains = [np.sum(covered & left) for _, _, covered in candidates]
        if max(gains) < fewest:
            break
        _, rule, covered = candidates.pop(int(np.argmax(gains)))
        rules.append(rule)
        left &= ~covered
    return rules, left


def _namings(days: Rows, marked: np.ndarray) -> Iterator[tuple[str, float]]:
    """Each way to name a marked day, as `on_day` takes it."""
    for way in _WAYS:
        keys = np.unique(days[way][marked]).tolist()
        yield from ((way, key) for key in keys if way != "@days from Easter" or key in _FEASTS)
    near = np.add.outer(days["@date"][marked], DAY * np.arange(-2, 2))
    for key in np.unique(Rows.of_days(near.ravel())["@month and day"]).tolist():
        yield from ((way, key) for way in MOVED_OFF_WEEKENDS)


def _plausibility(way: str, key: float) -> int:
    """Settles ties: a holiday on a Monday is mostly kept on a Monday."""
    if way == "@days from Easter" or (way == "@month and day" and key in _WIDELY_KEPT):
        return 2
    return 1 if way in _WAYS[2:] and key % 10 == 0 else 0
