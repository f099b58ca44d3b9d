"""Random draws from one key an example, so that the way a batch is sharded changes nothing."""

import jax


def example_keys(key: jax.Array, indices: jax.Array) -> jax.Array:
    return jax.vmap(jax.random.fold_in, (None, 0))(key, indices)


def split(keys: jax.Array, count: int) -> jax.Array:
    """[batch] keys to [count, batch]."""
    return jax.vmap(lambda key: jax.random.split(key, count), out_axes=1)(keys)


def uniform(keys: jax.Array, *shape: int) -> jax.Array:
    """[batch, *shape], uniform on (-1, 1)."""
    return jax.vmap(lambda key: jax.random.uniform(key, shape, minval=-1, maxval=1))(keys)


def normal(keys: jax.Array, *shape: int) -> jax.Array:
    return jax.vmap(lambda key: jax.random.normal(key, shape))(keys)


def dropout_scales(keys: jax.Array, rate: float, *shape: int) -> jax.Array:
    return (uniform(keys, *shape) > 2 * rate - 1) / (1 - rate)
