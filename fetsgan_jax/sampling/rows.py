"""Writes series row by row, some side by side, with the filter's state carried on the device."""

import functools
from collections.abc import Callable, Iterator

import jax
import numpy as np
from scipy.special import ndtr, ndtri

from fetsgan_jax.data.column_codec import reach
from fetsgan_jax.data.decoding import Piece
from fetsgan_jax.errors import InputError
from fetsgan_jax.networks.flow.filter import Schedule
from fetsgan_jax.networks.flow.state import for_short_series
from fetsgan_jax.sampling import lanes, pieces
from fetsgan_jax.sampling.cues import Continued, Cues
from fetsgan_jax.sampling.plans import Job, Plan
lazy from fetsgan_jax.sampling.row_synthesizer import RowSynthesizer

COMMON_TICKS = 1024  # whose common noise is drawn together


def write(s: RowSynthesizer, job: Job, cues: Cues | None = None) -> Iterator[Piece]:
    """The series of `job.plan`, in its order."""
    plan, width, again = job.plan, s.layout.sizes.channels + pieces.ROW_OVERHEAD, 0
    _check_drift(s, plan.longest)
    if cues is None and job.after is not None:
        cues = continued = Continued(s, job)
        again = continued.again
    cues = cues or Cues(s)
    room, count = max(pieces.WRITTEN // width, 1), len(plan.numbers)
    together = int(np.clip(room // plan.longest, 1, min(count, cues.alike or count)))
    shape = lanes.shape_for(together, int(np.sum(plan.stop - plan.done)))
    if cues.lags:  # a guide is too large for many lanes or steps
        shape = lanes.Shape(lanes.FEW.lanes, lanes.MANY.steps)
    facts = cues.facts._replace(gap_ticks=s.facts.gap_ticks * (not cues.timestamps))
    longest = plan.longest + again  # once, as it reads the whole plan
    run = lanes.program(shape.lanes).bound(s.params["network"], facts)
    for kind in np.array_split(np.arange(count), count // cues.alike if cues.alike else 1):
        for first in range(0, len(kind), size := min(together, shape.lanes)):
            some = plan.take(kind[first : first + size])
            group = _Group(s, job, some, cues, shape, again, longest)
            yield from group.pieces(run, room)


def _check_drift(s: RowSynthesizer, rows: int) -> None:
    """Refuses at once a length that would overflow after minutes of writing."""
    for channel, warp in enumerate(s.codec.warps):
        if s.facts.channels.centred[channel]:
            low, high = reach(warp)
            if not low < rows * s.facts.mean[channel, 0] * s.facts.channels.step[channel] < high:
                raise InputError(pieces.OVERFLOW)


@functools.lru_cache(maxsize=64)
def _common_noise(seed: int, block: int, channels: int) -> np.ndarray:
    rng = np.random.default_rng([seed, 1, block % 2**63])
    return rng.standard_normal((COMMON_TICKS, 2, channels), np.float32)


class _Group:
    """Series that are written side by side. Spare lanes repeat the last one."""

    def __init__(
        self,
        s: RowSynthesizer,
        job: Job,
        plan: Plan,
        cues: Cues,
        shape: lanes.Shape,
        again: int,
        longest: int,
    ) -> None:
        """So many rows before each series' `done` are written `again`, and left out.

        No series of the whole job has more rows to write than `longest`.
        """
        self.s, self.job, self.cues, self.shape, self.again = s, job, cues, shape, again
        self.timing, self.grid, self.count = s.layout.timing, s.clock.time_grid, len(plan.numbers)
        self.lanes = np.arange(shape.lanes).clip(max=self.count - 1)
        self.plan = plan._replace(
            done=plan.done - again, stop=plan.stop.copy(), ticks=plan.ticks - again
        )
        self.ticks, self.deadlines = self.plan.ticks, self.timing.deadline_ticks(plan.deadlines)
        self.latest = np.full(self.count, -np.inf)  # the least timestamp that the next row may have
        rngs = np.random.default_rng([job.seed, 0, plan.numbers[0]]).spawn(3)
        self.uniform, self.normal = rngs[:2]
        state, self.levels = cues.start(self.plan, rngs[2])
        if shape.lanes > lanes.FEW.lanes and not state.memory.age.any():  # worth another program
            state = for_short_series(s.facts, state, longest)
        self.state = jax.tree.map(lambda x: x.take(self.lanes, -1), state)

    def pieces(self, run: Callable, room: int) -> Iterator[Piece]:
        """All rows of the group, or at most about `room` at a time of a single series."""
        s, plan, sizes = self.s, self.plan, self.s.layout.sizes
        static = s.static_features(plan.static)[self.lanes].T
        recent = (
            np.zeros((self.cues.lags - 1, sizes.channels, len(self.lanes)), np.float32)
            if self.cues.lags
            else None
        )
        carry, written, handed, parts = (self.state, recent), 0, 0, []
        # Where the next call needs nothing from the last, the device works while the host prepares.
        in_turn = bool(self.timing.warps) and not self.cues.timestamps
        while written < plan.longest:
            steps = min(self.shape.steps, plan.longest - written)
            timestamps, schedule = self._schedule(written, steps)
            carry, values = run(carry, static, schedule, written, steps)
            parts.append((values, steps, timestamps))
            if in_turn:
                parts[-1] = (
                    values,
                    steps,
                    self._passed(np.asarray(values)[:steps], written, timestamps),
                )
            written += steps
            if written >= plan.longest or (self.count == 1 and written - handed >= room // 16):
                yield from self._handed(parts, handed)
                handed, parts = written, []

    def _schedule(self, first: int, steps: int) -> tuple[np.ndarray, Schedule]:
        """The next rows' timestamps [count, steps], unless yet to be drawn, and their schedule."""
        plan, ahead = self.plan, np.arange(steps)
        if self.cues.timestamps:
            timestamps = self.cues.timestamps(plan, first, steps)
            ticks = self.grid.ticks(timestamps)
        else:
            ticks = self.ticks[:, None] + (0 * ahead if self.timing.gap else first + ahead)
            timestamps = self.grid.timestamps(ticks)
        about = (x[:, None] for x in (plan.lengths, plan.starts, self.deadlines))
        timing = self.timing.of_rows(ticks, plan.done[:, None] + first + ahead, *about)
        shape = steps, self.s.layout.sizes.channels, self.count
        fixed = np.full(shape, np.nan, np.float32)
        if self.cues.timestamps or not self.timing.gap:
            channel_of = {link.column: i for i, link in enumerate(self.s.codec.links)}
            for variable, values in self.job.settled(timestamps).items():
                if self.s.codec.variables[variable].levels:
                    fixed[:, channel_of[variable]] = self.s.warps[channel_of[variable]].encode(
                        values.T
                    )
        if self.timing.end and not self.job.may_end:
            last = plan.done + first + ahead[:, None] == plan.lengths - 1
            fixed[:, self.s.codec.channels] = self.timing.end.encode(1.0 * last)
        schedule = Schedule(timing.transpose(2, 0, 1), fixed, *self._noise(shape, ticks))
        return timestamps, jax.tree.map(self._padded, self.cues.steered(plan, first, schedule))

    def _noise(
        self, shape: tuple[int, int, int], ticks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Uniform and normal. Entities that move together share a part of each, by the time."""
        uniform, normal = (
            self.uniform.random(shape, np.float32),
            self.normal.standard_normal(shape, np.float32),
        )
        if not self.s.layout.sharing:
            return uniform, normal
        blocks, places = np.divmod(np.rint(ticks.T).astype(int), COMMON_TICKS)
        wanted, index = np.unique(blocks, return_inverse=True)
        tables = np.array([_common_noise(self.job.seed, int(x), shape[1]) for x in wanted])
        common = tables[index.reshape(blocks.shape), places].transpose(2, 0, 3, 1)
        share = np.array(self.s.layout.sharing, np.float32)[:, None]
        own = np.stack([ndtri(uniform.clip(1e-7)), normal])
        picks, normal = np.sqrt(share) * common + np.sqrt(1 - share) * own
        return ndtr(picks).clip(max=1 - 1e-7), normal

    def _padded(self, array: np.ndarray) -> np.ndarray:
        """To the call's steps and lanes. A guide that all lanes share keeps its one place."""
        shared = array.shape[-1] == 1 < self.count
        full = self.shape.steps, *array.shape[1:-1], 1 if shared else self.shape.lanes
        if array.shape == full:
            return array
        found = np.zeros(full, np.float32)
        found[: len(array), ..., : array.shape[-1]] = array
        return found

    def _passed(self, values: np.ndarray, first: int, timestamps: np.ndarray) -> np.ndarray:
        """Moves the time on by the gaps drawn, and stops what has ended. Gives the timestamps."""
        plan, values = self.plan, values[..., : self.count]
        if self.timing.gap:
            gaps = self.timing.gaps(values[:, self.s.facts.gap_channel].T)
            if self.again and self.job.given_start and not first:
                gaps[:, 0] = 1
            ticks = np.cumsum(np.column_stack([self.ticks, gaps]), 1)
            self.ticks, timestamps = ticks[:, -1], self.grid.timestamps(ticks)
            if self.grid.week:  # busy hours may crowd several rows into one unit of time
                timestamps[:, 0] = np.maximum(timestamps[:, 0], self.latest)
                least = self.grid.step * np.cumsum(np.column_stack([0 * self.ticks, gaps > 0]), 1)
                timestamps = np.maximum.accumulate(timestamps - least, 1) + least
            self.latest, timestamps = timestamps[:, -1], timestamps[:, :-1]
        ends = timestamps > plan.deadlines[:, None]
        if self.timing.end and self.job.may_end:
            ends |= self.timing.end.cells[0, 1] < values[:, self.s.codec.channels].T
        ends[:, : self.again * (not first)] = False
        stop = np.where(ends.any(1), plan.done + first + ends.argmax(1) + 1, plan.stop)
        np.minimum(plan.stop, stop, out=plan.stop)
        return timestamps

    def _handed(self, parts: list[tuple], first: int) -> Iterator[Piece]:
        s, plan, channels = self.s, self.plan, self.s.facts.channels
        width, count = s.codec.channels, self.count
        values = np.concatenate([np.asarray(x)[:steps, :width, :count] for x, steps, _ in parts])
        encoded = values.transpose(2, 0, 1).astype(np.float64, order="C")
        for i in np.flatnonzero(channels.differenced[:width]):  # here, as float32 would drift
            encoded[..., i] = self.levels[:, i, None] + channels.step[i] * encoded[..., i].cumsum(1)
        self.levels = encoded[:, -1].copy()
        encoded[(plan.done + first)[:, None] + np.arange(len(values)) >= plan.stop[:, None]] = 0
        skipped = self.again * (not first)
        lengths = plan.stop if self.job.may_end and self.timing.end else plan.lengths
        plan = plan._replace(done=plan.done + first + skipped, lengths=lengths)
        timestamps = np.concatenate([times for _, _, times in parts], 1)
        return pieces.hand_on(s.codec, plan, encoded[:, skipped:], timestamps[:, skipped:])
