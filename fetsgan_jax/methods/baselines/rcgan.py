"""RCGAN (Esteban, Hyland and Rätsch, 2017), at the size of FETSGAN's networks."""

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from fetsgan_jax.data.profile import Profile
from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.data.windows import Batch
from fetsgan_jax.methods import noise
from fetsgan_jax.methods.base import Mean, Method, Params, Phase, Stage, Update
from fetsgan_jax.methods.fetsgan import paper_steps, schedule
from fetsgan_jax.methods.losses import cross_entropy
from fetsgan_jax.networks.layers import join_steps
from fetsgan_jax.networks.recurrent import StepReadout


def build(config: ConfigDict, codec: RangeCodec, profile: Profile) -> Method:
    generator = StepReadout(config.fetsgan.width, config.fetsgan.layers, codec.channels)
    critic = StepReadout(config.fetsgan.width, config.fetsgan.layers)

    def step_noise(batch: Batch, keys: jax.Array) -> jax.Array:
        return join_steps(
            noise.normal(keys, batch.mask.shape[1], config.rcgan.noise_size), batch.static
        )

    def init(key: jax.Array, batch: Batch) -> Params:
        first, second = jax.random.split(key)
        return {
            "generator": generator.init(
                first, step_noise(batch, jax.random.split(key, len(batch.mask)))
            ),
            "critic": critic.init(second, join_steps(batch.values, batch.static)),
        }

    def sample(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        return jnp.tanh(jnp.asarray(generator.apply(params["generator"], step_noise(batch, keys))))

    def terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        real, fake = (
            jnp.asarray(
                critic.apply(params["critic"], join_steps(x * batch.observed, batch.static))
            )[..., 0]
            for x in (batch.values, sample(params, batch, keys))
        )
        return {
            "critic": Mean.of(cross_entropy(real, True) + cross_entropy(fake, False), batch.mask),
            "fooling": Mean.of(cross_entropy(fake, True), batch.mask),
        }

    adam = optax.adam(config.train.learning_rate, b1=0.5)
    updates = (
        Update(("generator",), {"fooling": 1.0}, adam, schedule),
        Update(("critic",), {"critic": 1.0}, adam, schedule),
    )
    phase = Phase(
        "rcgan", paper_steps(config, profile), config.train.batch_size, (Stage(terms, updates),)
    )
    return Method(init, (phase,), sample)
