"""FETSGAN as published (arXiv:2308.15730), its two ablations and its authors' departures."""

import math

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from fetsgan_jax.data.profile import Profile
from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.data.windows import Batch
from fetsgan_jax.methods import losses, noise
from fetsgan_jax.methods.base import Mean, Method, Params, Phase, Stage, Update
from fetsgan_jax.networks.layers import MLP, join_steps
from fetsgan_jax.networks.recurrent import Encoder, Generator, StepReadout


def schedule(step: jax.Array, steps: jax.Array) -> jax.Array:
    """Constant, then falling exponentially to a tenth over the last 10% of the steps."""
    last = jnp.maximum(steps // 10, 1)
    return 0.1 ** (jnp.maximum(step - (steps - last), 0) / last)


def sudden_schedule(step: jax.Array, steps: jax.Array) -> jax.Array:
    """The authors' code: constant, then a tenth of that for the last 20% of the steps."""
    return jnp.where(step < 0.8 * steps, 1.0, 0.1)


def paper_steps(config: ConfigDict, profile: Profile) -> int:
    return config.fetsgan.epochs * math.ceil(profile.windows / config.train.batch_size)


def build(
    config: ConfigDict,
    codec: RangeCodec,
    profile: Profile,
    *,
    fat: bool = True,
    feature_critic: bool = True,
) -> Method:
    c = config.fetsgan
    encoder = Encoder(c.width, c.layers, c.latent_size, c.noise_at_head, c.encoder_head_layers)
    generator = Generator(
        c.width,
        c.layers,
        codec.channels,
        c.noise_at_head,
        c.latent_sets_state,
        c.head_sees_code,
        c.linear_output,
    )
    critic = StepReadout(c.width, c.layers, head_sees_input=c.critic_head_sees_input)
    latent_critic = MLP(c.latent_critic_width, c.latent_critic_layers, 1)

    def step_noise(batch: Batch, keys: jax.Array) -> jax.Array:
        return noise.uniform(keys, batch.mask.shape[1], c.noise_size)

    def init(key: jax.Array, batch: Batch) -> Params:
        keys = jax.random.split(key, 4)
        x, static = batch.values, batch.static
        z, eta = jnp.zeros((len(x), c.latent_size)), jnp.zeros((*x.shape[:2], c.noise_size))
        params = {
            "encoder": encoder.init(keys[0], x, eta, batch.mask, static),
            "generator": generator.init(keys[1], z, eta, static),
            "latent_critic": latent_critic.init(keys[2], jnp.concatenate([z, static], -1)),
        }
        if feature_critic:
            params["feature_critic"] = critic.init(keys[3], join_steps(x, static))
        return params

    def encode(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        x = jnp.where(batch.observed, batch.values, 0)
        eta = step_noise(batch, keys)
        return jnp.asarray(encoder.apply(params["encoder"], x, eta, batch.mask, batch.static))

    def decode(params: Params, z: jax.Array, batch: Batch, keys: jax.Array) -> jax.Array:
        eta = step_noise(batch, keys)
        return jnp.asarray(generator.apply(params["generator"], z, eta, batch.static))

    def sample(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        prior_keys, noise_keys = noise.split(keys, 2)
        return decode(params, noise.uniform(prior_keys, c.latent_size), batch, noise_keys)

    def score_steps(params: Params, x: jax.Array, batch: Batch, keys: jax.Array) -> jax.Array:
        if c.critic_input_noise:
            x += c.critic_input_noise * noise.normal(keys, *x.shape[1:])
        inputs = join_steps(jnp.where(batch.observed, x, 0), batch.static)
        return jnp.squeeze(jnp.asarray(critic.apply(params["feature_critic"], inputs)), -1)

    def score_codes(params: Params, z: jax.Array, batch: Batch, keys: jax.Array) -> jax.Array:
        scales = None
        if rate := c.latent_critic_dropout:
            scales = noise.dropout_scales(keys, rate, latent_critic.layers, latent_critic.width)
        # Seeing the conditions makes the codes match the prior within each class.
        inputs = jnp.concatenate([z, batch.static], -1)
        return jnp.asarray(latent_critic.apply(params["latent_critic"], inputs, scales))

    def terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        def over_steps(loss: jax.Array) -> Mean:
            if c.mean_losses:
                return Mean.of(loss, batch.mask)
            return Mean.of(jnp.where(batch.mask, loss, 0).sum(1))

        key = iter(noise.split(keys, 8))
        code = encode(params, batch, next(key))
        reconstruction = decode(params, code, batch, next(key))
        errors = losses.step_errors(batch.values, reconstruction, batch.observed)
        if c.mean_over_channels:
            errors /= codec.channels
        prior = noise.uniform(next(key), c.latent_size)
        prior_scores, code_scores = (
            score_codes(params, z, batch, next(key)) for z in (prior, code)
        )
        found = {
            "fat": Mean.of(losses.fat_loss(errors, batch.mask, c.threshold)),
            "squared_error": over_steps(errors),
            "latent_critic": Mean.of(losses.discriminator_loss(prior_scores, code_scores)),
            "latent_fooling": Mean.of(losses.generator_loss(code_scores)),
        }
        if feature_critic:
            fake = sample(params, batch, next(key)) if c.judge_prior_samples else reconstruction
            real_scores = score_steps(params, batch.values, batch, next(key))
            fake_scores = score_steps(params, fake, batch, next(key))
            found["feature_critic"] = over_steps(
                losses.discriminator_loss(real_scores, fake_scores)
            )
            found["feature_fooling"] = over_steps(losses.generator_loss(fake_scores))
        return found

    rate, decay = config.train.learning_rate, sudden_schedule if c.sudden_decay else schedule
    objective = {
        "fat" if fat else "squared_error": c.reconstruction_weight,
        "latent_fooling": c.fooling_weight,
    }
    critics = ["latent_critic"]
    if feature_critic:
        objective["feature_fooling"] = c.feature_weight * c.fooling_weight
        critics.append("feature_critic")
    updates = (
        Update(("encoder", "generator"), objective, optax.adam(rate), decay),
        *(
            Update((name,), {name: 1.0}, optax.adam(c.critic_rate_ratio * rate), decay)
            for name in critics
        ),
    )
    phase = Phase(
        "fetsgan", paper_steps(config, profile), config.train.batch_size, (Stage(terms, updates),)
    )
    return Method(init, (phase,), sample, encode, decode)
