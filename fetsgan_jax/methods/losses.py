"""The losses of Beck and Chakraborty (arXiv:2308.15730). Averaging is left to the caller."""

import chex
import jax
import jax.numpy as jnp


def step_errors(x: jax.Array, reconstruction: jax.Array, observed: jax.Array) -> jax.Array:
    """l_t, the squared distance over observed channels: [..., steps, channels] to [..., steps]."""
    chex.assert_equal_shape([x, reconstruction, observed])
    return jnp.square(jnp.where(observed, x - reconstruction, 0)).sum(-1)


def first_above_threshold(errors: jax.Array, mask: jax.Array, threshold: float) -> jax.Array:
    """Eq. 7: the first real step whose error exceeds `threshold`, or else the worst real step."""
    chex.assert_equal_shape([errors, mask])
    errors = jnp.where(mask, errors, -jnp.inf)
    above = errors > threshold
    return jnp.where(above.any(-1), above.argmax(-1), errors.argmax(-1))


def fat_loss(errors: jax.Array, mask: jax.Array, threshold: float) -> jax.Array:
    """Eq. 6: the error at that step, through which alone the gradient flows."""
    step = first_above_threshold(errors, mask, threshold)
    return jnp.take_along_axis(jnp.where(mask, errors, 0), step[..., None], -1)[..., 0]


def discriminator_loss(real_scores: jax.Array, fake_scores: jax.Array) -> jax.Array:
    """Eqs. 8 and 10 for each score: (1 - real)^2 / 2 + fake^2 / 2."""
    chex.assert_equal_shape([real_scores, fake_scores])
    return 0.5 * (jnp.square(1 - real_scores) + jnp.square(fake_scores))


def generator_loss(fake_scores: jax.Array) -> jax.Array:
    """Eqs. 9 and 11 for each score: (1 - fake)^2 / 2."""
    return 0.5 * jnp.square(1 - fake_scores)


def cross_entropy(logits: jax.Array, real: bool) -> jax.Array:
    """The baselines' loss for each score, had the example been `real`."""
    return jax.nn.softplus(-logits if real else logits)
