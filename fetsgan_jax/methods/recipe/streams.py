"""The recipe for noisy series: learn a filter that whitens them, then play FETSGAN on the rest.

The generator writes all of a window's innovations at once and never reads its output. The filter,
frozen by then, turns them into values, and carries its memory from one window to the next.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.data.columns import ColumnCodec
from fetsgan_jax.data.profile import Profile
from fetsgan_jax.data.windows import Batch, Corpus
from fetsgan_jax.methods import noise
from fetsgan_jax.methods.base import Mean, Method, Params, Phase, Stage, Watch
from fetsgan_jax.methods.recipe import game
from fetsgan_jax.methods.recipe.schedule import descent
from fetsgan_jax.networks import projection, whitening
from fetsgan_jax.networks.convolutional import Touch
from fetsgan_jax.networks.predictor import Channels

CONTEXT = 24
STRETCH = 48  # rows of a window that teach the filter as much as all of it would
DROPOUT = 0.1
MOST_GAIN = 0.15
PRIOR_ROWS = 8000  # weight decay acts as a prior, so it is this over the number of rows


def channels_of(codec: ColumnCodec, profile: Profile) -> Channels:
    cells = np.full((codec.channels, 1 + max(len(warp.cells) for warp in codec.warps), 2), np.inf)
    for row, warp in zip(cells, codec.warps, strict=True):
        row[: len(warp.cells)] = warp.cells
    low, high = np.array([warp.range for warp in codec.warps]).T
    facts = [profile.persistence, profile.step_sizes, profile.step_limits, low, high]
    facts += [codec.trending, profile.repeats, cells, codec.channel_bounds]
    facts += [codec.hidden_by] if max(codec.hidden_by) >= 0 else []
    return Channels(*(jax.device_put(np.array(x)) for x in facts))


def _known(batch: Batch) -> jax.Array:
    return whitening.known_inputs(batch.static, batch.covariates)


def _filter_phases(
    config: ConfigDict, channels: Channels, rows: int, first_steps: int, next_steps: int
) -> tuple[Phase, Phase]:
    def first_row_terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        row, known = batch.values[:, 0], _known(batch)[:, 0]
        found = whitening.first_row_surprise(params["first_row"], channels, row, known)
        return {"first_row_surprise": Mean.of(found)}

    def surprise(params: Params, batch: Batch, keys: jax.Array, *, held_out: bool) -> Mean:
        context_keys, dropout_keys = noise.split(keys, 2)
        # Sampling both starts from nothing and continues, so training sees both.
        context_mask = batch.context_mask & (noise.uniform(context_keys, 1) > 0)
        mask = jnp.concatenate([context_mask, batch.mask], 1)
        values = jnp.where(mask[..., None], jnp.concatenate([batch.context, batch.values], 1), 0)
        units, rate = whitening.NEXT_ROW_SIZE.shared, 0.0 if held_out else DROPOUT
        scales = noise.dropout_scales(dropout_keys, rate, units)
        found = whitening.next_row_surprise(
            _filter(channels, params), values, mask, _known(batch), scales
        )
        follows = batch.mask & mask[:, CONTEXT - 1 : -1]
        return Mean.of(found, follows & (batch.held_out == held_out))

    def next_row_terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        return {"next_row_surprise": surprise(params, batch, keys, held_out=False)}

    def score(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        return surprise(params, batch, keys, held_out=True).value

    def decayed(params: Params) -> Params:
        # Exact linear relations, such as an open at the last close, must not shrink.
        return {
            "next_row": {name: not name.endswith(("slopes", "bias")) for name in params["next_row"]}
        }

    rate, count = config.train.learning_rate, len(channels.step)
    window = min(config.data.window, STRETCH)
    first_size = game.fewer_if_large(4 * config.train.batch_size, CONTEXT * count // 2)
    size = game.fewer_if_large(config.train.batch_size, window * count)
    first = descent(("first_row",), {"first_row_surprise": 1.0}, 10 * rate)
    decay = min(PRIOR_ROWS / rows, 10)
    later = descent(("next_row",), {"next_row_surprise": 1.0}, 4 * rate, decay=decay, mask=decayed)
    watch = Watch(score, game.watched_windows(window, count), tolerance=0.05)
    first_stages = (Stage(first_row_terms, (first,)),)
    next_stages = (Stage(next_row_terms, (later,)),)
    return (
        Phase("first rows", first_steps, first_size, first_stages, view=Corpus.first_rows),
        Phase("whitening", next_steps, size, next_stages, watch, lambda x: x.stretches(STRETCH)),
    )


def _filter(channels: Channels, params: Params) -> whitening.Filter:
    return whitening.Filter(channels, params["first_row"], params["next_row"])


def build(config: ConfigDict, codec: ColumnCodec, profile: Profile) -> Method:
    channels, window = channels_of(codec, profile), config.data.window
    touch = Touch(32, (1, 3), codec.channels)

    def init(key: jax.Array, batch: Batch) -> Params:
        keys = jax.random.split(key, 4)
        first_row, next_row = whitening.init(keys[0], channels, _known(batch).shape[-1])
        directions = projection.init(keys[1], window, codec.channels)
        code = projection.project(directions, batch.values)
        return {
            "first_row": first_row,
            "next_row": next_row,
            "gain": jnp.zeros(codec.channels),
            "encoder": directions,
            "generator": touch.init(keys[2], batch.values, batch.mask, game.overall(batch, code)),
            **game.init_critics(keys[3], batch, directions.shape[1]),
        }

    def represent(params: Params, batch: Batch, keys: jax.Array, context: Any = None) -> jax.Array:
        jitter_keys, padding_keys = noise.split(keys, 2)
        jitter = (noise.uniform(jitter_keys, window, codec.channels) + 1) / 2
        frozen = _filter(channels, jax.lax.stop_gradient(params))
        found = whitening.whiten(
            frozen, jnp.where(batch.observed, batch.values, 0), _known(batch), jitter, context
        )
        # White noise in the padding gives short windows' codes the prior's spread too.
        return jnp.where(batch.observed, found, noise.normal(padding_keys, window, codec.channels))

    def generate(params: Params, code: jax.Array, batch: Batch, keys: jax.Array) -> jax.Array:
        white = projection.impose(
            params["encoder"], code, noise.normal(keys, window, codec.channels)
        )
        shift, scale = jnp.asarray(
            touch.apply(params["generator"], white, batch.mask, game.overall(batch, code))
        )
        return white + (shift + scale * white).at[:, 0].set(0)  # the first row is the code's own

    def prior(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        return noise.normal(keys, codec.channels + params["encoder"].shape[1])

    def gains(params: Params, batch: Batch) -> jax.Array:
        """A series needs none until it has run for long enough to drift."""
        age = batch.context_mask.sum(1, keepdims=True) + jnp.arange(window)
        return jnp.exp((age >= CONTEXT)[..., None] * params["gain"])

    def amplify(params: Params, gain: np.ndarray) -> Params:
        return params | {"gain": (params["gain"] + gain).clip(-MOST_GAIN, MOST_GAIN)}

    def encode(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        context = (batch.context, batch.context_mask) if batch.context.shape[1] else None
        innovations = represent(params, batch, keys, context) / gains(params, batch)
        return projection.project(params["encoder"], innovations)

    def decode(params: Params, code: jax.Array, batch: Batch, keys: jax.Array) -> jax.Array:
        innovations = generate(params, code, batch, keys) * gains(params, batch)
        f = _filter(channels, params)
        return whitening.colour(f, innovations, _known(batch), batch.context, batch.context_mask)

    def sample(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        prior_keys, keys = noise.split(keys, 2)
        return decode(params, prior(params, batch, prior_keys), batch, keys)

    players = game.Players(
        represent,
        lambda params, x, batch, keys: projection.project(params["encoder"], x),
        generate,
        prior,
        path=lambda x: jnp.cumsum(x, 1) / (2 * window) ** 0.5,
        measured=codec.channels,
        threshold=0.25,
        blur=0.2,
    )
    first_steps = max(
        min(500 * codec.channels, profile.windows, 8000, 400_000 // codec.channels), 300
    )
    next_steps = min(max(profile.rows // 20, 1000), 2000)
    rate = config.train.learning_rate
    makers = (
        descent(("encoder",), {"fat": 1.0, "latent_fooling": 0.1}, 3 * rate),
        descent(("generator",), {"feature_fooling": 1.0}, rate, momentum=0.5),
    )
    phases = (
        *_filter_phases(config, channels, profile.rows, first_steps, next_steps),
        game.phase(players, config, codec.channels, makers),
    )
    return Method(init, phases, sample, encode, decode, context=CONTEXT, amplify=amplify)
