"""The recipe for whole series with a shape, such as gestures or waves: the code carries it all."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from fetsgan_jax.data.column_codec import ColumnCodec
from fetsgan_jax.data.profile import Profile
from fetsgan_jax.data.windows import Batch
from fetsgan_jax.methods import noise
from fetsgan_jax.methods.base import Mean, Method, Params, Phase, Stage
from fetsgan_jax.methods.recipe import game
from fetsgan_jax.methods.recipe.game import overall
from fetsgan_jax.methods.recipe.schedule import descent, likelihood
from fetsgan_jax.networks import predictor
from fetsgan_jax.networks.convolutional import AffineCorrection
from fetsgan_jax.networks.layers import MLP

RECONSTRUCTION = {"squared_error": 1.0, "fat": 0.03}


def _size(x: jax.Array, batch: Batch) -> jax.Array:
    """Each series' root mean square, [batch, 1, 1].

    A code holds it outright. Left to the networks, it would shrink wherever they are unsure.
    """
    return jnp.sqrt(jnp.square(x).mean((1, 2), keepdims=True, where=batch.observed) + 1e-4)


def least_spacing(real: jax.Array, samples: Callable[[jax.Array], jax.Array]) -> jax.Array:
    """The least noise on the codes that keeps `samples(noise)` as far from `real` as new series.

    An autoencoder of a few dozen series learns them by heart. Each real series' distance to its
    nearest neighbour shows how far an unseen one would lie. The more series, the less is learned by
    heart and the more the noise would blur, so its limit falls with their number.
    """
    real = jax.lax.collapse(real, 1)

    def distances(x: jax.Array) -> jax.Array:
        return (x * x).sum(1)[:, None] + (real * real).sum(1) - 2 * x @ real.T

    def median_distance(spacing: jax.Array) -> jax.Array:
        return jnp.quantile(distances(jax.lax.collapse(samples(spacing), 1)).min(1), ranks)

    ranks = jnp.array([0.1, 0.5])
    wanted = jnp.quantile(jnp.fill_diagonal(distances(real), jnp.inf, inplace=False).min(1), ranks)
    spacings = jnp.linspace(0, min(2, 100 / len(real)), 21)
    found = jax.lax.map(median_distance, spacings)
    return jnp.where((found >= wanted).all(1), spacings, spacings[-1]).min()


def build(config: ConfigDict, codec: ColumnCodec, profile: Profile) -> Method:
    width, latent_size = config.shapes.width, config.shapes.latent_size
    prior_size = predictor.Size(
        config.shapes.prior_width, config.shapes.prior_width // 2, config.shapes.prior_knots
    )
    shape = (config.data.window, codec.channels)
    encoder = MLP(width, 2, 2 * latent_size, nn.silu)
    generator = MLP(width, 3, shape[0] * shape[1], nn.silu)
    touch = AffineCorrection(16, (1,), codec.channels)
    code_channels = predictor.Channels.plain(1 + latent_size, 6.0)

    def init(key: jax.Array, batch: Batch) -> Params:
        keys, x = jax.random.split(key, 5), batch.values
        code, conditions = jnp.zeros((len(x), 1 + latent_size)), overall(batch)
        return {
            "encoder": encoder.init(keys[0], overall(batch, jax.lax.collapse(x, 1))),
            "generator": generator.init(keys[1], overall(batch, code)),
            "texture": touch.init(keys[2], jnp.concatenate([x, x], -1), batch.mask, conditions),
            "prior": predictor.init(keys[3], prior_size, 1 + latent_size, conditions.shape[1]),
            "spacing": jnp.zeros(()),
            **game.init_critics(keys[4], batch, latent_size),
        }

    def represent(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        return jnp.where(batch.observed, batch.values, 0)

    def centre_and_spread(
        params: Params, x: jax.Array, batch: Batch
    ) -> tuple[jax.Array, jax.Array]:
        both = encoder.apply(
            params["encoder"], overall(batch, jax.lax.collapse(x / _size(x, batch), 1))
        )
        centre, spread = jnp.split(jnp.asarray(both), 2, -1)
        return centre, jax.nn.sigmoid(spread - 1) + 1e-6

    def with_size(x: jax.Array, batch: Batch, learned: jax.Array) -> jax.Array:
        return jnp.concatenate([2 * jnp.log(_size(x, batch)[:, 0]), learned], -1)

    def noisy_code(params: Params, x: jax.Array, batch: Batch, keys: jax.Array) -> jax.Array:
        centre, spread = centre_and_spread(params, x, batch)
        return with_size(x, batch, centre + spread * noise.normal(keys, latent_size))

    def outline(params: Params, code: jax.Array, batch: Batch, keys: jax.Array) -> jax.Array:
        flat = generator.apply(params["generator"], overall(batch, code))
        x = jnp.asarray(flat).reshape(-1, *shape)
        return x / _size(x, batch) * jnp.exp(code[:, :1, None] / 2)

    def generate(params: Params, code: jax.Array, batch: Batch, keys: jax.Array) -> jax.Array:
        x, eta = outline(params, code, batch, keys), noise.normal(keys, *shape)
        inputs = jnp.concatenate([x, eta], -1)
        shift, scale = jnp.asarray(
            touch.apply(params["texture"], inputs, batch.mask, overall(batch))
        )
        return x + shift + scale * eta

    def prior(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        frozen, innovations = (
            jax.lax.stop_gradient(params["prior"]),
            noise.normal(keys, 1 + latent_size),
        )
        return predictor.draw_first_row(frozen, code_channels, innovations, overall(batch))

    players = game.Players(
        represent, noisy_code, generate, prior, lambda x: x, measured=1, threshold=0.1, blur=0.01
    )

    def encode(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        x = represent(params, batch, keys)
        return with_size(x, batch, centre_and_spread(params, x, batch)[0])

    def sample(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        prior_keys, spacing_keys, keys = noise.split(keys, 3)
        blur = params["spacing"] * noise.normal(spacing_keys, 1 + latent_size).at[:, 0].set(0)
        return generate(params, prior(params, batch, prior_keys) + blur, batch, keys)

    def calibrate(params: Params, batch: Batch, keys: jax.Array) -> Params:
        def samples(spacing: jax.Array) -> jax.Array:
            def once(keys: jax.Array) -> jax.Array:
                return sample(params | {"spacing": spacing}, batch, keys) * batch.observed

            rounds = noise.split(keys, -(-512 // len(keys)))
            return jax.lax.collapse(jax.vmap(once)(rounds), 0, 2)

        return params | {"spacing": least_spacing(represent(params, batch, keys), samples)}

    def outline_terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        real = represent(params, batch, keys)
        centre, spread = centre_and_spread(params, real, batch)
        divergence = (centre**2 + spread**2 - 1) / 2 - jnp.log(spread)
        found = game.autoencoder_terms(
            players._replace(generate=outline), params, real, batch, keys
        )
        return found | {"code_divergence": Mean.of(divergence.sum(-1))}

    def code_nll(params: Params, batch: Batch, keys: jax.Array, *, held_out: bool) -> Mean:
        code = noisy_code(params, represent(params, batch, keys), batch, keys)
        found = predictor.first_row_nll(params["prior"], code_channels, code, overall(batch))
        return Mean.of(found, batch.held_out[:, 0] == held_out)

    # Few series are soon learned, and then only learned by heart.
    series = min(max(profile.windows, 120), 1000)
    rate, size = config.train.learning_rate, config.train.batch_size
    # The noisier the series, the more a code must pay for detail, or it would store the noise.
    price = 1e-3 + 0.02 * (1 - profile.compressible) ** 2
    # Where all series share nearly all of their course, codes would otherwise not be worth using.
    gain = max(0.1 / max(profile.variety, 1e-4), 1)
    reconstruction = {name: gain * weight for name, weight in RECONSTRUCTION.items()}
    objective = reconstruction | {"code_divergence": price, "latent_fooling": 0.01}
    autoencoder = (
        descent(("encoder", "generator"), objective, 3 * rate),
        game.critic_update("latent_critic", rate / 2),
    )
    fit_prior = descent(("prior",), {"code_nll": 1.0}, 8 * rate)
    # The encoder rests now, or the codes would move away from their prior.
    makers = (
        descent(
            ("generator",),
            reconstruction | {"feature_fooling": 0.01},
            rate / 10,
            momentum=0.5,
        ),
        descent(("texture",), {"feature_fooling": 1.0}, rate / 2, momentum=0.5),
    )
    phases = (
        Phase("autoencoder", 12 * series, size, (Stage(outline_terms, autoencoder),)),
        Phase("prior", 4 * series, 4 * size, *likelihood(code_nll, fit_prior, 2048)),
        game.phase(players, config, codec.channels, makers),
    )
    return Method(init, phases, sample, encode, generate, calibrate=calibrate, fast_compile=True)
