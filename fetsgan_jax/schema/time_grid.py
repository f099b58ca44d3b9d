"""When rows fall: fixed steps, months, business days or opening hours, or at irregular gaps.

A *timestamp* is seconds since 1970 in dated data, and else the time column's number or the row's.
*Ticks* count time so that consecutive rows on a fixed beat lie one apart: they stand still over a
weekend that the data skips. In irregular data they run fastest in the hours that have most rows.
"""

import dataclasses
import datetime
import math
import zoneinfo

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.thresholds import (
    BRIDGED_TICKS,
    CLOSED_SHARES,
    DAYS_FOR_A_WEEK,
    OUTAGE_GAPS,
    REGULAR_SHARE,
)

HOUR, DAY, WEEK, YEAR = 3600.0, 86400.0, 7 * 86400.0, 365.2425 * 86400.0
MONTH = 31 * DAY  # a tick's fraction is the share of this since the month began
USUAL_WINDOW = 24
# One zone for each common set of days on which clocks change.
_DAYLIGHT_SAVING = ("America/New_York", "Europe/London", "Australia/Sydney", "Pacific/Auckland")
_ROWS_TO_TRY = 100_000


@dataclasses.dataclass(frozen=True)
class TimeGrid:
    """The map between timestamps and ticks."""

    dated: bool = False
    zone: str | float | None = None  # a name, or an offset in seconds
    wall: bool = False  # whether ticks follow the local clock through its changes
    anchor: float = 0.0  # the time of tick 0
    step: float = 1.0  # of a tick; in irregular data, the resolution of the times
    months: bool = False  # whether `step` counts months
    month_ends: bool = False
    week: list[float] = dataclasses.field(default_factory=list)  # the pace in equal parts of a week
    irregular: bool = False
    origin: int = 0  # timestamps count from this, where a float64 would lose their nanoseconds
    beat_zone: str = ""  # whose clock the rows keep, where they are written in UTC

    @classmethod
    def fit(
        cls,
        timestamps: np.ndarray,
        within: np.ndarray,
        dated: bool,
        zone: str | float | None,
        *,
        origin: int = 0,
        crowd: Crowd | None = None,
    ) -> TimeGrid:
        """The fixed beat that most rows keep, or else an irregular grid.

        Args:
            timestamps: [rows], never falling within an entity. Repeats make the grid irregular.
            within: [rows - 1], whether each row and the next belong to one entity.
            crowd: the entities, if nothing may rest on a few of them.
        """
        crowd = crowd or Crowd(np.array([0, len(timestamps)]))
        step = DAY if dated else 1.0
        grid = cls(dated, zone, anchor=float(timestamps.min()), step=step, origin=origin)
        moves = within & (np.diff(timestamps) > 0)
        repeats = bool((within & ~moves).any())
        if not moves.any():
            return dataclasses.replace(grid, irregular=repeats)._anchored(timestamps, crowd)
        grid = grid._with_step(timestamps, moves)
        if not repeats:
            beat, share = grid._best_beat(timestamps, moves)
            if beat_zone := grid._better_zone(beat, timestamps, moves):
                shifted = dataclasses.replace(grid, beat_zone=beat_zone)
                beat, share = shifted._with_step(timestamps, moves)._best_beat(timestamps, moves)
            if share >= REGULAR_SHARE:
                return beat._anchored(timestamps, crowd)
        return grid._made_irregular(timestamps, moves, crowd)._anchored(timestamps, crowd)

    def _steps(self, timestamps: np.ndarray) -> np.ndarray:
        """[rows - 1], without the noise of floating point."""
        if self.dated:
            return np.diff(self._clock(timestamps)).round(9 if self.origin else 6)
        return np.diff(timestamps).round(13 - math.ceil(math.log10(np.abs(timestamps).max())))

    def _with_step(self, timestamps: np.ndarray, moves: np.ndarray) -> TimeGrid:
        daily = self.dated and bool(np.median(np.diff(timestamps)[moves]) > 22 * HOUR)
        grid = dataclasses.replace(self, wall=daily)
        step = float(np.quantile(grid._steps(timestamps)[moves], 0.5, method="lower"))
        step = step or float(np.median(np.diff(timestamps)[moves]))
        return dataclasses.replace(grid, anchor=float(grid._clock(timestamps).min()), step=step)

    def _best_beat(self, timestamps: np.ndarray, moves: np.ndarray) -> tuple[TimeGrid, float]:
        """Also gives the share of the steps that keep it. The plainest beat loses a tie."""
        step, beats = self.step, [self]
        if self.dated and step >= 28 * DAY:
            ends = bool(to_times(self._clock(timestamps)).is_month_end.all())
            size = float(round(step / (YEAR / 12)))
            beats.insert(0, dataclasses.replace(self, step=size, months=True, month_ends=ends))
        elif self.dated and DAY % step == 0 and (step >= 60 or 60 % step == 0):
            anchor, counts = self._week_counts(timestamps, max(step, 60))
            paces = [self._open_parts(counts, timestamps, closed) for closed in CLOSED_SHARES]
            beats = [*(self._with_week(anchor, x) for x in paces if not x.all()), self]
        shares = [beat._share_on_the_beat(timestamps, moves) for beat in beats]
        return beats[int(np.argmax(shares))], max(shares)

    def _share_on_the_beat(self, timestamps: np.ndarray, moves: np.ndarray) -> float:
        slack = 0.25 / self.step if self.months else 1e-3  # as with each month's first workday
        slack = max(slack, 2 * np.spacing(np.abs(timestamps).max()) / self.step)
        return float(np.mean(np.abs(np.diff(self.ticks(timestamps))[moves] - 1) < slack))

    def _better_zone(self, beat: TimeGrid, timestamps: np.ndarray, moves: np.ndarray) -> str:
        """A zone in whose daylight saving more rows keep a beat, as a market's do in UTC."""
        named = isinstance(self.zone, str) and "UTC" not in self.zone
        if not self.dated or named or self.origin or not (beat.week or self.wall):
            return ""
        timestamps, moves = timestamps[:_ROWS_TO_TRY], moves[: _ROWS_TO_TRY - 1]
        if not moves.any() or not np.ptp(timestamps % DAY):
            return ""
        shares = {}
        for zone in ("", *_DAYLIGHT_SAVING):
            grid = dataclasses.replace(self, beat_zone=zone)._with_step(timestamps, moves)
            shares[zone] = grid._best_beat(timestamps, moves)[1]
            if shares[zone] == 1:
                break
        return max(shares, key=shares.__getitem__)

    def _made_irregular(self, timestamps: np.ndarray, moves: np.ndarray, crowd: Crowd) -> TimeGrid:
        steps = np.r_[np.nan, np.where(moves, self._steps(timestamps), np.nan)]
        resolution = Precision.fit(steps, crowd).unit or 10.0 ** round(math.log10(self.step) - 6)
        if self.dated and crowd.hides:  # a few entities' minutes do not count among whole days
            coarser = [x for x in (DAY, HOUR, 60.0) if resolution < x <= self.step]
            resolution = next((x for x in coarser if not crowd.holds(steps % x > 0)), resolution)
        grid = dataclasses.replace(self, step=resolution, irregular=True)
        if not self.dated or self.origin or not (resolution == DAY or resolution <= HOUR):
            return grid
        anchor, counts = grid._week_counts(timestamps, max(resolution, HOUR), crowd)
        pace = (
            grid._open_parts(counts, timestamps, CLOSED_SHARES[0]) if counts.any() else counts + 1
        )
        return grid if (pace == 1).all() else grid._with_week(anchor, pace)

    def _week_counts(
        self, timestamps: np.ndarray, part: float, crowd: Crowd | None = None
    ) -> tuple[float, np.ndarray]:
        """The first day's start, and the rows in each part of each day from it, [7, parts]."""
        local = self._wall_clock(timestamps)
        anchor = float(local.min() // DAY * DAY + local.min() % min(part, self.step))
        parts = ((local - anchor) // part).astype(int) % int(WEEK // part)
        if crowd is not None:
            day, inside = np.divmod(parts, DAY // part)
            parts = parts[crowd.shares(day) & crowd.shares(inside)]
        return anchor, np.bincount(parts, minlength=int(WEEK // part)).reshape(7, -1)

    def _open_parts(self, counts: np.ndarray, timestamps: np.ndarray, closed: float) -> np.ndarray:
        """The pace of ticks in each part of the week, [7 * parts]; 0 where it is closed."""
        days, weighted = np.ptp(timestamps) / DAY, self.irregular and self.step < DAY
        if days >= DAYS_FOR_A_WEEK and not self.irregular:
            return _pace(counts.ravel(), closed, weighted=False)
        by_day, by_part = (_pace(counts.sum(axis), closed, weighted=weighted) for axis in (1, 0))
        if days < DAYS_FOR_A_WEEK:  # too short to show more than that some weekdays were skipped
            by_day = np.where((counts.sum(1) > 0) | (np.arange(7) >= days), 1.0, 0.0)
        return np.outer(by_day, by_part if days >= 2 else np.ones_like(by_part)).ravel()

    def _with_week(self, anchor: float, pace: np.ndarray) -> TimeGrid:
        return dataclasses.replace(self, wall=True, anchor=anchor, week=pace.tolist())

    def _anchored(self, timestamps: np.ndarray, crowd: Crowd) -> TimeGrid:
        """The same grid, with an anchor that does not tell when one entity began."""
        if not crowd.hides or crowd.holds(timestamps == timestamps.min()):
            return self
        clock = self._clock(timestamps)
        typical = float(clock[crowd.bounds[:-1]].mean())
        grain = min(self.step, WEEK / len(self.week)) if self.week else self.step
        in_step = crowd.holds(_is_whole((clock - self.anchor) / grain))
        phase = self.anchor if in_step else self.anchor // DAY * DAY if self.week else 0.0
        if self.months:
            return dataclasses.replace(self, anchor=0.0)
        if not self.week:
            return dataclasses.replace(self, anchor=phase + (typical - phase) // grain * grain)
        days = int((typical - phase) // DAY)
        week = np.roll(self.week, -days * (len(self.week) // 7)).tolist()
        return dataclasses.replace(self, anchor=phase + days * DAY, week=week)

    def first_tick(self, timestamps: np.ndarray, crowd: Crowd) -> float:
        """When the rows begin. Where few entities begin that early, when a typical one does."""
        ticks = self.ticks(timestamps[crowd.bounds[:-1]])
        starts = Crowd(np.arange(len(ticks) + 1), crowd.fewest)
        if starts.holds(ticks == ticks.min()):
            return float(ticks.min())
        phase = ticks.min() % 1 if starts.holds(_is_whole(ticks - ticks.min())) else 0.0
        return float(np.floor(ticks.mean()) + phase)

    @property
    def tzinfo(self) -> datetime.tzinfo | None:
        if isinstance(self.zone, str):
            return zoneinfo.ZoneInfo(self.zone)
        return None if self.zone is None else datetime.timezone(datetime.timedelta(0, self.zone))

    def local(self, timestamps: np.ndarray) -> np.ndarray:
        """What the local clock reads, in seconds since it read 1970."""
        timestamps = timestamps + self.origin if self.origin else timestamps
        if self.zone is None:
            return timestamps
        zoned = to_times(timestamps.ravel()).tz_localize("UTC").tz_convert(self.tzinfo)
        return to_seconds(zoned.tz_localize(None)).reshape(timestamps.shape)

    @property
    def _beat_keeper(self) -> TimeGrid:
        return dataclasses.replace(self, zone=self.beat_zone) if self.beat_zone else self

    def _wall_clock(self, timestamps: np.ndarray) -> np.ndarray:
        return self._beat_keeper.local(timestamps)

    def _clock(self, timestamps: np.ndarray) -> np.ndarray:
        return self._wall_clock(timestamps) if self.wall else timestamps

    def ticks(self, timestamps: np.ndarray) -> np.ndarray:
        """The ticks at `timestamps` of any shape."""
        clock = self._clock(timestamps)
        if self.months:
            month = np.floor(clock).astype("M8[s]").astype("M8[M]")
            inside = clock % DAY if self.month_ends else clock - to_seconds(month)
            return (month.astype(float) + inside / MONTH) / self.step
        if not self.week:
            return (clock - self.anchor) / self.step
        weeks, inside = np.divmod(clock - self.anchor, WEEK)
        edges, elapsed = self._week_knots()
        return (weeks * elapsed[-1] + np.interp(inside, edges, elapsed)) / self.step

    def timestamps(self, ticks: np.ndarray) -> np.ndarray:
        """The inverse of `ticks`. The tick at which a closed time begins gives its reopening."""
        if self.months:
            whole, fraction = np.divmod(ticks * self.step + 1e-9, 1)
            first, end = (to_seconds((whole + i).astype(int).astype("M8[M]")) for i in (0, 1))
            inside = np.rint(fraction * MONTH)
            day = (
                end - DAY if self.month_ends else np.minimum(first + inside // DAY * DAY, end - DAY)
            )
            clock = day + inside % DAY
        elif self.week:
            edges, elapsed = self._week_knots()
            weeks, inside = np.divmod((ticks + 1e-6) * self.step, elapsed[-1])
            part = np.searchsorted(elapsed, inside, "right") - 1
            inside = edges[part] + (inside - elapsed[part]) / np.array(self.week)[part]
            grain = min(self.step, 1.0) if not self.irregular else self.step
            clock = self.anchor + weeks * WEEK + (inside + grain * 1e-4) // grain * grain
        else:
            clock = self.anchor + ticks * self.step
        if not self.wall:
            return clock
        if (zone := self._beat_keeper.tzinfo) is not None:
            zoned = to_times(clock.ravel()).tz_localize(
                zone, ambiguous=np.zeros(clock.size, bool), nonexistent="shift_forward"
            )
            clock = to_seconds(zoned).reshape(clock.shape)
        return clock - self.origin

    def _week_knots(self) -> tuple[np.ndarray, np.ndarray]:
        edges = np.linspace(0, WEEK, len(self.week) + 1)
        return edges, np.r_[0, np.cumsum(self.week)] * edges[1]

    def find_cuts(self, timestamps: np.ndarray, within: np.ndarray) -> np.ndarray:
        """The rows that follow a gap which no training window may span."""
        gaps = np.where(within, np.diff(self.ticks(timestamps)), 0)
        if not gaps.any():
            return np.zeros(0, int)
        if self.irregular:
            return np.flatnonzero(gaps > OUTAGE_GAPS * np.quantile(gaps[gaps != 0], 0.9)) + 1
        runs = np.diff(np.r_[0, np.flatnonzero((gaps > 1.5) | ~within) + 1, len(timestamps)])
        shredded = runs[runs >= USUAL_WINDOW].sum() < len(timestamps) / 2
        daily = self.dated and self.step == DAY
        return np.flatnonzero(gaps > (BRIDGED_TICKS if shredded or daily else 1.5)) + 1

    def written(self, timestamp: float) -> str:
        """A timestamp as people write it, on the local clock."""
        if not self.dated:
            return f"{timestamp + self.origin:.12g}"
        time = to_times(self.local(np.array([timestamp])))[0]
        return str(time.date() if time == time.normalize() and self.step >= DAY else time)

    def parse(self, text: str, *, through: bool = False) -> float:
        """The inverse of `written`. With `through`, a date stands for the end of its day."""
        try:
            time = pd.to_datetime([text], format="ISO8601") if self.dated else float(text)
            if pd.isna(time) is True or (self.dated and time.hasnans):  # type: ignore[union-attr]
                raise ValueError(text)
        except ValueError as error:
            wanted = "like 2024-01-31 17:30" if self.dated else "as a number"
            raise InputError(f"Cannot read {text!r} as a time. Write it {wanted}.") from error
        if isinstance(time, float):
            return time - self.origin
        if through and ":" not in text:
            time = time + pd.Timedelta(days=1, milliseconds=-1)
        if time.tz is None:
            time = time.tz_localize(self.tzinfo, ambiguous=[False], nonexistent="shift_forward")
        return float(to_seconds(time, self.origin)[0])

    def describe(self) -> str:
        """The rhythm in words, such as "every 15 minutes"."""
        if self.irregular:
            return "irregular gaps"
        if not self.dated:
            return f"every {self.step:g}"
        if self.week and self.step == DAY:
            return "business days" if sum(self.week) == 5 else "some days of the week"
        units = {"month": 1.0} if self.months else {"day": DAY, "hour": HOUR, "minute": 60.0}
        name = next((name for name, size in units.items() if self.step % size == 0), "second")
        count = self.step / units.get(name, 1)
        every = f"every {name}" if count == 1 else f"every {count:g} {name}s"
        return f"{every} in opening hours" if self.week else every


def _is_whole(values: np.ndarray) -> np.ndarray:
    return np.abs(values - np.rint(values)) < 1e-6


def _pace(counts: np.ndarray, closed: float, *, weighted: bool) -> np.ndarray:
    """1 throughout, unless the counts differ by more than chance or an outage would make them."""
    usual = np.median(counts[counts > 0])
    if weighted:
        uneven = counts.var() > 6 * counts.mean() and counts.max() > 1.5 * counts.min()
        return counts / counts.mean() if uneven else np.ones(len(counts))
    return np.where((counts > closed * usual) | (usual <= 1), 1.0, 0.0)


def to_seconds(times: np.ndarray | pd.Series | pd.Index, origin: int = 0) -> np.ndarray:
    """Since 1970 in UTC, or on the clock of times that have no zone. NaT becomes NaN.

    They count from `origin` seconds later, and then keep their nanoseconds.
    """
    unit, scale = ("ns", 10**9) if origin else ("us", 10**6)
    stamps = np.asarray(times, f"M8[{unit}]")
    return np.where(np.isnat(stamps), np.nan, (stamps.view(np.int64) - origin * scale) / scale)


def to_times(seconds: np.ndarray, origin: int = 0) -> pd.DatetimeIndex:
    """The inverse of `to_seconds`, with no zone."""
    unit, scale = ("ns", 1e9) if origin else ("us", 1e6)
    whole = np.floor(seconds)  # apart, as microseconds since 1970 outgrow float64
    fraction = np.rint((seconds - whole) * scale).astype(f"m8[{unit}]")
    return pd.DatetimeIndex((whole + origin).astype("M8[s]") + fraction)


def zone_of(column: pd.Series) -> str | float | None:
    """The name of a column's time zone, or its offset in seconds."""
    if (zone := column.dt.tz) is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return name or column.dropna().iloc[0].utcoffset().total_seconds()
