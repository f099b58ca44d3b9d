"""FETSGAN's recurrent networks. Noise is an argument, so each is a pure function.

Sequences are [batch, steps, features]; `static` is [batch, conditions].
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from fetsgan_jax.networks.gru import GRUStack
from fetsgan_jax.networks.layers import MLP, join_steps, last_step


class Encoder(nn.Module):
    """e: a sequence and per-step noise to one code, [batch, latent_size]."""

    width: int
    layers: int
    latent_size: int
    noise_at_head: bool = False
    head_layers: int = 0  # hidden layers between the last state and the code

    @nn.compact
    def __call__(
        self, x: jax.Array, noise: jax.Array, mask: jax.Array, static: jax.Array
    ) -> jax.Array:
        stack = GRUStack(self.width, self.layers)
        if self.noise_at_head:
            hidden = join_steps(stack(join_steps(x, static)), noise)
        else:
            hidden = stack(join_steps(x, noise, static))
        last = last_step(hidden, mask)
        if self.head_layers:
            return MLP(self.width, self.head_layers, self.latent_size)(last)
        return nn.Dense(self.latent_size)(last)


class Generator(nn.Module):
    """g: a code and per-step noise to a sequence in (-1, 1). It never reads its own output."""

    width: int
    layers: int
    channels: int
    noise_at_head: bool = False
    latent_sets_state: bool = False
    head_sees_code: bool = False
    linear_output: bool = False  # no tanh, so that values may leave (-1, 1)

    @nn.compact
    def __call__(self, z: jax.Array, noise: jax.Array, static: jax.Array) -> jax.Array:
        states = None
        if self.latent_sets_state:
            flat = MLP(self.width, 1, self.layers * self.width)(jnp.concatenate([z, static], -1))
            states = jnp.tanh(flat).reshape(len(z), self.layers, self.width)
        stack = GRUStack(self.width, self.layers)
        if self.noise_at_head:
            hidden = join_steps(stack(join_steps(noise[..., :0], z, static), states), noise)
            head: nn.Module = MLP(self.width, 1, self.channels)
        else:
            hidden, head = stack(join_steps(noise, z, static), states), nn.Dense(self.channels)
        values = head(join_steps(hidden, z) if self.head_sees_code else hidden)
        return values if self.linear_output else jnp.tanh(values)


class StepReadout(nn.Module):
    """Outputs at every step from the prefix up to it: d_x, and the evaluators' networks."""

    width: int
    layers: int
    outputs: int = 1
    head_sees_input: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        hidden = GRUStack(self.width, self.layers)(x)
        if self.head_sees_input:
            return MLP(self.width, 1, self.outputs)(join_steps(hidden, x))
        return nn.Dense(self.outputs)(hidden)
