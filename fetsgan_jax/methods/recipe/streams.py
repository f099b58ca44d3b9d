"""The recipe for noisy series: learn a filter that whitens them, then play FETSGAN on the rest.

The generator writes all of a window's innovations at once and never reads its output. The filter,
frozen by then, turns them into values, and carries its memory from one window to the next.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.data.column_codec import ColumnCodec
from fetsgan_jax.data.profile import Profile
from fetsgan_jax.data.windows import Batch, Corpus
from fetsgan_jax.methods import noise
from fetsgan_jax.methods.base import Mean, Method, Params, Phase
from fetsgan_jax.methods.recipe import game
from fetsgan_jax.methods.recipe.schedule import descent, likelihood
from fetsgan_jax.networks import projection, whitening
from fetsgan_jax.networks.convolutional import AffineCorrection
from fetsgan_jax.networks.predictor import Channels

CONTEXT = 24
STRETCH = 48  # rows of a window that teach the filter as much as all of it would
MOST_GAIN = 0.15
PRIOR_ROWS = 8000  # weight decay acts as a prior, so it is this over the number of rows


def channels_of(codec: ColumnCodec, profile: Profile) -> Channels:
    cells = np.full((codec.channels, 1 + max(len(warp.cells) for warp in codec.warps), 2), np.inf)
    for row, warp in zip(cells, codec.warps, strict=True):
        row[: len(warp.cells)] = warp.cells
    low, high = np.array([warp.range for warp in codec.warps]).T
    facts = [profile.persistence, profile.step_sizes, profile.step_limits, low, high]
    facts += [codec.trending, profile.repeats, cells, codec.channel_bounds, profile.contrasts]
    facts += [codec.hidden_by] if max(codec.hidden_by) >= 0 else []
    return Channels(*(jax.device_put(np.array(x)) for x in facts))


def _known(batch: Batch) -> jax.Array:
    return whitening.known_inputs(batch.static, batch.covariates)


def _first_rows(config: ConfigDict, channels: Channels, profile: Profile) -> Phase:
    def nll(params: Params, batch: Batch, keys: jax.Array, *, held_out: bool) -> Mean:
        row, known = batch.values[:, 0], _known(batch)[:, 0]
        found = whitening.first_row_nll(params["first_row"], channels, row, known)
        return Mean.of(found, batch.held_out[:, 0] == held_out)

    count = len(channels.step)
    steps = max(min(500 * count, profile.windows, 4000, 400_000 // count), 300)
    size = game.fewer_if_large(8 * config.train.batch_size, CONTEXT * count // 2)
    update = descent(("first_row",), {"first_row_nll": 1.0}, 10 * config.train.learning_rate)
    # A few hundred rows are learned by heart within a hundred steps.
    stages, stopping = likelihood(nll, update, game.fewer_if_large(2048, CONTEXT * count))
    stopping = stopping._replace(every=20, patience=40)
    return Phase("first rows", steps, size, stages, stopping, Corpus.first_rows)


def _next_rows(config: ConfigDict, channels: Channels, profile: Profile) -> Phase:
    def nll(params: Params, batch: Batch, keys: jax.Array, *, held_out: bool) -> Mean:
        # Sampling both starts from nothing and continues, so training sees both.
        context_mask = batch.context_mask & (noise.uniform(keys, 1) > 0)
        mask = jnp.concatenate([context_mask, batch.mask], 1)
        values = jnp.where(mask[..., None], jnp.concatenate([batch.context, batch.values], 1), 0)
        found = whitening.next_row_nll(_filter(channels, params), values, mask, _known(batch))
        follows = batch.mask & mask[:, CONTEXT - 1 : -1]
        return Mean.of(found, follows & (batch.held_out == held_out))

    def decayed(params: Params) -> Params:
        # Exact linear relations, such as an open at the last close, must not shrink.
        return {
            "next_row": {name: not name.endswith(("slopes", "bias")) for name in params["next_row"]}
        }

    window, count = min(config.data.window, STRETCH), len(channels.step)
    steps = max(min(profile.rows // 8, 4000, 500_000 // count), 1000)
    size = game.fewer_if_large(config.train.batch_size, window * count)
    rate, decay = 4 * config.train.learning_rate, min(PRIOR_ROWS / profile.rows, 10)
    update = descent(("next_row",), {"next_row_nll": 1.0}, rate, decay=decay, mask=decayed)
    stages, stopping = likelihood(nll, update, game.watched_windows(window, count))
    return Phase("whitening", steps, size, stages, stopping, lambda x: x.stretches(STRETCH))


def _filter(channels: Channels, params: Params) -> whitening.Filter:
    return whitening.Filter(channels, params["first_row"], params["next_row"])


def build(config: ConfigDict, codec: ColumnCodec, profile: Profile) -> Method:
    channels, window = channels_of(codec, profile), config.data.window
    touch = AffineCorrection(32, (1, 3), codec.channels)

    def init(key: jax.Array, batch: Batch) -> Params:
        keys = jax.random.split(key, 4)
        first_row, next_row = whitening.init(keys[0], channels, _known(batch).shape[-1])
        directions = projection.init(keys[1], window, codec.channels)
        code = projection.project(directions, batch.values)
        return {
            "first_row": first_row,
            "next_row": next_row,
            "gain": jnp.zeros((2, codec.channels)),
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
        age = batch.context_mask.sum(1, keepdims=True) + jnp.arange(window)
        young, old = params["gain"]
        return jnp.exp((age > 0)[..., None] * jnp.where(age[..., None] < CONTEXT, young, old))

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
    rate = config.train.learning_rate
    makers = (
        descent(("encoder",), {"fat": 1.0, "latent_fooling": 0.1}, 3 * rate),
        # Little is left to correct, and a faster generator follows d_x's errors too.
        descent(("generator",), {"feature_fooling": 1.0}, rate / 5, momentum=0.5),
    )
    phases = (
        _first_rows(config, channels, profile),
        _next_rows(config, channels, profile),
        game.phase(players, config, codec.channels, makers),
    )
    return Method(
        init, phases, sample, encode, decode, context=CONTEXT, amplify=amplify, fast_compile=True
    )
