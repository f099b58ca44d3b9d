"""FETSGAN's losses and discriminators, for any encoder and generator."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from fetsgan_jax.data.windows import Batch
from fetsgan_jax.methods import losses, noise
from fetsgan_jax.methods.base import EarlyStopping, Mean, Params, Phase, Stage, Update
from fetsgan_jax.methods.recipe.schedule import descent
from fetsgan_jax.networks.convolutional import Critic, with_neighbours
from fetsgan_jax.networks.layers import MLP

CRITIC, LATENT_CRITIC = Critic(32), MLP(64, 2, 1)
CRITIC_DECAY, STEPS = 0.3, 400
PROBES = 64  # filters of each kind
WATCHED_ROWS = 1024 * 24
USUAL_VALUES, FEWEST_EXAMPLES = 1000, 8


class Players(NamedTuple):
    """Each of the first four takes the parameters first and (batch, keys) last."""

    represent: Callable[[Params, Batch, jax.Array], jax.Array]  # real windows, as `generate` writes
    encode: Callable[[Params, jax.Array, Batch, jax.Array], jax.Array]
    generate: Callable[[Params, jax.Array, Batch, jax.Array], jax.Array]
    prior: Callable[[Params, Batch, jax.Array], jax.Array]
    path: Callable[[jax.Array], jax.Array]  # what reconstruction compares, with spread near 1
    measured: int  # leading entries of a code that are read off the window; d_z judges the rest
    threshold: float  # FAT's, as a share of that variance
    blur: float  # noise on all that d_x sees, so that it cannot learn real windows by heart

    def draw(self, params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        prior_keys, keys = noise.split(keys, 2)
        return self.generate(params, self.prior(params, batch, prior_keys), batch, keys)


def overall(batch: Batch, *features: jax.Array) -> jax.Array:
    """What holds for a whole window: any `features`, its static conditions and its length."""
    return jnp.concatenate([*features, batch.static, batch.mask.mean(1, keepdims=True) - 0.5], -1)


def init_critics(key: jax.Array, batch: Batch, learned: int) -> Params:
    code = jnp.zeros((len(batch.mask), learned))
    feature_key, latent_key = jax.random.split(key)
    return {
        "feature_critic": CRITIC.init(feature_key, batch.values, batch.mask, overall(batch)),
        "latent_critic": LATENT_CRITIC.init(latent_key, overall(batch, code)),
    }


def critic_update(name: str, rate: float) -> Update:
    return descent((name,), {name: 1.0}, 2 * rate, momentum=0.5, decay=CRITIC_DECAY)


def autoencoder_terms(
    players: Players, params: Params, real: jax.Array, batch: Batch, keys: jax.Array
) -> dict[str, Mean]:
    code_keys, noise_keys, prior_keys = noise.split(keys, 3)
    code = players.encode(params, real, batch, code_keys)
    rebuilt = players.generate(params, code, batch, noise_keys)
    errors = losses.step_errors(players.path(real), players.path(rebuilt), batch.observed)
    errors /= real.shape[-1]
    learned = code[:, players.measured :]
    prior_scores, code_scores = (
        jnp.asarray(LATENT_CRITIC.apply(params["latent_critic"], overall(batch, z)))
        for z in (noise.normal(prior_keys, learned.shape[-1]), learned)
    )
    return {
        "fat": Mean.of(losses.fat_loss(errors, batch.mask, players.threshold)),
        "squared_error": Mean.of(errors, batch.mask),
        "latent_critic": Mean.of(losses.discriminator_loss(prior_scores, code_scores)),
        "latent_fooling": Mean.of(losses.generator_loss(code_scores)),
    }


def terms(players: Players, params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
    key = iter(noise.split(keys, 5))

    def scores(x: jax.Array) -> tuple:
        x += players.blur * noise.normal(next(key), *x.shape[1:])
        return tuple(CRITIC.apply(params["feature_critic"], x, batch.mask, overall(batch)))

    def per_window(at_steps: jax.Array, whole: jax.Array) -> Mean:
        return Mean.of(at_steps.mean(1, where=batch.mask) + whole)

    real = players.represent(params, batch, next(key))
    real_scores, fake_scores = scores(real), scores(players.draw(params, batch, next(key)))
    return autoencoder_terms(players, params, real, batch, next(key)) | {
        "feature_critic": per_window(
            *map(losses.discriminator_loss, real_scores, fake_scores, strict=True)
        ),
        "feature_fooling": per_window(*map(losses.generator_loss, fake_scores)),
    }


def distance(players: Players, params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
    """A cheap score: how far real and generated windows lie apart under fixed random filters.

    A window is summarised by its mean rectified response to each filter. The score compares the
    summaries' means and spreads, in units of the real spread, so a collapse shows too.
    """
    real_keys, fake_keys = noise.split(keys, 2)
    filter_key, bias_key = jax.random.split(jax.random.key(0))
    of_levels, of_changes = jax.random.normal(filter_key, (2, 9, batch.values.shape[-1], PROBES))
    filters = jnp.concatenate([of_levels, of_changes - of_changes.mean(0)], -1)
    filters = jax.lax.collapse(filters, 0, 2) / (9 * batch.values.shape[-1]) ** 0.5
    biases = jnp.pad(0.5 * jax.random.normal(bias_key, (PROBES,)), (0, PROBES))

    def summary(x: jax.Array) -> jax.Array:
        spans = with_neighbours(with_neighbours(jnp.where(batch.observed, x, 0), 1), 3)
        return jax.nn.relu(spans @ filters + biases).mean(1, where=batch.mask[..., None])

    real = summary(players.represent(params, batch, real_keys))
    fake = summary(players.draw(params, batch, fake_keys))
    gaps = jnp.square(real.mean(0) - fake.mean(0)) + jnp.square(real.std(0) - fake.std(0))
    return (gaps / (real.var(0) + 1e-6)).mean()


def fewer_if_large(count: int, values: int) -> int:
    """So many examples, or a half, a quarter and so on where each has very many `values`."""
    halvings = max(math.ceil(math.log2(values / USUAL_VALUES)), 0)
    return max(count >> halvings, min(count, FEWEST_EXAMPLES))


def watched_windows(window: int, channels: int) -> int:
    return fewer_if_large(min(max(WATCHED_ROWS // window, 512), 1024), window * channels)


def phase(players: Players, config: ConfigDict, channels: int, makers: tuple[Update, ...]) -> Phase:
    """`makers` train the encoder and generator against both discriminators."""
    rate = config.train.learning_rate
    critics = (critic_update(name, rate) for name in ("feature_critic", "latent_critic"))
    stage = Stage(partial(terms, players), (*makers, *critics))
    window = config.data.window
    stopping = EarlyStopping(
        partial(distance, players), watched_windows(window, channels), tolerance=0.002
    )
    size = fewer_if_large(config.train.batch_size, window * channels)
    return Phase("fetsgan", STEPS, size, (stage,), stopping)
