"""When rows fall: fixed steps, months, business days or opening hours, or at irregular gaps.

A timestamp is seconds since 1970 in dated data, and else a number or the row's. Ticks count time so
that consecutive rows lie one apart: they stand still over a weekend that the data skips. In
irregular data they run fastest in the hours that have most rows.
"""

import dataclasses
import datetime
import zoneinfo

import numpy as np
import pandas as pd

from fetsgan_jax.schema.precision import Precision

HOUR, DAY, WEEK, YEAR = 3600.0, 86400.0, 7 * 86400.0, 365.2425 * 86400.0
MONTH = 31 * DAY  # a tick's fraction is the share of this since the month began
REGULAR_SHARE = 0.9  # of the steps are one tick in a regular series
BRIDGED_TICKS = 5  # a gap up to this long, such as a holiday, need not break a window
USUAL_WINDOW = 24


@dataclasses.dataclass(frozen=True)
class TimeGrid:
    dated: bool = False
    zone: str | float | None = None  # a name, or an offset in seconds
    wall: bool = False  # whether ticks follow the local clock through its changes
    anchor: float = 0.0
    step: float = 1.0  # of a tick; in irregular data, the resolution of the times
    months: bool = False  # whether `step` counts months
    month_ends: bool = False
    week: list[float] = dataclasses.field(default_factory=list)  # the pace in equal parts of a week
    irregular: bool = False

    @classmethod
    def fit(
        cls, timestamps: np.ndarray, within: np.ndarray, dated: bool, zone: str | float | None
    ) -> "TimeGrid":
        """`within[i]` says that rows i and i + 1 belong to one entity."""
        fixed = cls(dated, zone, anchor=float(timestamps.min()), step=DAY if dated else 1.0)
        if not within.any():
            return fixed
        fixed = dataclasses.replace(
            fixed, wall=bool(np.median(np.diff(timestamps)[within]) > 22 * HOUR)
        )
        clock = fixed.local(timestamps) if fixed.wall else timestamps
        steps = np.diff(clock)[within].round(6 if dated else 12)
        step = float(np.quantile(steps, 0.5, method="lower"))
        fixed = dataclasses.replace(fixed, anchor=float(clock.min()), step=step)
        regular = [fixed]
        if dated and step >= 28 * DAY:
            ends = bool(to_times(clock).is_month_end.all())
            size = float(round(step / (YEAR / 12)))
            regular.insert(0, dataclasses.replace(fixed, step=size, months=True, month_ends=ends))
        elif dated and step > 0 and DAY % step == 0 and (step >= 60 or 60 % step == 0):
            regular.append(fixed._with_week(timestamps, max(step, 60), weighted=False))
        shares = [time_grid._share_on_the_beat(timestamps, within) for time_grid in regular]
        if max(shares) >= REGULAR_SHARE:
            return regular[int(np.argmax(shares))]
        resolution = Precision.fit(steps).unit or step * 1e-6
        loose = dataclasses.replace(fixed, step=resolution, irregular=True)
        if dated and (resolution == DAY or resolution <= HOUR):
            return loose._with_week(timestamps, max(resolution, HOUR), weighted=resolution < DAY)
        return loose

    def _share_on_the_beat(self, timestamps: np.ndarray, within: np.ndarray) -> float:
        slack = 0.25 / self.step if self.months else 1e-3  # as with each month's first workday
        return float(np.mean(np.abs(np.diff(self.ticks(timestamps))[within] - 1) < slack))

    def _with_week(self, timestamps: np.ndarray, part: float, *, weighted: bool) -> "TimeGrid":
        """With the parts of the week that have next to no rows closed, if there are any."""
        local = self.local(timestamps)
        anchor = float(local.min() // DAY * DAY + local.min() % min(part, self.step))
        parts = ((local - anchor) // part).astype(int)
        days = (local.max() - anchor) / DAY
        counts = np.bincount(parts % int(WEEK // part), minlength=int(WEEK // part)).reshape(7, -1)
        by_day, by_part = (_pace(counts.sum(axis), weighted) for axis in (1, 0))
        if days < 28:  # too short to show more than that some weekdays were skipped
            by_day = 1.0 * ((counts.sum(1) > 0) | (np.arange(7) >= days))
        pace = np.outer(by_day, by_part if days >= 2 else np.ones_like(by_part))
        if days >= 28 and not weighted and not self.irregular:
            pace = _pace(counts.ravel(), weighted)
        if (pace == 1).all():
            return self
        return dataclasses.replace(self, wall=True, anchor=anchor, week=pace.ravel().tolist())

    @property
    def tzinfo(self) -> datetime.tzinfo | None:
        if isinstance(self.zone, str):
            return zoneinfo.ZoneInfo(self.zone)
        return None if self.zone is None else datetime.timezone(datetime.timedelta(0, self.zone))

    def local(self, timestamps: np.ndarray) -> np.ndarray:
        """What the local clock reads, in seconds since it read 1970."""
        if self.zone is None:
            return timestamps
        zoned = to_times(timestamps.ravel()).tz_localize("UTC").tz_convert(self.tzinfo)
        return to_seconds(zoned.tz_localize(None)).reshape(timestamps.shape)

    def ticks(self, timestamps: np.ndarray) -> np.ndarray:
        clock = self.local(timestamps) if self.wall else timestamps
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
        if self.zone is None or not self.wall:
            return clock
        zoned = to_times(clock.ravel()).tz_localize(
            self.tzinfo, ambiguous=np.zeros(clock.size, bool), nonexistent="shift_forward"
        )
        return to_seconds(zoned).reshape(clock.shape)

    def _week_knots(self) -> tuple[np.ndarray, np.ndarray]:
        edges = np.linspace(0, WEEK, len(self.week) + 1)
        return edges, np.r_[0, np.cumsum(self.week)] * edges[1]

    def find_cuts(self, timestamps: np.ndarray, within: np.ndarray) -> np.ndarray:
        """The rows that follow a gap which no training window may span."""
        gaps = np.where(within, np.diff(self.ticks(timestamps)), 0)
        if not within.any():
            return np.zeros(0, int)
        if self.irregular:
            return np.flatnonzero(gaps > 10 * np.quantile(gaps[within], 0.9)) + 1
        runs = np.diff(np.r_[0, np.flatnonzero((gaps > 1.5) | ~within) + 1, len(timestamps)])
        shredded = runs[runs >= USUAL_WINDOW].sum() < len(timestamps) / 2
        daily = self.dated and self.step == DAY
        return np.flatnonzero(gaps > (BRIDGED_TICKS if shredded or daily else 1.5)) + 1

    def describe(self) -> str:
        if self.irregular:
            return "irregular gaps"
        if self.months or not self.dated:
            return f"every {self.step:g}{' months' * self.months}".replace(" 1 months", " month")
        if self.week and self.step == DAY:
            return "business days" if sum(self.week) == 5 else "some days of the week"
        units = {"days": DAY, "hours": HOUR, "minutes": 60.0}
        name = next((name for name, size in units.items() if self.step % size == 0), "seconds")
        every = f"every {self.step / units.get(name, 1):g} {name}"
        return every.replace(f" 1 {name}", f" {name[:-1]}") + " in opening hours" * bool(self.week)


def _pace(counts: np.ndarray, weighted: bool) -> np.ndarray:
    """1 throughout, unless the counts differ by more than chance or an outage would make them."""
    usual = np.median(counts[counts > 0])
    if weighted:
        uneven = counts.var() > 6 * counts.mean() and counts.max() > 1.5 * counts.min()
        return counts / counts.mean() if uneven else np.ones(len(counts))
    return 1.0 * (counts > 0.1 * usual) if usual > 1 else np.ones(len(counts))


def to_seconds(times: np.ndarray | pd.Series | pd.Index) -> np.ndarray:
    """Since 1970 in UTC, or on the clock of times that have no zone. NaT becomes NaN."""
    micros = np.asarray(times, "M8[us]")
    return np.where(np.isnat(micros), np.nan, micros.astype(np.float64) / 1e6)


def to_times(seconds: np.ndarray) -> pd.DatetimeIndex:
    whole = np.floor(seconds)  # apart, as microseconds since 1970 outgrow float64
    fraction = np.rint((seconds - whole) * 1e6).astype("m8[us]")
    return pd.DatetimeIndex(whole.astype("M8[s]") + fraction)


def zone_of(column: pd.Series) -> str | float | None:
    if (zone := column.dt.tz) is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return name or column.dropna().iloc[0].utcoffset().total_seconds()
