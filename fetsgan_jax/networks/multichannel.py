"""The multichannel GAN's networks. Stacks are [batch, steps, channels]."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from fetsgan_jax.networks.layers import MLP

FILTERS, KERNELS, PATCH_KERNEL = (32, 64, 128), (3, 7, 3), 4


@jax.custom_jvp
def elu(x: jax.Array) -> jax.Array:
    """As `nn.elu`, with a slope that follows from the result, so that less is kept for it."""
    return jnp.maximum(x, jnp.exp(jnp.minimum(x, 0)) - 1)


elu.defjvps(lambda tangent, result, _: tangent * jnp.minimum(result + 1, 1))


class Conv(nn.Module):
    """Stride 1 and no padding, on [steps, batch, features]. On a CPU, XLA's own is far slower."""

    features: int
    size: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        steps, inputs, taps = len(x) - self.size + 1, x.shape[-1], range(self.size)
        shape = self.size, inputs, self.features
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        if inputs == 1:
            return sum((x[i : i + steps] * kernel[i] for i in taps), bias)
        if self.features == 1:  # shifting the few results costs less than the many inputs
            by_tap = x @ kernel[..., 0].T
            return sum((by_tap[i : i + steps, :, i : i + 1] for i in taps), bias)
        spans = jnp.concatenate([x[i : i + steps] for i in taps], -1)
        return spans @ jax.lax.collapse(kernel, 0, 2) + bias


class Generator(nn.Module):
    """From one channel, [batch, steps]. The baselines' has neither convolution nor skip."""

    channels: int
    width: int
    dense_only: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        hidden = x
        if not self.dense_only:
            padded = jnp.pad(x.T, ((1, 1), (0, 0)), "edge")[..., None]
            hidden = jax.lax.collapse(nn.selu(Conv(self.channels, 3)(padded)).swapaxes(0, 1), 1)
        flat = MLP(self.width, 3, x.shape[1] * self.channels, nn.selu)(hidden)
        stack = flat.reshape(*x.shape, self.channels)
        return stack if self.dense_only else stack + x[..., None]


class Trunk(nn.Module):
    filters: tuple[int, ...]

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """Gives [steps, batch, features]."""
        x = x.swapaxes(0, 1)
        for features, size in zip(self.filters, KERNELS, strict=True):
            x = elu(Conv(features, size)(x))
        return x


class StackCritic(nn.Module):
    """D1: a logit for each stack."""

    filters: tuple[int, ...] = FILTERS

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return nn.Dense(1)(jax.lax.collapse(Trunk(self.filters)(x).swapaxes(0, 1), 1))[:, 0]


class DenseCritic(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return MLP(self.width, 3, 1, elu)(jax.lax.collapse(x, 1))[:, 0]


class PatchCritic(nn.Module):
    """A logit for each patch of one channel, from [batch, steps]."""

    filters: tuple[int, ...] = FILTERS

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return Conv(1, PATCH_KERNEL)(Trunk(self.filters)(x[..., None]))[..., 0].T


# One for each channel, with weights of its own: [channels, batch, patches].
PatchCritics = nn.vmap(
    PatchCritic, in_axes=2, variable_axes={"params": 0}, split_rngs={"params": True}
)
