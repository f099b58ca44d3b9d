"""What the networks know of a row ahead of its values: its cycles, its gaps and its age."""

import dataclasses
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri
lazy from scipy.signal import lfilter

from fetsgan_jax.data import quantiles
from fetsgan_jax.data.crowd import extremes
from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.schema.privacy import CROWD
from fetsgan_jax.schema.segments import owners, positions, within
from fetsgan_jax.schema.time_grid import DAY, HOUR, WEEK, YEAR, TimeGrid

CALENDAR_CYCLES = {HOUR: 3, DAY: 2, WEEK: 3, YEAR: 0.95}  # and how many the data must span
MAX_PERIOD = 1500  # rows, for a cycle found without timestamps
MIN_CYCLE_STRENGTH = 0.2


@dataclasses.dataclass(frozen=True)
class Clock:
    """Times are in the time grid's ticks."""

    time_grid: TimeGrid
    periods: list[float]  # in timestamps
    origins: list[float]  # quantiles of one long series' times
    daily: bool = False  # whether the networks are told when a day begins
    longest: int = 0  # of the entities, where position in a life is a phase
    unequal: bool = False  # whether their lengths differ
    # Irregular gaps: their quantiles, and how their normal scores move about an entity's pace.
    gaps: list[float] = dataclasses.field(default_factory=list)
    gap_memory: float = 0.0
    gap_spread: float = 0.0

    @classmethod
    def fit(cls, series: Dataset) -> tuple[Clock, np.ndarray]:
        """Also gives each entity's pace."""
        time_grid, inside, lengths = series.time_grid, within(series.bounds), series.lengths
        ticks, paces = time_grid.ticks(series.timestamps), np.zeros(len(lengths))
        origins = np.quantile(ticks, np.linspace(0, 1, 129), method="nearest").tolist()
        clock = cls(time_grid, _periods(series), [] if series.entities else origins, series.daily)
        if series.entities and len(lengths) >= CROWD:
            longest = round(extremes(lengths, np.arange(len(lengths)))[1])
            clock = dataclasses.replace(clock, longest=longest, unequal=bool(np.ptp(lengths)))
        if not time_grid.irregular or not inside.any():
            return clock, paces
        gaps, owner = np.diff(ticks)[inside], owners(series.bounds)[1:][inside]
        scores = quantiles.normal_scores(gaps)
        paces = np.bincount(owner, scores, len(lengths)) / np.maximum(lengths - 1, 1)
        left = scores - paces[owner]
        memory = (left[1:] * left[:-1])[np.diff(owner) == 0].sum() / max(left @ left, 1e-9)
        return dataclasses.replace(
            clock,
            gaps=quantiles.fit(gaps, owner),
            gap_memory=float(memory),
            gap_spread=float(left.std()),
        ), paces

    def paces_of(self, series: Dataset) -> np.ndarray:
        """Of other entities than those fitted."""
        if not self.gaps:
            return np.zeros(len(series.lengths))
        ranks = quantiles.rank_of(self.gaps, np.diff(self.time_grid.ticks(series.timestamps)))
        scores = ndtri(ranks.clip(0.01, 0.99)) * within(series.bounds)
        return np.bincount(owners(series.bounds)[1:], scores, len(series.lengths)) / series.lengths

    def latest(self, ticks: np.ndarray, rows: int, gap: float) -> float:
        """About when series of so many rows from `ticks` end, if each row takes `gap` ticks."""
        probed = min(rows, 1000)
        first, later = self.time_grid.timestamps(ticks.max() + np.array([0, probed * gap]))
        return float(first + (later - first) * rows / probed)

    def origin_at(self, shares: np.ndarray) -> np.ndarray:
        """Times on the real rows' grid, each with this share of the rows before it."""
        at = shares * (len(self.origins) - 1)
        base = np.array(self.origins)[at.astype(int)]
        return base + np.rint(np.interp(at, np.arange(len(self.origins)), self.origins) - base)

    def levels_at(
        self, courses: list[list[float]], ticks: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """[count, channels]: near where each channel's course was at `ticks`; NaN for none.

        Left to chance, a price could begin at its final level and then rise as far again.
        """
        found = np.full((len(ticks), len(courses)), np.nan)
        shares = np.interp(ticks, self.origins or [0], np.linspace(0, 1, len(self.origins) or 1))
        for channel, course in enumerate(courses):
            if course:
                level = np.interp(shares, np.linspace(0, 1, len(course)), course)
                found[:, channel] = rng.normal(level, np.abs(np.diff(course)).mean() / 3)
        return found

    def tick_of(self, time: Any) -> np.ndarray:
        """The ticks of a time as a user gives it, or of one for each series."""
        times = [self.time_grid.parse(str(x)) for x in np.atleast_1d(time)]
        return self.time_grid.ticks(np.array(times))

    def draw_gaps(self, paces: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
        """[count, steps]."""
        if not self.gaps:
            return np.ones((len(paces), steps))

        shocks = self.gap_spread * rng.normal(size=(len(paces), steps))
        shocks[:, 1:] *= np.sqrt(1 - self.gap_memory**2)
        scores = paces[:, None] + lfilter([1], [1, -self.gap_memory], shocks)
        return np.rint(quantiles.value_at(self.gaps, ndtr(scores))).clip(1)

    def timestamps(self, ticks: np.ndarray) -> np.ndarray:
        """Along the last axis they rise, even where busy hours crowd several into one unit."""
        timestamps = self.time_grid.timestamps(ticks)
        if not self.time_grid.irregular:
            return timestamps
        least = self.time_grid.step * np.arange(ticks.shape[-1])
        return np.maximum.accumulate(timestamps - least, -1) + least

    def phases(
        self, timestamps: np.ndarray, gaps: np.ndarray, position: np.ndarray, length: np.ndarray
    ) -> np.ndarray:
        """[..., steps, phases] in turns. Half a turn serves where the end is not the start.

        `gaps` [..., steps + 1] has the ticks before each row, then those after the last.
        """
        local = self.time_grid.local(timestamps) if self.periods or self.daily else timestamps
        phases = [local / period % 1 for period in self.periods]
        if self.daily:
            before = self.time_grid.timestamps(
                self.time_grid.ticks(timestamps) - np.nan_to_num(gaps[..., :-1])
            )
            phases.append((self.time_grid.local(before) // DAY != local // DAY) / 2)
        if self.gaps:
            ranks = np.nan_to_num(quantiles.rank_of(self.gaps, gaps), nan=0.5)
            ranks[..., 1:][np.broadcast_to(position >= length - 1, timestamps.shape)] = 0.5
            phases += [ranks[..., :-1] / 2, ranks[..., 1:] / 2]
        if self.longest:
            phases.append(np.minimum(position / length, 1) / 2)
        if self.unequal:  # a start or an ending may take as many rows in a short life as in a long
            rows = position, np.maximum(length - 1 - position, 0)
            phases += [np.minimum(np.log1p(x) / np.log1p(self.longest), 1) / 2 for x in rows]
        found = np.empty((*timestamps.shape, len(phases)), np.float32)
        for i, phase in enumerate(phases):
            found[..., i] = phase
        return found

    def phases_of(self, series: Dataset) -> np.ndarray:
        gaps = np.where(
            within(series.bounds), np.diff(self.time_grid.ticks(series.timestamps)), np.nan
        )
        lengths = np.repeat(series.lengths, series.lengths)
        return self.phases(
            series.timestamps, np.r_[np.nan, gaps, np.nan], positions(series.bounds), lengths
        )


def _periods(series: Dataset) -> list[float]:
    time_grid = series.time_grid
    if not time_grid.dated:
        if series.cycle or series.entities or time_grid.irregular:
            return [series.cycle * time_grid.step] * bool(series.cycle)
        return [rows * time_grid.step for rows in _row_cycle(series.values)]
    steps = np.diff(series.timestamps)[series.follows]
    usual = float(np.median(steps)) if len(steps) else DAY
    finest = min(usual, max(time_grid.step, HOUR)) if time_grid.irregular else usual
    span = np.ptp(series.timestamps)
    return [p for p, cycles in CALENDAR_CYCLES.items() if 2 * finest <= p <= span / cycles]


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
