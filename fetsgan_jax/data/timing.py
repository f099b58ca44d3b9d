"""How time and the course of a life reach the default's filter.

Besides the table's channels, the filter may write two of its own as the last of each row: whether
the record ends there, and the gap to the next row. Both then depend on all that has happened.
"""

import dataclasses

import numpy as np
lazy from scipy.special import ndtri

from fetsgan_jax.data.clock import Clock
from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.data.warps import Warp
from fetsgan_jax.schema.privacy import CROWD
from fetsgan_jax.schema.segments import bounds_of, owners, positions, within
from fetsgan_jax.schema.time_grid import DAY, HOUR, WEEK, YEAR

LONGEST_CYCLE = 2048  # rows; a longer one is left to the calendar
LONGEST_FILLED_GAP = 512  # ticks; after a longer outage, a series starts afresh
NO_DEADLINE = 1e12  # ticks


@dataclasses.dataclass(frozen=True)
class Timing:
    clock: Clock
    lives: bool  # whether a row's place in its entity's life is an input
    end: Warp | None  # of the channel that ends a record, where lengths are not drawn ahead
    gap: Warp | None  # of the gaps in ticks, where times are irregular

    @classmethod
    def fit(cls, series: Dataset, clock: Clock) -> Timing:
        grid, lives = clock.time_grid, series.entities and len(series.lengths) >= CROWD
        has_final = any(variable.final for variable in series.variables)
        end = gap = None
        if (
            lives
            and np.ptp(series.lengths)
            and (grid.irregular or has_final or series.deadlines is not None)
        ):
            end = Warp.of_codes(np.r_[~within(series.bounds), True], 2)
        gaps = _gaps(series)
        if grid.irregular and len(known := np.flatnonzero(~np.isnan(gaps))):
            holders = None if series.owners is None else series.owners[known]
            gap = Warp.fit(gaps[known], np.diff(known) == 1, holders, boxed=True, ranked=True)
        return cls(clock, lives, end, gap)

    @property
    def warps(self) -> list[Warp]:
        """Of its own channels, in their order."""
        return [warp for warp in (self.end, self.gap) if warp]

    def encode(self, series: Dataset) -> np.ndarray:
        """Its own channels, [rows, channels]. An entity's last gap is NaN."""
        found = [self.end.encode(1.0 * np.r_[~within(series.bounds), True])] if self.end else []
        if self.gap:
            with np.errstate(divide="ignore"):
                found.append(self.gap.encode(_gaps(series)).clip(*self.gap.range))
        return np.array(found).reshape(-1, len(series.values)).T

    def gaps(self, encoded: np.ndarray) -> np.ndarray:
        """Ticks, from the gap's channel. They are whole unless the week has an uneven pace.

        Rows share a time only where real ones often do.
        """
        assert self.gap is not None
        gaps = self.gap.decode(encoded.clip(*self.gap.range)).clip(self.gap.knots[1:3] != [0, 0])
        if self.clock.time_grid.week and not set(self.clock.time_grid.week) <= {0, 1}:
            return gaps
        return np.rint(gaps)

    @property
    def usual_gap(self) -> float:
        """The mean, in ticks."""
        if self.gap is None:
            return 1.0

        scores = ndtri(np.linspace(0, 1, 202)[1:-1]).clip(*self.gap.range)
        return max(float(self.gap.decode(scores).mean()), 1e-3)

    @property
    def cycles(self) -> np.ndarray:
        """[4]: the timestamps in an hour, a day, a week and a year; infinite for one not used.

        A cycle that was found without dates takes the day's place.
        """
        periods, grid = self.clock.periods, self.clock.time_grid
        if not grid.dated:
            return np.array([np.inf, *(periods or [np.inf]), np.inf, np.inf])
        usable = (DAY, WEEK, YEAR) if grid.irregular else (HOUR, DAY, WEEK, YEAR)
        return np.array(
            [x if x in periods and x in usable else np.inf for x in (HOUR, DAY, WEEK, YEAR)]
        )

    @property
    def phase_rates(self) -> np.ndarray:
        """[4]: each phase's turns in a tick, on average."""
        grid = self.clock.time_grid
        if not grid.week:
            return grid.step / self.cycles
        return grid.step / np.mean(grid.week) / np.where([0, 0, 1, 0], WEEK, self.cycles)

    def cycle_rows(self, series: Dataset) -> list[int]:
        """The rows in the two shortest cycles that a series can remember; 0 for none."""
        grid, found = self.clock.time_grid, []
        some = series.timestamps[:: 1 + len(series.timestamps) // 1000]
        for period in () if grid.irregular else self.cycles[1:][np.isfinite(self.cycles[1:])]:
            rows = round(float(np.median(grid.ticks(some + period) - grid.ticks(some))))
            most = 53 if period == YEAR else min(LONGEST_CYCLE, np.median(series.lengths) / 3)
            found += [rows] * bool(2 <= rows <= most)
        return [*found, 0, 0][:2]

    def of_rows(
        self,
        ticks: np.ndarray,
        position: np.ndarray,
        length: np.ndarray,
        start: np.ndarray,
        deadline: np.ndarray,
    ) -> np.ndarray:
        """A timing as in `networks.flow.inputs`, [9, ...]. The arguments broadcast together.

        Args:
            ticks: of each row.
            position: the rows of its entity before it.
            length: its entity's rows in all.
            start: the tick of its entity's first row.
            deadline: the last tick that its entity may have, or infinity.
        """
        grid = self.clock.time_grid
        found = np.zeros((9, *np.broadcast_shapes(ticks.shape, position.shape)), np.float32)
        if grid.irregular:  # in ticks, so that the sampler can move them on by itself
            for i, (rate, cycle) in enumerate(zip(self.phase_rates, self.cycles, strict=True)):
                offset = 0 if grid.week and i == 2 else grid.anchor / cycle
                found[i] = (ticks * rate + offset) % 1
        elif self.clock.periods or self.clock.daily:
            local = grid.local(grid.timestamps(ticks))
            for i in np.flatnonzero(np.isfinite(self.cycles)).tolist():
                turns = local / self.cycles[i]
                found[i] = turns - np.floor(turns)
            if self.clock.daily:
                found[4] = grid.local(grid.timestamps(ticks - 1)) // DAY != local // DAY
        found[8] = NO_DEADLINE
        if self.lives:
            found[5], found[7] = position, ticks - start
            found[6] = 0 if self.end else length - 1 - position
            found[8] = np.minimum(deadline - ticks, NO_DEADLINE)
        return found

    def deadline_ticks(self, deadlines: np.ndarray) -> np.ndarray:
        """From timestamps, which may be infinite."""
        found, finite = np.full(len(deadlines), np.inf), np.isfinite(deadlines)
        found[finite] = self.clock.time_grid.ticks(deadlines[finite])
        return found

    def of_series(self, series: Dataset, lengths: np.ndarray | None = None) -> np.ndarray:
        """[rows, 9]. `lengths` are those of the whole lives, where these rows only begin them."""
        ticks, owner = self.clock.time_grid.ticks(series.timestamps), owners(series.bounds)
        deadlines = (
            np.full(len(series.lengths), np.inf) if series.deadlines is None else series.deadlines
        )
        lives = series.lengths if lengths is None else lengths, ticks[series.bounds[:-1]]
        about = (x[owner] for x in (*lives, self.deadline_ticks(deadlines)))
        return self.of_rows(ticks, positions(series.bounds), *about).T


def _gaps(series: Dataset) -> np.ndarray:
    """[rows]: the ticks to the next row. An entity's long pause is data, and an outage is not."""
    follows = within(series.bounds) if series.entities else series.follows
    gaps = np.diff(series.time_grid.ticks(series.timestamps)).round(6)
    return np.r_[np.where(follows, gaps, np.nan), np.nan]


def with_absent_rows(series: Dataset) -> Dataset:
    """On a fixed beat, absent rows become rows of NaN, so that a gap costs none around it.

    A closed day among business days is no absent row. Outages that stay cut their series.
    """
    grid = series.time_grid
    if grid.irregular:
        return dataclasses.replace(series, cuts=series.cuts[:0]) if series.entities else series
    ticks = grid.ticks(series.timestamps)
    absent = np.r_[np.rint(np.diff(ticks) - 1).clip(0) * within(series.bounds), 0].astype(int)
    is_cut = np.isin(np.arange(len(ticks)) + 1, series.cuts)
    if grid.week and grid.step == DAY:
        absent *= is_cut
    sizes = np.sort(absent[absent > 0])
    affordable = sizes[np.cumsum(sizes) <= len(ticks)].max(initial=0)
    absent[absent > min(affordable, LONGEST_FILLED_GAP)] = 0
    if not absent.any():
        return series
    places = bounds_of(1 + absent)
    values = np.full((places[-1], series.values.shape[1]), np.nan)
    values[places[:-1]] = series.values
    return dataclasses.replace(
        series,
        values=values,
        bounds=places[series.bounds],
        timestamps=grid.timestamps(ticks[owners(places)] + positions(places)),
        cuts=places[1:][is_cut & (absent == 0)],
    )
