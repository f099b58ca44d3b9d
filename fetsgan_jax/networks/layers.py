"""Small pieces that several networks share."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp


def join_steps(sequence: jax.Array, *others: jax.Array) -> jax.Array:
    """Concatenates features; a [batch, features] array is repeated at every step."""
    batch, steps = sequence.shape[:2]
    spread = [
        jnp.broadcast_to(x[:, None], (batch, steps, x.shape[-1])) if x.ndim == 2 else x
        for x in others
    ]
    return jnp.concatenate([sequence, *spread], -1)


def last_step(sequence: jax.Array, mask: jax.Array) -> jax.Array:
    """[batch, steps, features] at each sequence's last real step."""
    return jnp.take_along_axis(sequence, mask.sum(1)[:, None, None] - 1, axis=1)[:, 0]


def leaky_relu(x: jax.Array) -> jax.Array:
    return jnp.maximum(x, 0.2 * x)


class MLP(nn.Module):
    width: int
    layers: int
    outputs: int
    activation: Callable[[jax.Array], jax.Array] = leaky_relu

    @nn.compact
    def __call__(self, x: jax.Array, dropout_scales: jax.Array | None = None) -> jax.Array:
        """`dropout_scales` [batch, layers, width] multiply the hidden units."""
        for i in range(self.layers):
            x = self.activation(nn.Dense(self.width)(x))
            if dropout_scales is not None:
                x *= dropout_scales[:, i]
        return nn.Dense(self.outputs)(x)
