"""The codes of a filter's windows: for each channel, its first level and the course of its errors.

A window's errors are the standardised ones of the linear forecast. The code has their sum and their
tilt, which are standard normal numbers in real data, and decoding imposes those on fresh noise.
"""

from collections.abc import Iterator

import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.data.decoding import Piece
from fetsgan_jax.networks.flow.filter import Schedule
from fetsgan_jax.networks.flow.state import State, first_state
from fetsgan_jax.sampling import history, rows
from fetsgan_jax.sampling.cues import Cues
from fetsgan_jax.sampling.plans import Job, Plan
from fetsgan_jax.schema.segments import positions
lazy from fetsgan_jax.sampling.row_synthesizer import RowSynthesizer

DIRECTIONS = 2
PER_CHANNEL = 1 + DIRECTIONS


def _directions(window: int) -> np.ndarray:
    """[window, DIRECTIONS]: orthonormal cosines over the rows after the first."""
    waves = np.cos(
        np.pi * (np.arange(window - 1)[:, None] + 0.5) * np.arange(DIRECTIONS) / (window - 1)
    )
    return np.r_[np.zeros((1, DIRECTIONS)), waves / np.linalg.norm(waves, axis=0).clip(0.5)]


def encode(s: RowSynthesizer, series: Dataset, seed: int) -> np.ndarray:
    """[windows, latent size], for each window of each entity in turn."""
    places, width = positions(series.bounds) % s.window, s.codec.channels
    firsts = np.flatnonzero(places == 0)
    encoded = s.encoded(series)._replace(bounds=np.r_[firsts, len(places)])
    encoded = history.completed(s.facts, s.layout.sizes, encoded, np.random.default_rng(seed))
    errors = history.unit_errors(s.facts, s.layout.sizes, encoded)[:, None, :width]
    course = np.add.reduceat(errors * _directions(s.window)[places, :, None], firsts)
    codes = np.concatenate([encoded.levels[firsts, None, :width], course], 1)
    return codes.reshape(len(firsts), -1).astype(np.float32)


class _Coded(Cues):
    def __init__(self, s: RowSynthesizer, codes: np.ndarray) -> None:
        super().__init__(s)
        self.codes = codes.reshape(len(codes), PER_CHANNEL, -1).transpose(1, 2, 0)

    def start(self, plan: Plan, rng: np.random.Generator) -> tuple[State, np.ndarray]:
        s, own = self.s, self.codes[..., plan.numbers]
        levels = np.zeros((s.layout.sizes.channels, len(plan.numbers)))
        levels[: len(own[0])] = own[0]
        noise, directions = rng.standard_normal((s.window, *own.shape[1:])), _directions(s.window)
        self.noise = noise + np.tensordot(
            directions, own[1:] - np.tensordot(directions.T, noise, 1), 1
        )
        return first_state(s.layout.sizes, levels), levels.T

    def steered(self, plan: Plan, first: int, schedule: Schedule) -> Schedule:
        width = self.s.codec.channels
        schedule.normal[:, :width] = self.noise[first : first + len(schedule.normal)]
        for i, level in enumerate(self.codes[0][:, plan.numbers] if not first else ()):
            cells = self.s.facts.channels.cells[i, : self.s.facts.channels.codes[i]]
            nearest = cells[np.searchsorted(cells[:-1, 1], level), 2] if len(cells) else level
            schedule.fixed[0, i] = nearest
        return schedule


def decode(s: RowSynthesizer, codes: np.ndarray, job: Job) -> Iterator[Piece]:
    """A series for each code, with fresh noise."""
    return rows.write(s, job, _Coded(s, codes))
