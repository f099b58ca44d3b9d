"""Codes for whitened windows: the first row, then the rest along a few orthonormal directions.

Setting those coordinates in white noise leaves it white, so training the directions to reconstruct
well cannot spoil the samples.
"""

import jax
import jax.numpy as jnp

DIRECTIONS = 8


def init(key: jax.Array, steps: int, channels: int) -> jax.Array:
    size = (steps - 1) * channels
    return 0.3 / size**0.5 * jax.random.normal(key, (size, min(DIRECTIONS, size)))


def project(weights: jax.Array, innovations: jax.Array) -> jax.Array:
    """[batch, steps, channels] to [batch, channels + directions]."""
    coordinates = jax.lax.collapse(innovations[:, 1:], 1) @ jnp.linalg.qr(weights)[0]
    return jnp.concatenate([innovations[:, 0], coordinates], -1)


def impose(weights: jax.Array, code: jax.Array, noise: jax.Array) -> jax.Array:
    """The innovations nearest to `noise` that have this code."""
    directions = jnp.linalg.qr(weights)[0]
    first, coordinates = jnp.split(code, [noise.shape[-1]], -1)
    rest = jax.lax.collapse(noise[:, 1:], 1)
    rest += (coordinates - rest @ directions) @ directions.T
    return jnp.concatenate([first, rest], -1).reshape(noise.shape)
