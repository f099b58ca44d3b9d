"""How the recipe trains: its optimiser, and its watch on a likelihood."""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import optax

from fetsgan_jax.data.windows import Batch
from fetsgan_jax.methods.base import EarlyStopping, Mean, Params, Stage, Update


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
    clip: float = 0.0,
) -> Update:
    """AdamW on that schedule. With `clip`, no gradient's norm is above it."""
    adam = optax.adamw(rate, momentum, 0.99, weight_decay=decay)
    if clip:
        adam = optax.chain(optax.clip_by_global_norm(clip), adam)
    return Update(groups, loss, adam, warm_cosine)


def likelihood(
    nll: Callable[..., Mean], update: Update, watched: int
) -> tuple[tuple[Stage], EarlyStopping]:
    """Lowers `nll(params, batch, keys, held_out=False)`, and watches it where held out."""
    (name,) = update.loss

    def terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        return {name: nll(params, batch, keys, held_out=False)}

    def score(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        return nll(params, batch, keys, held_out=True).value

    return (Stage(terms, (update,)),), EarlyStopping(score, watched, tolerance=0.05)
