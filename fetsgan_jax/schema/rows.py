"""Rows as numbers, with the calendar and the counts that formulas may read."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import pandas as pd
from dateutil.easter import easter

from fetsgan_jax.schema.segments import owners, positions
from fetsgan_jax.schema.time_grid import DAY, TimeGrid, to_times


def _days_from_easter(times: pd.DatetimeIndex) -> pd.Index:
    easters = {year: easter(year).timetuple().tm_yday for year in times.year.unique()}
    return times.day_of_year - times.year.map(easters)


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
    "@days from Easter": _days_from_easter,
}


def shown(name: str) -> str:
    """A column's name as it is, and `@hour` as "the hour"."""
    return f"the {name[1:]}" if name.startswith("@") else name


@dataclasses.dataclass(frozen=True)
class Rows:
    """A table's rows in order of entity and time, with NaN for what is missing.

    `rows[name]` is a column, or one of the names that begin with @, as [rows] of float64.
    """

    values: dict[str, np.ndarray]  # [rows] each
    bounds: np.ndarray  # [entities + 1], as in `schema.segments`
    timestamps: np.ndarray  # [rows]
    time_grid: TimeGrid
    # Where these rows are a later piece of their entities:
    done: np.ndarray | int = 0  # [entities], rows that came before
    left: np.ndarray | int = 0  # [entities], rows still to come
    serial: int = 0  # rows of all entities that came before
    before: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)  # [entities] each
    ids: np.ndarray | None = None  # [entities], the real ids as text; these are never stored

    @classmethod
    def loose(cls, values: dict[str, np.ndarray]) -> Rows:
        """Rows whose order and times mean nothing."""
        count = len(next(iter(values.values())))
        return cls(values, np.array([0, count]), np.arange(float(count)), TimeGrid())

    @classmethod
    def of_days(cls, dates: np.ndarray) -> Rows:
        """Rows with no columns, to read the calendar of local `dates` in seconds."""
        return cls({}, np.array([0, len(dates)]), dates, TimeGrid(dated=True))

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self.values:
            return self.values[name]
        if name not in self._computed:
            self._computed[name] = np.asarray(self._compute(name), np.float64)
        return self._computed[name]

    def _compute(self, name: str) -> np.ndarray | pd.Index:
        if name in CALENDAR:
            return CALENDAR[name](self._times)
        rows_after = np.diff(self.bounds) + self.left - 1
        return {
            "@time": lambda: self.timestamps,
            "@local time": lambda: self._local,
            "@date": lambda: self._local // DAY * DAY,
            "@time of day": lambda: self._local % DAY,
            "@start of the week": lambda: self["@date"] - DAY * self["@weekday"],
            "@start of the month": lambda: self["@date"] - DAY * (self["@day"] - 1),
            "@position": lambda: positions(self.bounds) + self.spread(self.done),
            "@rows left": lambda: self.spread(rows_after) - positions(self.bounds),
            "@row": lambda: self.serial + np.arange(len(self.timestamps)),
        }[name]()

    @functools.cached_property
    def _computed(self) -> dict[str, np.ndarray]:
        return {}

    @functools.cached_property
    def _local(self) -> np.ndarray:
        return self.time_grid.local(self.timestamps)

    @functools.cached_property
    def _times(self) -> pd.DatetimeIndex:
        return to_times(self._local)

    def spread(self, by_entity: np.ndarray | float) -> np.ndarray:
        """[rows], from a value for each entity or one for all."""
        return np.broadcast_to(by_entity, len(self.bounds) - 1)[owners(self.bounds)]

    def previous(self, name: str) -> np.ndarray:
        """Each row's predecessor in its entity; NaN where there is none."""
        shifted = np.roll(self[name], 1)
        shifted[self.bounds[:-1]] = self.before.get(name, np.nan)
        return shifted

    def changed(self, values: dict[str, np.ndarray]) -> Rows:
        """The same rows, with these columns added or replaced."""
        return dataclasses.replace(self, values=self.values | values)

    def where(self, kept: np.ndarray) -> Rows:
        """The rows that `kept` [rows] marks, without the entities that then have none."""
        bounds = np.unique(np.r_[0, np.cumsum(kept)][self.bounds])
        values = {name: column[kept] for name, column in self.values.items()}
        ids = None if self.ids is None else self.ids[np.unique(owners(self.bounds)[kept])]
        return Rows(values, bounds, self.timestamps[kept], self.time_grid, ids=ids)

    def head(self, count: int) -> Rows:
        """The first `count` rows."""
        if count >= len(self.timestamps):
            return self
        bounds = np.r_[self.bounds[self.bounds < count], count]
        left = self.bounds[1 : len(bounds)] - bounds[1:]
        values = {name: column[:count] for name, column in self.values.items()}
        ids = None if self.ids is None else self.ids[: len(left)]
        return Rows(values, bounds, self.timestamps[:count], self.time_grid, left=left, ids=ids)
