"""Rows as numbers, with the calendar and the counts that formulas may read."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import pandas as pd

from fetsgan_jax.schema.segments import owners, positions
from fetsgan_jax.schema.time_grid import DAY, TimeGrid, to_times

CALENDAR: dict[str, Callable[[pd.DatetimeIndex], pd.Index]] = {
    "@year": lambda t: t.year,
    "@quarter": lambda t: t.quarter,
    "@month": lambda t: t.month,
    "@week": lambda t: t.isocalendar().week,
    "@day": lambda t: t.day,
    "@day of year": lambda t: t.day_of_year,
    "@weekday": lambda t: t.day_of_week,
    "@hour": lambda t: t.hour,
    "@minute": lambda t: t.minute,
    "@second": lambda t: t.second,
    "@year and month": lambda t: 100 * t.year + t.month,
    "@year, month and day": lambda t: 10000 * t.year + 100 * t.month + t.day,
    "@month and day": lambda t: 100 * t.month + t.day,
    "@hour of week": lambda t: 24 * t.day_of_week + t.hour,
    "@nth weekday": lambda t: 100 * t.month + 10 * ((t.day - 1) // 7) + t.day_of_week,
    "@nth last weekday": lambda t: (
        100 * t.month + 10 * ((t.days_in_month - t.day) // 7) + t.day_of_week
    ),
}


@dataclasses.dataclass(frozen=True)
class Rows:
    """`rows[name]` is a column, or one of the names that begin with @."""

    values: dict[str, np.ndarray]
    bounds: np.ndarray
    timestamps: np.ndarray
    time_grid: TimeGrid
    # Where these rows are a later piece of their entities:
    done: np.ndarray | int = 0  # [entities], rows that came before
    left: np.ndarray | int = 0  # [entities], rows still to come
    serial: int = 0  # rows of all entities that came before
    before: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)  # [entities] each
    ids: np.ndarray | None = None  # [entities], the real ids as text; these are never stored

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self.values:
            return self.values[name]
        if name in CALENDAR:
            return np.asarray(CALENDAR[name](self._times), np.float64)
        rows_after = np.diff(self.bounds) + self.left - 1
        return {
            "@time": lambda: self.timestamps,
            "@local time": lambda: self._local,
            "@date": lambda: self._local // DAY * DAY,
            "@time of day": lambda: self._local % DAY,
            "@position": lambda: positions(self.bounds) + self.spread(self.done),
            "@rows left": lambda: self.spread(rows_after) - positions(self.bounds),
            "@row": lambda: self.serial + np.arange(len(self.timestamps)),
        }[name]().astype(np.float64)

    @functools.cached_property
    def _local(self) -> np.ndarray:
        return self.time_grid.local(self.timestamps)

    @functools.cached_property
    def _times(self) -> pd.DatetimeIndex:
        return to_times(self._local)

    def spread(self, by_entity: np.ndarray | float) -> np.ndarray:
        return np.broadcast_to(by_entity, len(self.bounds) - 1)[owners(self.bounds)]

    def previous(self, name: str) -> np.ndarray:
        """Each row's predecessor in its entity; NaN where there is none."""
        shifted = np.roll(self[name], 1)
        shifted[self.bounds[:-1]] = self.before.get(name, np.nan)
        return shifted

    def where(self, kept: np.ndarray) -> "Rows":
        bounds = np.unique(np.r_[0, np.cumsum(kept)][self.bounds])
        values = {name: column[kept] for name, column in self.values.items()}
        ids = None if self.ids is None else self.ids[np.unique(owners(self.bounds)[kept])]
        return Rows(values, bounds, self.timestamps[kept], self.time_grid, ids=ids)

    def head(self, count: int) -> "Rows":
        if count >= len(self.timestamps):
            return self
        bounds = np.r_[self.bounds[self.bounds < count], count]
        left = self.bounds[1 : len(bounds)] - bounds[1:]
        values = {name: column[:count] for name, column in self.values.items()}
        ids = None if self.ids is None else self.ids[: len(left)]
        return Rows(values, bounds, self.timestamps[:count], self.time_grid, left=left, ids=ids)
