"""A method's `sample`, `encode` and `decode`, compiled for blocks of windows on all devices."""

import functools
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fetsgan_jax.data.windows import Batch
from fetsgan_jax.methods.base import Params
from fetsgan_jax.runtime.cache import cached_jit, quick_compilation
from fetsgan_jax.runtime.devices import BATCH_AXIS

BLOCK = 256  # windows on a device at a time; with one shape, a new count compiles nothing


class Frame(NamedTuple):
    """What is settled about each window before its values are."""

    numbers: Any  # [count, 2], of its series and of itself within that, which set its noise
    lengths: Any  # [count]
    static: Any  # [count, conditions]
    covariates: Any  # [count, steps, covariates]

    def batch(self, channels: int) -> Batch:
        mask = jnp.arange(self.covariates.shape[1]) < self.lengths[:, None]
        values = jnp.zeros((*mask.shape, channels))
        return Batch(
            values=values,
            mask=mask,
            observed=jnp.broadcast_to(mask[..., None], values.shape),
            static=self.static,
            covariates=self.covariates * mask[..., None],
            held_out=jnp.zeros_like(mask),
        )


Run = Callable[[int, Any, Frame], np.ndarray]  # from the seed and any inputs


def on_values(function: Callable[[Params, Batch, jax.Array], jax.Array]) -> Callable:
    """For `compile_blocks`: the inputs become the batch's values."""
    return lambda params, values, batch, keys: function(params, batch._replace(values=values), keys)


def compile_blocks(
    function: Callable[[Params, Any, Batch, jax.Array], jax.Array],
    channels: int,
    fast_compile: bool,
) -> Callable[[Params], Run]:
    """`function(params, inputs, batch, keys)`. Other parameters compile nothing anew."""
    mesh = jax.sharding.Mesh(np.array(jax.local_devices()), BATCH_AXIS)
    split = jax.P(BATCH_AXIS)

    options = quick_compilation if fast_compile else dict

    @functools.partial(cached_jit, options=options, devices=jax.local_devices())
    @jax.shard_map(mesh=mesh, in_specs=(jax.P(), jax.P(), split), out_specs=split, check_vma=False)
    def on_devices(params: Params, seed: jax.Array, rows: tuple) -> jax.Array:
        def key(numbers: jax.Array) -> jax.Array:
            return jax.random.fold_in(
                jax.random.fold_in(jax.random.key(seed), numbers[0]), numbers[1]
            )

        inputs, frame = rows
        return function(params, inputs, frame.batch(channels), jax.vmap(key)(frame.numbers))

    def run(params: Params, seed: int, inputs: Any, frame: Frame) -> np.ndarray:
        count, size, parts = len(frame.lengths), BLOCK * mesh.size, []
        for start in range(0, count, size):
            picks = np.arange(start, start + size).clip(max=count - 1)
            rows = jax.tree.map(itemgetter(picks), (inputs, frame))
            parts.append(on_devices(params, np.uint32(seed), rows))
        return np.concatenate([np.asarray(part) for part in parts])[:count]

    everywhere = jax.NamedSharding(mesh, jax.P())
    return lambda params: functools.partial(run, jax.device_put(params, everywhere))
