"""Samples format 1's streams: window by window, each continuing the 24 rows before it."""

import dataclasses
import functools
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.data.decoding import Piece
from fetsgan_jax.data.windows import Batch
from fetsgan_jax.methods import noise
from fetsgan_jax.methods.base import Method, Params
from fetsgan_jax.methods.recipe import game
from fetsgan_jax.networks.convolutional import AffineCorrection
from fetsgan_jax.networks.predictor import Channels
from fetsgan_jax.sampling import pieces
from fetsgan_jax.sampling.blocks import Frame, Run
from fetsgan_jax.sampling.plans import Job, Plan
from fetsgan_jax.sampling.whole_synthesizer import NEARBY, WholeSynthesizer
from fetsgan_jax.schema.segments import bounds_of
from fetsgan_jax.storage.format_1 import projection, whitening

CONTEXT = 24


@dataclasses.dataclass(frozen=True)
class Dynamics:
    """By channel, as in `Channels`."""

    persistence: list[float]
    step_sizes: list[float]
    step_limits: list[list[float]]
    repeats: list[bool]
    contrasts: list[list[float]]
    history: list[list[float]]  # of a trend in one long series, its mean at even intervals
    traits: list[int]  # the channels whose means are static attributes


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Format1Streams(WholeSynthesizer):
    goes_on = True
    dynamics: Dynamics

    @functools.cached_property
    def _channels(self) -> Channels:
        codec, own = self.codec, self.dynamics
        cells = np.full(
            (codec.channels, 1 + max(len(warp.cells) for warp in codec.warps), 2), np.inf
        )
        for row, warp in zip(cells, codec.warps, strict=True):
            row[: len(warp.cells)] = warp.cells
        low, high = np.array([warp.range for warp in codec.warps]).T
        facts = [own.persistence, own.step_sizes, own.step_limits, low, high, codec.trending]
        facts += [own.repeats, cells, codec.channel_bounds, own.contrasts]
        facts += [codec.hidden_by] if max(codec.hidden_by) >= 0 else []
        return Channels(*(jax.device_put(np.array(x)) for x in facts))

    @functools.cached_property
    def method(self) -> Method:
        return _method(self._channels, self.window)

    def _compiled(self, function: Callable) -> Run:
        """The channels' facts go with the weights, so that the program holds no data."""
        with_facts = self.with_params(self.params | {"channels": self._channels})
        return WholeSynthesizer._compiled(with_facts, function)

    @property
    def latent_size(self) -> int:
        return self.codec.channels + self.params["encoder"].shape[1]

    @functools.cached_property
    def _go_on(self) -> Run:
        def go_on(params: Params, given: tuple, batch: Batch, keys: jax.Array) -> jax.Array:
            return _decode(params, given[0], batch, keys, given[1])

        return self._compiled(go_on)

    def _static_of(self, series: Dataset) -> np.ndarray:
        traits = self.codec.encode_series(series)[:, self.dynamics.traits]
        sums = np.add.reduceat(traits, series.bounds[:-1], dtype=np.float64)
        return np.hstack([series.static, sums / series.lengths[:, None]])

    def _roll(
        self, frame: Frame, seed: int, context: np.ndarray, codes: np.ndarray, opening: np.ndarray
    ) -> np.ndarray:
        """`codes` is [count, windows, latent size], and `opening` the first row where not NaN."""
        rows, window = [context], self.window
        short = (self.entities or self.config.data.min_window) and np.isnan(context).all()
        for i in range(-(-frame.lengths.max() // window)):
            part = Frame(
                frame.numbers + np.array([0, i], np.uint32),
                frame.lengths.clip(max=window) if short and not i else 0 * frame.lengths + window,
                frame.static,
                frame.covariates[:, i * window : (i + 1) * window],
            )
            found = self._go_on(seed, (codes[:, i].astype(np.float32), context), part)
            rows.append(found if i else found + np.nan_to_num(opening - found[:, 0])[:, None])
            context = np.concatenate([context, rows[-1]], 1, dtype=np.float32)[:, -CONTEXT:]
        return np.concatenate(rows[1:], 1)

    def _blank(self, plan: Plan) -> np.ndarray:
        return np.full((len(plan.numbers), CONTEXT, self.codec.channels), np.nan, np.float32)

    def write(self, job: Job) -> Iterator[Piece]:
        rng = np.random.default_rng(job.seed)
        for plan in self._groups(job.plan):
            context = self._blank(plan)
            opening = context[:, 0].copy()
            if (after := job.after) is not None:
                source = plan.numbers % len(after.lengths)
                rows = after.bounds[1:][source, None] + np.arange(-CONTEXT, 0)
                real = (rows >= after.bounds[source, None])[..., None]
                context = np.where(real, self.codec.encode_series(after)[rows.clip(0)], context)
                plan = plan.with_static(self._static_of(after)[source])
                plan = plan._replace(paces=self.clock.paces_of(after)[source])
                plan = plan._replace(
                    ticks=plan.ticks - 1 + self.clock.draw_gaps(plan.paces, 1, rng)[:, 0]
                )
            elif plan.longest > self.window:
                opening = self.clock.levels_at(self.dynamics.history, plan.ticks, rng)
            timestamps, frame = self._schedule(plan, job.seed)
            codes = rng.normal(
                size=(len(context), timestamps.shape[1] // self.window, self.latent_size)
            )
            encoded = self._roll(frame, job.seed, context, codes, opening)
            yield from pieces.hand_on(self.codec, plan, encoded, timestamps)

    def near(self, series: Dataset, job: Job) -> Iterator[Piece]:
        rows, values, frames = self._windows_of(series)
        counts, rng = -(-series.lengths // self.window), np.random.default_rng(job.seed)
        firsts, codes = bounds_of(counts), self._encode_on(series, values, frames, job.seed)
        for plan in self._groups(job.plan):
            source = plan.numbers % len(counts)
            picks = firsts[source, None] + np.minimum(
                np.arange(counts.max()), counts[source, None] - 1
            )
            frame = Frame(
                np.column_stack([plan.numbers, 0 * source]).astype(np.uint32),
                series.lengths[source].astype(np.int32),
                frames.static[firsts[source]],
                frames.covariates[picks].reshape(len(picks), picks.shape[1] * self.window, -1),
            )
            blurred, blank = (
                codes[picks] + rng.normal(0, NEARBY, codes[picks].shape),
                self._blank(plan),
            )
            encoded = self._roll(frame, job.seed, blank, blurred, blank[:, 0])
            timestamps = series.timestamps[rows[picks]].reshape(len(picks), -1)
            yield from pieces.hand_on(self.codec, plan, encoded, timestamps)

    def _encode_on(
        self, series: Dataset, values: np.ndarray, frames: Frame, seed: int
    ) -> np.ndarray:
        """Each window's code, as it continues the one before it where there is one."""

        def encode(params: Params, given: tuple, batch: Batch, keys: jax.Array) -> jax.Array:
            return _encode(params, batch._replace(values=given[0]), keys, given[1])

        codes = self._compiled(encode)(seed, (values, np.roll(values, 1, 0)[:, -CONTEXT:]), frames)
        firsts = bounds_of(-(-series.lengths // self.window))[:-1]
        codes[firsts] = self._encode(seed, values, frames)[firsts]
        return codes


def _parts(params: Params, batch: Batch, context: jax.Array | None) -> tuple:
    """The filter, its known inputs, the context with its mask, and the gains on the noise."""
    rows = batch.values[:, :0] if context is None else context
    mask = ~jnp.isnan(rows).any(-1)
    age = (mask.sum(1, keepdims=True) + jnp.arange(batch.mask.shape[1]))[..., None]
    gains = jnp.exp((age > 0) * jnp.where(age < CONTEXT, params["gain"][0], params["gain"][1]))
    own = whitening.Filter(params["channels"], params["first_row"], params["next_row"])
    return (
        own,
        whitening.known_inputs(batch.static, batch.covariates),
        (jnp.nan_to_num(rows), mask),
        gains,
    )


def _encode(
    params: Params, batch: Batch, keys: jax.Array, context: jax.Array | None = None
) -> jax.Array:
    (own, known, before, gains), shape = _parts(params, batch, context), batch.values.shape[1:]
    jitter_keys, padding_keys = noise.split(keys, 2)
    values, jitter = jnp.where(batch.observed, batch.values, 0), noise.uniform(jitter_keys, *shape)
    found = whitening.whiten(
        own, values, known, (jitter + 1) / 2, None if context is None else before
    )
    found = jnp.where(batch.observed, found, noise.normal(padding_keys, *shape))
    return projection.project(params["encoder"], found / gains)


def _decode(
    params: Params, code: jax.Array, batch: Batch, keys: jax.Array, context: jax.Array | None = None
) -> jax.Array:
    (own, known, before, gains), shape = _parts(params, batch, context), batch.values.shape[1:]
    white = projection.impose(params["encoder"], code, noise.normal(keys, *shape))
    touch, overall = AffineCorrection(32, (1, 3), shape[1]), game.overall(batch, code)
    shift, scale = jnp.asarray(touch.apply(params["generator"], white, batch.mask, overall))
    innovations = white + (shift + scale * white).at[:, 0].set(0)
    return whitening.colour(own, innovations * gains, known, *before)


def _method(channels: Channels, window: int) -> Method:
    def init(key: jax.Array, batch: Batch) -> Params:
        """Only its shapes are used."""
        count, known = len(channels.step), whitening.known_inputs(batch.static, batch.covariates)
        first_row, next_row = whitening.init(key, channels, known.shape[-1])
        directions = projection.init(key, window, count)
        overall = game.overall(batch, projection.project(directions, batch.values))
        touch = AffineCorrection(32, (1, 3), count).init(key, batch.values, batch.mask, overall)
        weights = {"first_row": first_row, "next_row": next_row, "gain": jnp.zeros((2, count))}
        critics = game.init_critics(key, batch, directions.shape[1])
        return weights | {"encoder": directions, "generator": touch} | critics

    return Method(init, (), None, _encode, _decode, fast_compile=True)
