"""The rhythm of a series, and the phases of its cycles, which the networks get as covariates."""

import dataclasses
from typing import Any

import numpy as np

from fetsgan_jax.data.series import Series
from fetsgan_jax.errors import InputError

DAY = 86400.0
CALENDAR_CYCLES = (3600.0, DAY, 7 * DAY, 365.2425 * DAY)
MAX_PERIOD = 1500  # rows, for a cycle found without timestamps
MIN_CYCLE_STRENGTH = 0.2


@dataclasses.dataclass(frozen=True)
class Clock:
    """Moments are seconds since 1970 where `dated`, and row numbers otherwise."""

    dated: bool = False
    step: float = 1.0
    business_days: bool = False
    periods: list[float] = dataclasses.field(default_factory=list)
    origins: list[float] = dataclasses.field(default_factory=lambda: [0.0, 0.0])  # quantiles
    life: bool = False  # whether windows are whole entities, and position in one is a phase

    @classmethod
    def fit(cls, series: Series, window: int) -> "Clock":
        clock = cls(life=series.entities and bool(series.lengths.max() <= window))
        if series.times is not None and series.follows.any():
            seconds = to_seconds(series.times)
            steps = np.diff(seconds)[series.follows]
            step, span = float(np.median(steps)), np.ptp(seconds)
            weekdays = bool(step == DAY and np.is_busday(series.times.astype("M8[D]")).all())
            # Gaps have split a long series already, but an entity keeps its own.
            on_the_beat = np.mean(np.isclose(steps, step, rtol=1e-3))
            if on_the_beat > (0.98 if series.entities and not weekdays else 0.7):
                periods = [p for p in CALENDAR_CYCLES if 2 * step <= p <= span / 3]
                clock = cls(True, step, weekdays, periods, life=clock.life)
        if not clock.dated and not series.entities:
            clock = dataclasses.replace(clock, periods=_row_cycle(series.values))
        moments = clock.moments_of(series)[series.bounds[:-1] if clock.life else slice(None)]
        origins = np.quantile(moments, np.linspace(0, 1, 129), method="nearest")
        return dataclasses.replace(clock, origins=origins.tolist())

    @property
    def size(self) -> int:
        return len(self.periods) + self.life

    def moments_of(self, series: Series) -> np.ndarray:
        if self.dated and series.times is not None:
            return to_seconds(series.times)
        return np.arange(len(series.values), dtype=np.float64)

    def origins_for(self, count: int, rng: np.random.Generator, start: Any = None) -> np.ndarray:
        """When windows begin: at `start`, or spread as the real ones are, on their grid."""
        if start is not None:
            return np.broadcast_to(self._moment(start), count)
        at = rng.uniform(0, len(self.origins) - 1, count)
        base = np.array(self.origins)[at.astype(int)]
        # Entities may all start at one hour of the day; whole cycles later they still do.
        grid = DAY if self.life and self.dated and self.step < DAY else self.step
        ahead = np.interp(at, np.arange(len(self.origins)), self.origins) - base
        return base + np.rint(ahead / grid) * grid

    def origin_after(self, rows: int, start: Any) -> float:
        """Where a continuation begins. Without timestamps, the rows begin as the training did."""
        if start is not None:
            return float(self._moment(start))
        if self.dated and self.periods:
            raise InputError(
                "This model follows the calendar. Give the next row's time as `start`."
            )
        return float(rows)

    def _moment(self, time: Any) -> np.ndarray:
        if not self.dated:
            raise InputError("The model was fitted without regular timestamps. Leave out `start`.")
        try:
            return to_seconds(np.asarray(time, "datetime64[us]"))
        except ValueError as error:
            raise InputError(f"{error}. Write `start` like 2024-01-31 17:30.") from error

    def advance(self, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
        if not self.business_days:
            return origins + self.step * steps
        days = (origins // DAY).astype("datetime64[D]")
        return np.busday_offset(days, steps, roll="forward").astype(float) * DAY + origins % DAY

    def phases(self, moments: np.ndarray, age: np.ndarray) -> np.ndarray:
        """[..., size] in turns. `age` is the share of its entity's life that a row has lived."""
        phases = np.empty((*moments.shape, self.size), np.float32)
        for i, period in enumerate(self.periods):
            phases[..., i] = moments / period % 1
        if self.life:
            phases[..., -1] = age / 2  # half a turn, so that the end is not the start
        return phases


def to_seconds(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[us]").astype(np.float64) / 1e6


def _row_cycle(values: np.ndarray) -> list[float]:
    """The shortest whole number of rows that explains about as much of a column as any does."""
    values = values[:20_000, :32]
    longest = min(len(values) // 10, MAX_PERIOD)
    if longest < 2:
        return []
    trend = np.apply_along_axis(np.convolve, 0, values - values.mean(0), np.ones(longest), "same")
    wave = values - values.mean(0) - trend / longest
    wave = (wave - wave.mean(0)) / np.maximum(wave.std(0), 1e-300)

    def strength(period: int) -> float:
        """How well one half's mean cycle predicts the other's: near 0 for a wandering series."""
        cycles = wave[: len(wave) // period * period].reshape(-1, period, wave.shape[1])
        first, second = (half.mean(0) for half in np.array_split(cycles, 2))
        agreement = (first * second).mean(0)
        power = (first**2 + second**2).mean(0) / 2
        return float(np.where(agreement > 0.9 * power, agreement, 0).max())

    strengths = np.array([strength(period) for period in range(2, longest + 1)])
    if strengths.max() < MIN_CYCLE_STRENGTH:
        return []
    return [2.0 + int(np.argmax(strengths >= max(0.5 * strengths.max(), MIN_CYCLE_STRENGTH)))]
