"""The recipe's optimiser."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import optax

from fetsgan_jax.methods.base import Update


def warm_cosine(step: jax.Array, steps: jax.Array) -> jax.Array:
    """A short warm-up from a tenth, then a cosine fall to a twentieth."""
    warm_up = jnp.minimum(steps // 10, 50)
    falling = 0.525 + 0.475 * jnp.cos(jnp.pi * (step - warm_up) / (steps + 1 - warm_up))
    return jnp.where(step < warm_up, 0.1 + 0.9 * step / jnp.maximum(warm_up, 1), falling)


def descent(
    groups: tuple[str, ...],
    loss: Mapping[str, float],
    rate: float,
    *,
    momentum: float = 0.9,
    decay: float = 0.0,
    mask: Any = None,
) -> Update:
    adam = optax.adamw(rate, momentum, 0.99, weight_decay=decay, mask=mask)
    return Update(groups, loss, adam, warm_cosine)
