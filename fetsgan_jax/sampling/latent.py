"""Series to codes, codes to series, and new series near given ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.data.decoding import Piece
from fetsgan_jax.errors import InputError
from fetsgan_jax.sampling import pieces, plans, rolling
from fetsgan_jax.sampling.blocks import USUAL_BLOCK, Frame, block_for
from fetsgan_jax.sampling.synthesizer import Synthesizer
from fetsgan_jax.schema.segments import owners, positions

NEARBY = 0.1  # the spread of the noise on a code, as in the paper's Figure 4


class _Given(NamedTuple):
    """Given series, to be taken as padded arrays some at a time."""

    s: Synthesizer
    bounds: np.ndarray
    encoded: np.ndarray
    phases: np.ndarray
    timestamps: np.ndarray
    static: np.ndarray

    @classmethod
    def of(cls, s: Synthesizer, series: Dataset) -> "_Given":
        encoded, phases = s.codec.encode_series(series), s.clock.phases_of(series)
        return cls(
            s,
            series.bounds,
            encoded,
            phases,
            series.timestamps,
            s.profile.static_of(series, encoded),
        )

    def take(
        self, entities: np.ndarray, numbers: np.ndarray
    ) -> tuple[Frame, np.ndarray, np.ndarray]:
        """Their frame, their encoded rows after a blank context, and their timestamps."""
        s, lengths = self.s, np.diff(self.bounds)[entities]
        steps = np.arange(-(-lengths.max() // s.window) * s.window)
        rows = self.bounds[entities, None] + np.minimum(steps, lengths[:, None] - 1)
        blank = np.full((len(rows), s.method.context, s.codec.channels), np.nan, np.float32)
        static = s.population.features(self.static[entities])
        frame = Frame(
            np.column_stack([numbers, 0 * numbers]),
            lengths,
            static,
            self.phases[rows],
            blank[:, :0],
        )
        return frame, np.concatenate([blank, self.encoded[rows]], 1), self.timestamps[rows]

    def groups(self, count: int) -> list[np.ndarray]:
        size = max(np.diff(self.bounds).max(), self.s.window) * (
            self.s.codec.channels + pieces.ROW_OVERHEAD
        )
        return np.array_split(np.arange(count), min(1 + count * size // pieces.WRITTEN, count))


def _window_at(s: Synthesizer, rows: np.ndarray, alive: np.ndarray, first: int) -> np.ndarray:
    return rows[alive, s.method.context + first : s.method.context + first + s.window]


def encode(s: Synthesizer, series: Dataset, seed: int) -> np.ndarray:
    """A code for each entity. One that outlasts a window has a code for each window in turn."""
    firsts = np.flatnonzero(positions(series.bounds) % s.window == 0)
    given, codes = _Given.of(s, series), []
    given = given._replace(
        bounds=np.r_[firsts, series.bounds[-1]], static=given.static[owners(series.bounds)[firsts]]
    )
    for group in given.groups(len(firsts)):
        whole, rows, _ = given.take(group, group)
        alive, _, frame = next(rolling.frames(s, whole, rows))
        frame = frame._replace(lengths=whole.lengths.astype(np.int32))  # the rest is padding
        codes.append(s.encode(USUAL_BLOCK, seed, _window_at(s, rows, alive, 0), frame))
    return np.concatenate(codes)


def decode(
    s: Synthesizer, codes: np.ndarray, plan: plans.Plan, seed: int, rng: np.random.Generator
) -> Iterator[Piece]:
    if codes.shape[1:] != (s.latent_size,) or not np.isfinite(codes).all():
        raise InputError(f"Codes are finite, [count, {s.latent_size}]; got {codes.shape}.")
    if plan.lengths.max() > s.window:
        raise InputError(f"A code stands for 1 to {s.window} steps. Ask for such a length.")
    timestamps, _, whole = pieces.schedule(s, plan, s.window, rng)
    encoded = rolling.roll(
        s, whole, lambda alive, _, frame: s.decode(USUAL_BLOCK, seed, codes[alive], frame)
    )
    return pieces.hand_on(s, plan, encoded, timestamps)


def near(
    s: Synthesizer, series: Dataset, count: int, seed: int, rng: np.random.Generator
) -> Iterator[Piece]:
    """Series i has the static values and times of entity i of `series`, and so on in turn."""
    if series.lengths.max() > s.window and not s.method.context:
        raise InputError(f"This model takes series of up to {s.window} rows. Give shorter ones.")
    given = _Given.of(s, series)
    groups = given.groups(count)
    block = block_for(len(groups[0]), series.lengths.max() // s.window, s.codec.channels)
    for numbers in groups:
        yield from _near(given, numbers, block, seed, rng)


def _near(
    given: _Given, numbers: np.ndarray, block: int, seed: int, rng: np.random.Generator
) -> Iterator[Piece]:
    s, entities = given.s, numbers % len(given.static)
    whole, rows, timestamps = given.take(entities, numbers)
    real = rolling.frames(s, whole, rows)

    def write(alive: np.ndarray, first: int, frame: Frame) -> np.ndarray:
        codes = s.encode(block, seed, _window_at(s, rows, alive, first), next(real)[2])
        codes += rng.normal(0, NEARBY, codes.shape).astype(np.float32)
        return s.decode(block, (seed + 1) % 2**32, codes, frame)

    plan = plans.fresh(s, len(numbers), whole.lengths, {}, None, rng)
    plan = plan._replace(numbers=numbers, static=plans.known_or_drawn(given.static[entities], plan))
    return pieces.hand_on(s, plan, rolling.roll(s, whole, write), timestamps)
