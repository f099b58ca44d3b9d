"""Dilated convolutions, written as matrix products, which XLA runs faster on a CPU."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from fetsgan_jax.networks.layers import leaky_relu


def with_neighbours(x: jax.Array, distance: int) -> jax.Array:
    """[batch, steps, features] to three times the features: before, here and after."""
    padded, steps = jnp.pad(x, ((0, 0), (distance, distance), (0, 0))), x.shape[1]
    return jnp.concatenate([padded[:, :steps], x, padded[:, 2 * distance :]], -1)


class ConvStack(nn.Module):
    """Residual layers of kernel 3. Padding is zeroed before each, so it changes nothing."""

    width: int
    dilations: tuple[int, ...]

    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array, overall: jax.Array) -> jax.Array:
        """`overall` [batch, features] holds for the whole window."""
        x = jnp.concatenate([x, jnp.abs(x) - 0.8], -1)  # sizes, or volatility is slow to be seen
        hidden = nn.Dense(self.width)(x) + nn.Dense(self.width, use_bias=False)(overall)[:, None]
        for distance in self.dilations:
            active = jnp.where(mask[..., None], leaky_relu(hidden), 0)
            hidden += nn.Dense(self.width)(with_neighbours(active, distance))
        return leaky_relu(hidden)


class Critic(nn.Module):
    """d_x: a score for each step, [batch, steps], and one for the window, [batch].

    It starts undecided, at 1/2, or a short game would go on unlearning its first random opinions.
    """

    width: int

    @nn.compact
    def __call__(
        self, x: jax.Array, mask: jax.Array, overall: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        hidden = ConvStack(self.width, (1, 3))(x, mask, overall)
        pooled = leaky_relu(nn.Dense(self.width)(hidden.mean(1, where=mask[..., None])))
        at_steps, whole = (
            0.5 + nn.Dense(1, kernel_init=nn.initializers.zeros)(x)[..., 0]
            for x in (hidden, pooled)
        )
        return at_steps, whole


class AffineCorrection(nn.Module):
    """A shift and a scale for every value, [2, batch, steps, channels], zero until trained."""

    width: int
    dilations: tuple[int, ...]
    channels: int

    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array, overall: jax.Array) -> jax.Array:
        hidden = ConvStack(self.width, self.dilations)(x, mask, overall)
        both = nn.Dense(2 * self.channels, kernel_init=nn.initializers.zeros)(hidden)
        return jnp.stack(jnp.split(0.1 * both, 2, -1))
