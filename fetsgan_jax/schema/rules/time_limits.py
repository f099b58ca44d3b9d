"""Finds limits on the time: each entity's own deadline or opening, and the end of the extract."""

import dataclasses

import numpy as np

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import Rows, shown
from fetsgan_jax.schema.segments import within
from fetsgan_jax.schema.thresholds import BINDING_SHARE, END_DENSITY, MIN_EVIDENCE
from fetsgan_jax.schema.time_grid import DAY, to_times


@dataclasses.dataclass(frozen=True)
class TimeLimit:
    """No row lies after, or else before, a timestamp or the value of a static column."""

    time: str  # the time column's name, for printing
    latest: bool
    limit: str | float
    text: str = ""  # a timestamp as people write it
    extract: bool = False  # whether it is only where the data stopped, which a user may go beyond

    @property
    def columns(self) -> list[str]:
        return [self.time, self.limit] if isinstance(self.limit, str) else [self.time]

    def margins(self, rows: Rows) -> np.ndarray:
        """[rows]: by how much each row keeps the limit; negative where it breaks it."""
        limit = rows[self.limit] if isinstance(self.limit, str) else self.limit
        return limit - rows.timestamps if self.latest else rows.timestamps - limit

    def __str__(self) -> str:
        return f"{shown(self.time)} {'<=' if self.latest else '>='} {self.text or self.limit}"


def find_own_limits(rows: Rows, columns: list[Column], time: str) -> list[TimeLimit]:
    """Static `columns` that no entity's time passes, such as the length of its follow-up."""
    firsts, lasts = rows.bounds[:-1], rows.bounds[1:] - 1
    found = []
    for column in columns:
        limits = rows[column.name][firsts]
        known = ~np.isnan(limits)
        for sign, ends in ((1, lasts), (-1, firsts)):
            own, times = sign * limits[known], sign * rows.timestamps[ends][known]
            if len(own) < MIN_EVIDENCE or (times > own).any():
                continue
            by_chance = np.mean(np.searchsorted(np.sort(own), times)) / len(own)
            if by_chance > BINDING_SHARE and by_chance * len(own) >= MIN_EVIDENCE / 2:
                found.append(TimeLimit(time, sign > 0, column.name))
    return found


def find_extract_end(rows: Rows, time: str, crowd: Crowd) -> list[TimeLimit]:
    """The time at which the data was cut off, where a crowd of entities was still going.

    Entities that all cover the same span merely have one length, and a user may want more.
    """
    grid, timestamps = rows.time_grid, rows.timestamps
    firsts, lasts = timestamps[rows.bounds[:-1]], np.sort(timestamps[rows.bounds[1:] - 1])
    gaps = np.diff(timestamps)[within(rows.bounds)]
    if not crowd.hides or not gaps.any() or np.ptp(firsts) == np.ptp(lasts) == 0:
        return []
    latest, end = lasts[-crowd.fewest :], float(lasts[-1])
    if latest[0] < end:
        gap = np.median(gaps[gaps > 0])
        recent = np.sum(timestamps > end - gap)
        before = (np.sum(timestamps > end - 6 * gap) - recent) / 5
        if latest[0] <= end - gap or recent < END_DENSITY * before:
            return []
        end = _end_among(latest, rows)
    return [TimeLimit(time, True, end, grid.written(end), extract=True)]


def _end_among(latest: np.ndarray, rows: Rows) -> float:
    """A time that is none of these entities' own: the end of their month, or else their mean."""
    grid, mean = rows.time_grid, float(latest.mean())
    if not grid.dated:
        return float(grid.anchor + (mean - grid.anchor) // grid.step * grid.step)
    local = grid.local(np.array([mean, latest[-1]]))
    if not (grid.local(rows.timestamps[:1000]) % DAY).any():  # whole days
        if to_times(local[1:]).is_month_end[0]:
            return float(latest[-1])
        return mean - float(local[0] % DAY)
    return float(np.floor(mean))
