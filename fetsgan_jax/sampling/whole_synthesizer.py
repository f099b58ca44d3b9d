"""The sampler of series that are written whole: shapes, and the windows of the paper's methods."""

import dataclasses
import functools
from collections.abc import Callable, Iterator

import jax
import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.data.decoding import Piece
from fetsgan_jax.data.windows import Batch
from fetsgan_jax.errors import InputError
from fetsgan_jax.methods import find_method
from fetsgan_jax.methods.base import Method, Params
from fetsgan_jax.sampling import pieces
from fetsgan_jax.sampling.blocks import Frame, Run, compile_blocks, on_values
from fetsgan_jax.sampling.plans import LENGTH, Job, Plan
from fetsgan_jax.sampling.synthesizer import Synthesizer
from fetsgan_jax.schema.segments import owners, positions

NEARBY = 0.1  # the spread of the noise on a code, as in the paper's Figure 4


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class WholeSynthesizer(Synthesizer):
    goes_on = False

    @functools.cached_property
    def method(self) -> Method:
        return find_method(self.config.method).build(self.config, self.codec, self.profile)

    def param_shapes(self) -> Params:
        return jax.eval_shape(lambda: self.method.init(jax.random.key(0), self._example()))

    @functools.cached_property
    def latent_size(self) -> int:
        keys = jax.random.key(0)[None]
        return jax.eval_shape(self._part("encode"), self.params, self._example(), keys).shape[1]

    def _example(self) -> Batch:
        steps = np.zeros((1, self.window))
        static = self.population.features(np.zeros((1, len(self.population.attributes) + LENGTH)))
        phases = self.clock.phases(steps, np.ones((1, self.window + 1)), steps, steps + 1)
        return Frame(None, np.ones(1, int), static, phases).batch(self.codec.channels)

    def _part(self, name: str) -> Callable:
        if (part := getattr(self.method, name)) is None:
            raise InputError(f"The method {self.config.method} has no latent space to {name} with.")
        return part

    def _compiled(self, function: Callable) -> Run:
        return compile_blocks(function, self.codec.channels, self.method.fast_compile)(self.params)

    @functools.cached_property
    def _sample(self) -> Run:
        sample = self._part("sample")
        return self._compiled(lambda params, _, *rest: sample(params, *rest))

    @functools.cached_property
    def _encode(self) -> Run:
        return self._compiled(on_values(self._part("encode")))

    @functools.cached_property
    def _decode(self) -> Run:
        return self._compiled(self._part("decode"))

    def _groups(self, plan: Plan) -> Iterator[Plan]:
        size = max(plan.longest, self.window) * (self.codec.channels + 3 * pieces.ROW_OVERHEAD)
        together = max(pieces.WRITTEN // size, 1)
        return (plan.take(slice(i, i + together)) for i in range(0, len(plan.numbers), together))

    def _schedule(self, plan: Plan, seed: int) -> tuple[np.ndarray, Frame]:
        """The rows' timestamps and their frame, for a whole number of windows."""
        rng, steps = np.random.default_rng([seed, plan.numbers[0]]), plan.longest
        steps += -steps % self.window
        gaps = np.column_stack([np.nan * plan.ticks, self.clock.draw_gaps(plan.paces, steps, rng)])
        timestamps = self.clock.timestamps(
            np.cumsum(np.column_stack([plan.ticks, gaps[:, 1:-1]]), 1)
        )
        position = plan.done[:, None] + np.arange(steps)
        return timestamps, Frame(
            numbers=np.column_stack([plan.numbers, plan.done // self.window]).astype(np.uint32),
            lengths=(plan.stop - plan.done).astype(np.int32),
            static=self.population.features(plan.static),
            covariates=self.clock.phases(timestamps, gaps, position, plan.lengths[:, None]),
        )

    def write(self, job: Job) -> Iterator[Piece]:
        if job.plan.longest > self.window and not self.entities:
            raise InputError(
                f"This model writes series of up to {self.window} steps and cannot continue one. "
                "For longer ones, fit the default method."
            )
        for plan in self._groups(job.plan):
            timestamps, frame = self._schedule(plan, job.seed)
            yield from pieces.hand_on(
                self.codec, plan, self._stretched(frame, job.seed), timestamps
            )

    def _stretched(self, frame: Frame, seed: int) -> np.ndarray:
        """A series is drawn at a length that real ones have, then cut short or stretched."""
        shortest, longest = (int(min(x, self.window)) for x in self.population.span(LENGTH))
        natural = frame.lengths.clip(
            min(shortest, self.config.data.min_window or shortest), longest
        )
        window = frame._replace(lengths=natural, covariates=frame.covariates[:, : self.window])
        shapes = self._sample(seed, None, window)
        if (frame.lengths <= natural).all():
            return shapes
        rate = np.minimum((natural - 1) / np.maximum(frame.lengths - 1, 1), 1)
        at = np.minimum(np.outer(rate, np.arange(frame.lengths.max())), natural[:, None] - 1)[
            ..., None
        ]
        below, above = (
            np.take_along_axis(shapes, f(at).astype(int), 1) for f in (np.floor, np.ceil)
        )
        return below + at % 1 * (above - below)

    def _static_of(self, series: Dataset) -> np.ndarray:
        return series.static

    def _windows_of(self, series: Dataset) -> tuple[np.ndarray, np.ndarray, Frame]:
        """For each window of each entity in turn: its rows' numbers, their values and its frame."""
        firsts = np.flatnonzero(positions(series.bounds) % self.window == 0)
        lengths = np.diff(np.r_[firsts, series.bounds[-1]])
        rows = firsts[:, None] + np.minimum(np.arange(self.window), lengths[:, None] - 1)
        frame = Frame(
            np.column_stack([np.arange(len(firsts)), 0 * firsts]).astype(np.uint32),
            lengths.astype(np.int32),
            self.population.features(self._static_of(series))[owners(series.bounds)[firsts]],
            self.clock.phases_of(series)[rows],
        )
        return rows, self.codec.encode_series(series)[rows], frame

    def encode(self, series: Dataset, seed: int) -> np.ndarray:
        return self._encode(seed, *self._windows_of(series)[1:])

    def decode(self, codes: np.ndarray, job: Job) -> Iterator[Piece]:
        timestamps, frame = self._schedule(job.plan, job.seed)
        return pieces.hand_on(
            self.codec, job.plan, self._decode(job.seed, codes, frame), timestamps
        )

    def near(self, series: Dataset, job: Job) -> Iterator[Piece]:
        if series.lengths.max() > self.window:
            raise InputError(
                f"This model takes series of up to {self.window} rows. Give shorter ones."
            )
        rows, values, frames = self._windows_of(series)
        codes, rng = self._encode(job.seed, values, frames), np.random.default_rng(job.seed)
        for plan in self._groups(job.plan):
            source = plan.numbers % len(codes)
            frame = Frame(*(x[source] for x in frames))
            frame.numbers[:, 0] = plan.numbers
            blurred = codes[source] + rng.normal(0, NEARBY, codes[source].shape).astype(np.float32)
            encoded = self._decode((job.seed + 1) % 2**32, blurred, frame)
            yield from pieces.hand_on(self.codec, plan, encoded, series.timestamps[rows[source]])
