"""Writes series window by window, each continuing the rows before it."""

from collections.abc import Callable, Iterator

import numpy as np

from fetsgan_jax.sampling.blocks import Frame
from fetsgan_jax.sampling.synthesizer import Synthesizer

LANES, SHORTEST_LANE, OVERLAP = 64, 4000, 1000  # the last two in rows
JOIN_STEPS = 3.0  # two lanes join where they lie within this many typical steps

# From the series that a window is wanted of, its first row and its frame, to its values.
Write = Callable[[np.ndarray, int, Frame], np.ndarray]


def frames(
    s: Synthesizer, whole: Frame, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, int, Frame]]:
    """Each window's series, first row and frame. `whole.lengths` are the rows wanted of each.

    `rows` [count, context + steps, channels] has the context, and is read as the windows go by.
    """
    window, memory = s.window, s.method.context
    for first in range(0, whole.lengths.max(), window):
        alive = np.flatnonzero(whole.lengths > first)
        continues = first or whole.context.shape[1]
        # Training saw part windows only where a whole series was shorter than one.
        short = (s.entities or s.config.data.min_window) and not continues
        yield (
            alive,
            first,
            Frame(
                numbers=(whole.numbers[alive] + [0, first // window]).astype(np.uint32),
                lengths=(
                    whole.lengths[alive].clip(max=window) if short else np.full(len(alive), window)
                ).astype(np.int32),
                static=whole.static[alive],
                covariates=whole.covariates[alive, first : first + window],
                context=rows[alive, first : first + (memory if continues else 0)],
            ),
        )


def roll(s: Synthesizer, whole: Frame, write: Write) -> np.ndarray:
    """[count, steps, channels], for as many steps as `whole` has covariates."""
    (count, steps), memory = whole.covariates.shape[:2], s.method.context
    rows = np.zeros((count, memory + steps, s.codec.channels), np.float32)
    rows[:, :memory] = whole.context if whole.context.shape[1] else np.nan
    for alive, first, frame in frames(s, whole, rows):
        # A blank context before the first window too, so that one compiled program serves all.
        frame = frame._replace(context=rows[alive, first : first + memory])
        rows[alive, memory + first : memory + first + s.window] = write(alive, first, frame)
    return rows[:, memory:]


def roll_in_lanes(s: Synthesizer, whole: Frame, write: Write) -> np.ndarray:
    """As `roll` for one long continuation, many times faster; it may stop early, at a window's end.

    Stretches of the series are written side by side, each from the same context and beginning well
    before the last one ends. Under the same noise and calendar two stretches draw together, and
    each channel changes over where they are closest. A stretch that stays too far is dropped with
    all that follow it.
    """
    window, steps = s.window, whole.covariates.shape[1]
    lanes, overlap = min(LANES, steps // SHORTEST_LANE), -(-OVERLAP // window) * window
    if lanes < 2 or 2 * overlap > SHORTEST_LANE:
        return roll(s, whole, write)
    stride = -(-(steps - overlap) // (lanes * window)) * window
    firsts, same = stride * np.arange(lanes), np.zeros(lanes, int)
    covariates = whole.covariates[0].take(
        firsts[:, None] + np.arange(stride + overlap), 0, mode="clip"
    )
    numbers = whole.numbers + np.outer(firsts // window, [0, 1])
    lengths = np.full(lanes, stride + overlap)
    found = roll(
        s, Frame(numbers, lengths, whole.static[same], covariates, whole.context[same]), write
    )

    trending, settled = np.array(s.codec.trending), overlap // 2
    rows = np.empty((lanes * stride + overlap, s.codec.channels), np.float32)
    rows[: stride + overlap] = found[0]
    for first, lane in zip(firsts[1:], found[1:], strict=True):
        shared = rows[first + settled : first + overlap]
        lane += trending * (shared[-1] - lane[overlap - 1])  # a trend goes on from any level
        gaps = np.abs(shared - lane[settled:overlap])
        if (gaps.min(0) > JOIN_STEPS * np.array(s.profile.step_sizes)).any():
            return rows[None, : min(first + overlap, steps)]
        changed = np.arange(len(shared))[:, None] >= gaps.argmin(0)
        shared[changed] = lane[settled:overlap][changed]
        rows[first + overlap : first + overlap + stride] = lane[overlap:]
    return rows[None, :steps]
