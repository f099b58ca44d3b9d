"""Finds the columns that follow from the time or from counting rows."""

from collections.abc import Iterator

import numpy as np

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.ordering import CYCLE_NAME
from fetsgan_jax.schema.rows import CALENDAR, Rows
from fetsgan_jax.schema.rules.evidence import PROBE_ROWS, agrees, episodes, probe, rounding_error
from fetsgan_jax.schema.rules.formulas import Cycle, Daily, Formula, Holidays, Linear
from fetsgan_jax.schema.rules.lookups import MAX_LEVELS, lookup
from fetsgan_jax.schema.segments import within
from fetsgan_jax.schema.time_columns import SPREADSHEET_1970
from fetsgan_jax.schema.time_grid import DAY

_PARTS = [*list(CALENDAR)[:12], "@date", "@time of day"]
_REPEATING = ("@weekday", "@hour", "@month", "@minute", "@time of day", "@day", "@hour of week")
_YEARLY = ("@month and day", "@nth weekday", "@nth last weekday")


def _spellings(name: str, dated: bool) -> Iterator[Linear]:
    for scale in (1.0, 1e3, 1e6, 1e9):
        yield Linear(name, {"@time": scale})
    if dated:
        yield Linear(name, {"@local time": 1.0})
        yield Linear(name, {"@local time": 1 / DAY}, SPREADSHEET_1970)
        for offset in (0.0, 1.0, -1.0, -1900.0, -2000.0):
            yield from (Linear(name, {part: 1.0}, offset) for part in _PARTS)


class Calendar:
    """Tries each formula on the first rows before it tries it on all."""

    def __init__(self, rows: Rows) -> None:
        self.rows, head = rows, rows.head(PROBE_ROWS)
        names = [*CALENDAR, "@date", "@time of day", "@local time"] * rows.time_grid.dated
        self.head = Rows(
            head.values | {n: head[n] for n in names},
            head.bounds,
            head.timestamps,
            head.time_grid,
            left=head.left,
        )

    def _holds(self, formula: Formula, tolerance: float = 0.0) -> bool:
        both = self.head, self.rows
        return all(agrees(formula.apply(r), r[formula.column], tolerance) for r in both)

    def spelling(self, column: Column, *, is_time: bool) -> Formula | None:
        """The time itself or a part of it. A time column takes the closest, whatever its misses."""
        values = self.head[column.name]
        tolerance = 0.0 if column.kind == "integer" else 1e-5
        candidates = list(_spellings(column.name, self.rows.time_grid.dated))
        if is_time:
            named = sorted(candidates, key=lambda f: f"@{column.name.lower()}" not in f.weights)
            return min(named, key=lambda f: np.sum(np.abs(f.apply(self.head) - values) > tolerance))
        if self.rows.time_grid.dated:  # as with the end of each row's period
            shifts = ((f, values[0] - f.apply(self.head)[0]) for f in candidates[:2])
            candidates += [Linear(f.column, f.weights, float(shift)) for f, shift in shifts]
        return next((f for f in candidates if self._holds(f, tolerance)), None)

    def counter(self, column: Column) -> Formula | None:
        values, inside = self.head[column.name], within(self.head.bounds)
        steps = np.diff(values)[inside]
        if len(steps) < 8 or np.isnan(values).any():
            return None
        step, tolerance = float(np.median(steps)), rounding_error(values, column.precision.unit)
        for count in ("@position", "@rows left", "@row") if step else ():
            slope = -step if count == "@rows left" else step
            formula = Linear(
                column.name, {count: slope}, float(np.median(values - slope * self.head[count]))
            )
            if self._holds(formula, tolerance):
                return formula
        whole = self.rows[column.name]
        numbered = np.nanmin(whole) in (0, 1) and column.precision.unit == 1 and step == 1
        if numbered and steps.min() > 0 and np.mean(steps == 1) > 0.7:  # some rows were left out
            by_entity = np.mean(whole[self.rows.bounds[:-1]] == whole.min()) > 0.9
            if by_entity or (np.diff(whole) > 0).all():
                count = "@position" if by_entity and len(self.rows.bounds) > 2 else "@row"
                return Linear(column.name, {count: 1.0}, float(whole.min()))
        changes = np.flatnonzero(np.diff(values))
        if self.rows.time_grid.dated or len(changes) < 4 or column.precision.unit != 1:
            return None
        every, start = int(np.median(np.diff(changes))), float(np.nanmin(whole))
        period = int(np.nanmax(whole) - start + 1) * bool(steps.min() < 0)
        lead = int(values[0] - start) * every + every - 1 - int(changes[0])
        cycle = Cycle(column.name, start, every, period, lead)
        return cycle if self._holds(cycle) else None

    def repeating(self, column: Column) -> Formula | None:
        """A function of the hour, say, that has held on enough days to be no accident."""
        bounds, dated = self.rows.bounds, self.rows.time_grid.dated
        edges = {"@rows left": bounds[1:] - 1, "@position": bounds[:-1]}
        # Where entities share their dates, whatever follows the date seems to follow these too.
        lives = [
            part
            for part, rows in edges.items()
            if len(rows) >= 10
            and not (dated and len(set(self.rows.timestamps[rows])) < len(rows) / 4)
        ]
        for part in (*_REPEATING * self.rows.time_grid.dated, *lives):
            if lookup(self.head, column.name, part, returns=0) is None:
                continue
            found = lookup(self.rows, column.name, part, 1 if CYCLE_NAME.search(column.name) else 2)
            if found is not None:
                return found
        return None

    def holidays(self, column: Column) -> Formula | None:
        rows, codes = self.rows, self.rows[column.name]
        if not rows.time_grid.dated or not 2 < len(column.labels) < MAX_LEVELS:
            return None
        usual = float(np.nanmedian(codes))
        marked = np.flatnonzero((codes != usual) & ~np.isnan(codes))
        if not 0 < len(marked) < 0.1 * len(codes):
            return None
        year, day, days = rows["@year"][marked], rows["@day of year"][marked], []
        keys = {name: rows[name][marked] for name in _YEARLY}
        for code in np.unique(codes[marked]):
            own = codes[marked] == code
            if np.abs((day[own] - day[own][0] + 182) % 365 - 182).max() > 35:
                return None
            counts = {name: np.unique(key[own], return_counts=True) for name, key in keys.items()}
            name = max(counts, key=lambda name: counts[name][1].max())
            days.append([float(code), name, float(counts[name][0][counts[name][1].argmax()])])
        if len(set(zip(codes[marked], year, strict=True))) < 1.5 * len(days):
            return None  # seen once each, they may be events and not holidays
        times = np.unique(rows["@time of day"][marked])
        return Holidays(column.name, usual, days, times.tolist() if len(times) == 1 else [])

    def daily(self, column: Column) -> Daily | None:
        rows = self.rows
        if not rows.time_grid.dated or episodes(probe(rows[column.name])) < 5:
            return None
        for part in (self.head, rows):
            changes = (np.abs(np.diff(part[column.name])) > 0) & within(part.bounds)
            same_day = np.diff(part["@date"]) == 0
            if same_day.mean() < 0.5 or np.sum(changes & same_day) > 0.02 * changes.sum():
                return None
        return Daily(column.name) if changes.sum() >= 5 else None
