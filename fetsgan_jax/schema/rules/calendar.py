"""Finds the columns that follow from the time or from counting rows."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.hidden_series import CYCLE_NAME
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import CALENDAR, Rows
from fetsgan_jax.schema.rules.evidence import agrees, episodes, probe, rounding_error
from fetsgan_jax.schema.rules.formulas import Cycle, Daily, Formula, Linear, Lookup, Scheduled
from fetsgan_jax.schema.rules.holidays import find_holidays
from fetsgan_jax.schema.rules.lookups import lookup, shared
from fetsgan_jax.schema.segments import within
from fetsgan_jax.schema.thresholds import (
    MAX_EXCEPTION_SHARE,
    MIN_EPISODES,
    MIN_EVIDENCE,
    MIN_RISING_SHARE,
    PROBE_ROWS,
)
from fetsgan_jax.schema.time_columns import SPREADSHEET_1970
from fetsgan_jax.schema.time_grid import DAY

_PARTS = [*list(CALENDAR)[:12], "@date", "@time of day"]
_PERIOD_STARTS = ("@date", "@start of the week", "@start of the month")
_REPEATING = ("@weekday", "@hour", "@month", "@minute", "@time of day", "@day", "@hour of week")


class Calendar:
    """The finders for one table. Each tries a formula on the first rows before it tries all."""

    def __init__(self, rows: Rows, crowd: Crowd) -> None:
        self.rows, self.head, self.crowd = rows, rows.head(PROBE_ROWS), crowd

    def _holds(self, formula: Formula, tolerance: float = 0.0) -> bool:
        both = self.head, self.rows
        return all(agrees(formula.apply(r), r[formula.column], tolerance) for r in both)

    def _spellings(self, column: Column) -> Iterator[Linear]:
        name, grid = column.name, self.rows.time_grid
        for scale in (1, 10**3, 10**6, 10**9):
            yield Linear(name, {"@time": float(scale)}, float(grid.origin * scale - column.origin))
        if grid.dated:
            yield Linear(name, {"@local time": 1.0})
            yield Linear(name, {"@local time": 1 / DAY}, SPREADSHEET_1970)
            for offset in (0.0, 1.0, -1.0, -1900.0, -2000.0):
                yield from (Linear(name, {part: 1.0}, offset) for part in _PARTS)

    def time_column(self, column: Column, *, alone: bool) -> Linear:
        """How a column that tells the time spells it: the closest way, whatever its misses.

        Of equally close ways it takes the whole time if it is `alone`, or else the part that it is
        named after.
        """
        values, candidates = self.head[column.name], list(self._spellings(column))
        if not alone:
            candidates.sort(key=lambda f: f"@{column.name.lower()}" not in f.weights)
        return min(candidates, key=lambda f: np.nanmean(np.abs(f.apply(self.head) - values)))

    def spelling(self, column: Column) -> Linear | None:
        """Another column that is the time or a part of it."""
        values = self.head[column.name]
        if np.isnan(values).all():
            return None
        tolerance = min(rounding_error(values, column.precision.unit), 1e-3 * np.nanstd(values))
        candidates = list(self._spellings(column))
        if self.rows.time_grid.dated:  # shifted, as with the end of each row's period
            starts = _PERIOD_STARTS if column.kind == "date" else ()
            for formula in [*candidates[:2], *(Linear(column.name, {x: 1.0}) for x in starts)]:
                shift = float(np.nanmedian(values - formula.apply(self.head)))
                candidates.append(dataclasses.replace(formula, offset=formula.offset + shift))
        return next((f for f in candidates if self._holds(f, tolerance)), None)

    def counter(self, column: Column) -> Formula | None:
        """A column that counts rows: those of its entity, those left, or those of the table."""
        values, inside = self.head[column.name], within(self.head.bounds)
        steps = np.diff(values)[inside]
        if len(steps) < MIN_EVIDENCE or np.isnan(values).any():
            return None
        step, tolerance = float(np.median(steps)), rounding_error(values, column.precision.unit)
        for count in ("@position", "@rows left", "@row") if step else ():
            slope = -step if count == "@rows left" else step
            formula = Linear(
                column.name, {count: slope}, float(np.median(values - slope * self.head[count]))
            )
            if self._holds(formula, tolerance):
                # Where the table's own count starts is an accident of its first entity.
                hidden = count == "@row" and self.crowd.hides and abs(formula.offset) > abs(slope)
                return dataclasses.replace(formula, offset=slope) if hidden else formula
        whole = self.rows[column.name]
        numbered = np.nanmin(whole) in (0, 1) and column.precision.unit == 1 and step == 1
        if (
            numbered and steps.min() > 0 and np.mean(steps == 1) > MIN_RISING_SHARE
        ):  # some rows were left out
            by_entity = np.mean(whole[self.rows.bounds[:-1]] == whole.min()) > 0.9
            if by_entity or (np.diff(whole) > 0).all():
                count = "@position" if by_entity and len(self.rows.bounds) > 2 else "@row"
                return Linear(column.name, {count: 1.0}, float(whole.min()))
        changes = np.flatnonzero(np.diff(values))
        if self.rows.time_grid.dated or len(changes) < 4 or column.precision.unit != 1:
            return None
        every, start = int(np.median(np.diff(changes))), float(np.nanmin(whole))
        period = int(np.nanmax(whole) - start + 1) if steps.min() < 0 else 0
        first_tick = int(np.rint(self.rows.time_grid.ticks(self.head.timestamps[:1])[0]))
        lead = int(values[0] - start) * every + every - 1 - int(changes[0]) - first_tick
        cycle = Cycle(column.name, start, every, period, lead)
        return cycle if self._holds(cycle) else None

    def repeating(self, column: Column) -> Lookup | Scheduled | None:
        """A function of the hour, say, that has held on enough days to be no accident."""
        named = bool(CYCLE_NAME.search(column.name))
        for part in (*self._cycles(named), *self._ends_of_records()):
            if lookup(self.head, column.name, part, returns=0) is None:
                continue
            found = lookup(self.rows, column.name, part, returns=1 if named else 2)
            if (found := found and shared(found, self.rows, self.crowd)) is None:
                continue
            # A mere name for the weekday tells the model nothing new. A tariff or a weekend does.
            renames = len(set(found.values)) == len(np.unique(self.rows[part]))
            grouping = bool(column.labels) or len(set(found.values)) == 2
            return Scheduled(found) if part in _REPEATING and grouping and not renames else found
        return None

    def _cycles(self, named: bool) -> list[str]:
        grid = self.rows.time_grid
        if not grid.dated:
            return []
        # Irregular rows are not drawn by the day of the month. If rent were whatever falls on the
        # first, it would come too seldom.
        return [part for part in _REPEATING if part != "@day" or named or not grid.irregular]

    def _ends_of_records(self) -> list[str]:
        bounds, dated = self.rows.bounds, self.rows.time_grid.dated
        edges = {"@rows left": bounds[1:] - 1, "@position": bounds[:-1]}
        # Where entities share their dates, whatever follows the date seems to follow these too.
        return [
            part
            for part, rows in edges.items()
            if len(rows) >= MIN_EVIDENCE
            and not (dated and len(np.unique(self.rows.timestamps[rows])) < len(rows) / 4)
        ]

    def holidays(self, column: Column) -> Scheduled | None:
        found = find_holidays(self.rows, column, self.crowd)
        return Scheduled(found) if found else None

    def daily(self, column: Column) -> Daily | None:
        """A column that changes only as a day begins, in a table with several rows a day."""
        rows = self.rows
        if not rows.time_grid.dated or episodes(probe(rows[column.name])) < MIN_EPISODES:
            return None
        for part in (self.head, rows):
            inside = within(part.bounds)
            changes = (np.abs(np.diff(part[column.name])) > 0) & inside
            same_day = (np.diff(part["@date"]) == 0) & inside
            strays = np.sum(changes & same_day)
            if same_day.mean() < 0.5 or strays > MAX_EXCEPTION_SHARE * changes.sum():
                return None
        return Daily(column.name) if changes.sum() >= MIN_EPISODES else None
