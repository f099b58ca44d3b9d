"""A method's `sample`, `encode` and `decode`, compiled for blocks of windows on all devices."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fetsgan_jax.data.windows import Batch
from fetsgan_jax.methods.base import Params
from fetsgan_jax.methods.noise import example_keys
from fetsgan_jax.runtime import BATCH_AXIS, replicate

# Windows on a device at a time. With only these shapes, a new count compiles nothing.
SMALL_BLOCK, BLOCK = 1, 256
FEW = 16  # up to this many take the small block, so that one long series costs only itself


class Frame(NamedTuple):
    """What is settled about each window before its values are."""

    lengths: Any  # [count]
    static: Any  # [count, conditions]
    covariates: Any  # [count, steps, covariates]
    context: Any  # [count, rows, channels]

    def batch(self) -> Batch:
        mask = jnp.arange(self.covariates.shape[1]) < self.lengths[:, None]
        values = jnp.zeros((*mask.shape, self.context.shape[-1]))
        return Batch(
            values=values,
            mask=mask,
            observed=jnp.broadcast_to(mask[..., None], values.shape),
            static=self.static,
            covariates=self.covariates * mask[..., None],
            context=jnp.nan_to_num(self.context),
            context_mask=~jnp.isnan(self.context).any(-1),
            held_out=jnp.zeros_like(mask),
        )


def compile_blocks(
    function: Callable[[Params, Any, Batch, jax.Array], jax.Array], params: Params
) -> Callable[[tuple[int, int], Any, Frame], np.ndarray]:
    """Gives `run(seeds, inputs, frame)`, which is `function(params, inputs, batch, keys)`.

    A window's key comes from the two seeds and its index.
    """
    devices = jax.local_devices()
    params = replicate(params, devices)

    def on_device(params: Params, seeds: jax.Array, rows: tuple) -> jax.Array:
        indices, inputs, frame = rows
        keys = example_keys(jax.random.fold_in(jax.random.key(seeds[0]), seeds[1]), indices)
        return function(params, inputs, frame.batch(), keys)

    mapped = jax.pmap(on_device, BATCH_AXIS, in_axes=(0, None, 0), devices=devices)

    def run(seeds: tuple[int, int], inputs: Any, frame: Frame) -> np.ndarray:
        count = len(frame.lengths)
        rows, block = (np.arange(count), inputs, frame), SMALL_BLOCK if count <= FEW else BLOCK
        size, parts = block * len(devices), []
        for start in range(0, count, size):
            picks = np.arange(start, start + size).clip(max=count - 1).reshape(-1, block)
            parts.append(
                mapped(params, np.array(seeds, np.uint32), jax.tree.map(itemgetter(picks), rows))
            )
        whole = np.concatenate([np.asarray(part) for part in parts])
        return whole.reshape(-1, *whole.shape[2:])[:count]

    return run
