"""A GRU trained by teacher forcing alone. It predicts each next row as a normal distribution."""

from typing import Any, NamedTuple

import flax.linen as nn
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
from fetsgan_jax.networks.gru import GRUStack
from fetsgan_jax.networks.layers import join_steps

LEAST_SCALE = 1e-3


class NextRow(NamedTuple):
    """A normal distribution with a full covariance, or prices in one row would not go together."""

    mean: jax.Array  # [batch, steps, channels]
    scale: jax.Array
    mixing: jax.Array  # [batch, steps, channels, channels], lower triangular with a diagonal of 1

    def nll(self, x: jax.Array) -> jax.Array:
        independent = (self.mixing * (x - self.mean)[..., None, :]).sum(-1)
        return -jax.scipy.stats.norm.logpdf(independent, 0, self.scale)

    def draw(self, shocks: jax.Array) -> jax.Array:
        scaled = (self.scale * shocks)[..., None]
        return (
            self.mean + jax.scipy.linalg.solve_triangular(self.mixing, scaled, lower=True)[..., 0]
        )


class Forecaster(nn.Module):
    width: int
    layers: int

    @nn.compact
    def __call__(
        self, previous: jax.Array, static: jax.Array, states: jax.Array
    ) -> tuple[NextRow, jax.Array]:
        """Also gives the last states, [batch, layers, width]."""
        x, ends, channels = join_steps(previous, static), [], previous.shape[-1]
        for i in range(self.layers):
            x = GRUStack(self.width, 1)(x, states[:, i : i + 1])
            ends.append(x[:, -1])
        outputs = nn.Dense(channels * (channels + 2), kernel_init=nn.initializers.zeros)(x)
        change, scale, mixing = jnp.split(outputs, [channels, 2 * channels], -1)
        mixing = jnp.tril(mixing.reshape(*change.shape, channels), -1) + jnp.eye(channels)
        return NextRow(
            previous + change, LEAST_SCALE + jax.nn.softplus(scale - 1), mixing
        ), jnp.stack(ends, 1)


def build(config: ConfigDict, codec: RangeCodec, profile: Profile) -> Method:
    network = Forecaster(config.fetsgan.width, config.fetsgan.layers)

    def blank(batch: Batch) -> jax.Array:
        return jnp.zeros((len(batch.mask), network.layers, network.width))

    def init(key: jax.Array, batch: Batch) -> Params:
        return {"forecaster": network.init(key, batch.values, batch.static, blank(batch))}

    def terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        previous = jnp.pad(batch.values[:, :-1], ((0, 0), (1, 0), (0, 0)))
        rows: Any = network.apply(params["forecaster"], previous, batch.static, blank(batch))[0]
        return {"nll": Mean.of(rows.nll(batch.values), batch.observed)}

    def sample(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        def step(carry: tuple, shock: jax.Array) -> tuple[tuple, jax.Array]:
            found: Any = network.apply(params["forecaster"], carry[0], batch.static, carry[1])
            row, states = jnp.clip(found[0].draw(shock[:, None]), -1, 1), found[1]
            return (row, states), row[:, 0]

        shocks = noise.normal(keys, *batch.values.shape[1:]).swapaxes(0, 1)
        start = jnp.zeros_like(batch.values[:, :1]), blank(batch)
        return jax.lax.scan(step, start, shocks)[1].swapaxes(0, 1)

    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(config.train.learning_rate))
    stage = Stage(terms, (Update(("forecaster",), {"nll": 1.0}, optimizer, schedule),))
    phase = Phase(
        "teacher forcing", paper_steps(config, profile), config.train.batch_size, (stage,)
    )
    return Method(init, (phase,), sample)
