"""Carries a plan out, a bounded piece at a time."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

from fetsgan_jax.data.decoding import Piece
from fetsgan_jax.errors import InputError
from fetsgan_jax.sampling import rolling
from fetsgan_jax.sampling.blocks import Frame, block_for
from fetsgan_jax.sampling.plans import Plan
from fetsgan_jax.sampling.synthesizer import LENGTH, Synthesizer

# In values: written at once, handed on at once, and decoded at once within the CPU's cache.
WRITTEN, HANDED, DECODED = 2**23, 2**20, 2**17
ROW_OVERHEAD = 10  # a row's times and phases take the room of this many values
LANES_FROM = 50_000  # rows


def carry_out(s: Synthesizer, plan: Plan, seed: int, rng: np.random.Generator) -> Iterator[Piece]:
    longest, count = int((plan.stop - plan.done).max()), len(plan.numbers)
    if longest > s.window and not s.method.context and not s.entities:
        raise InputError(
            f"This model writes series of up to {s.window} steps and cannot continue one. "
            "For longer ones, fit the default method."
        )
    room = max(WRITTEN // (s.codec.channels + ROW_OVERHEAD) // s.window, 1) * s.window
    together = min(max(room // _whole_windows(s, longest), 1), count)
    in_lanes = longest >= LANES_FROM and bool(s.method.context)
    block = block_for(
        rolling.LANES if in_lanes else together, longest // s.window, s.codec.channels
    )
    full = block * jax.local_device_count()  # a block that is partly idle costs as much
    if in_lanes:
        together = 1
    elif full < together < count:
        together -= together % full
    for first in range(0, count, together):
        group = plan.take(slice(first, first + together))
        while (group.done < group.stop).any():
            steps = min(_whole_windows(s, int((group.stop - group.done).max())), room)
            steps = steps if s.method.context else _whole_windows(s, longest)
            timestamps, gaps, frame = schedule(s, group, steps, rng)
            encoded = _write(s, group, frame, block, seed, in_lanes)
            steps = encoded.shape[1]
            yield from hand_on(s, group, encoded, timestamps)
            recent = np.concatenate(
                [group.context, encoded[:, steps - min(steps, s.method.context) :]], 1
            )
            blank = np.full((len(encoded), s.method.context, s.codec.channels), np.nan, np.float32)
            group = group._replace(
                done=group.done + steps,
                ticks=s.clock.time_grid.ticks(timestamps[:, steps])
                if s.clock.gaps
                else group.ticks + steps,
                gaps=gaps[:, steps],
                context=np.concatenate([blank, recent], 1)[:, -s.method.context :],
            )


def _whole_windows(s: Synthesizer, rows: int) -> int:
    return -(-rows // s.window) * s.window


def schedule(
    s: Synthesizer, plan: Plan, steps: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, Frame]:
    """The timestamps of the next rows and one more, the ticks before each, and the rows' frame."""
    gaps = np.column_stack([plan.gaps, s.clock.draw_gaps(plan.paces, steps, rng)])
    timestamps = s.clock.timestamps(np.cumsum(np.column_stack([plan.ticks, gaps[:, 1:]]), 1))
    position = plan.done[:, None] + np.arange(steps)
    return (
        timestamps,
        gaps,
        Frame(
            numbers=np.column_stack([plan.numbers, plan.done // s.window]),
            lengths=np.minimum(plan.stop - plan.done, steps),
            static=s.population.features(plan.static),
            covariates=s.clock.phases(timestamps[:, :-1], gaps, position, plan.lengths[:, None]),
            context=plan.context,
        ),
    )


def _write(
    s: Synthesizer, plan: Plan, whole: Frame, block: int, seed: int, in_lanes: bool
) -> np.ndarray:
    def write(alive: np.ndarray, first: int, frame: Frame) -> np.ndarray:
        rows = s.sample(block, seed, None, frame)
        if not first and not whole.context.shape[1]:
            rows = rows + np.nan_to_num(plan.opening[alive] - rows[:, 0])[:, None]
        return rows

    if in_lanes and whole.context.shape[1]:
        return rolling.roll_in_lanes(s, whole, write)
    if in_lanes:  # lanes need a context to start from
        return rolling.roll(s, _first_window(s, whole, whole.lengths), write)
    if s.method.context or not s.entities:
        return rolling.roll(s, whole, write)
    # A shape is drawn at a length that real ones have, then cut short or stretched.
    shortest, longest = (int(min(x, s.window)) for x in s.population.span(LENGTH))
    natural = whole.lengths.clip(min(shortest, s.config.data.min_window or shortest), longest)
    shapes = rolling.roll(s, _first_window(s, whole, natural), write)
    if (whole.lengths <= natural).all():
        return shapes
    rate = np.minimum((natural - 1) / np.maximum(whole.lengths - 1, 1), 1)
    at = np.minimum(np.outer(rate, np.arange(whole.covariates.shape[1])), natural[:, None] - 1)[
        ..., None
    ]
    below, above = (np.take_along_axis(shapes, f(at).astype(int), 1) for f in (np.floor, np.ceil))
    return below + at % 1 * (above - below)


def _first_window(s: Synthesizer, whole: Frame, lengths: np.ndarray) -> Frame:
    return whole._replace(
        lengths=lengths.clip(max=s.window), covariates=whole.covariates[:, : s.window]
    )


def hand_on(
    s: Synthesizer, plan: Plan, encoded: np.ndarray, timestamps: np.ndarray
) -> Iterator[Piece]:
    """Some whole series at a time, or some rows of one."""
    count, steps, channels = encoded.shape
    together, rows = max(HANDED // (steps * channels), 1), max(HANDED // channels, 1)
    for first in range(0, count, together):
        picks = slice(first, first + together)
        part = plan.take(picks)
        for done in range(0, min(steps, int((part.stop - part.done).max())), rows):
            values = _to_units(s, encoded[picks, done : done + rows])
            times = timestamps[picks, done : done + values.shape[1]]
            yield Piece(
                part.numbers, values, times, part.static, part.done + done, part.stop, part.lengths
            )


def _to_units(s: Synthesizer, encoded: np.ndarray) -> np.ndarray:
    def decode(part: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return s.codec.decode(part)

    flat = encoded.reshape(-1, encoded.shape[-1])
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # NumPy releases the interpreter's lock
        values = np.concatenate(
            list(pool.map(decode, np.array_split(flat, 1 + flat.size // DECODED)))
        )
    if not np.isfinite(values).all():
        raise InputError(
            "A trend would overflow at this length. Ask for more series with --count, each of a "
            "shorter --length."
        )
    return values.reshape(encoded.shape)
