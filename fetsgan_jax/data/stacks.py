"""Stacks of same-class series, drawn on the device."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from fetsgan_jax.data.windows import Batch
from fetsgan_jax.schema.segments import bounds_of


@struct.dataclass
class Stacks:
    values: Any  # [count, steps], sorted by class
    classes: Any  # [count]
    bounds: Any  # [classes + 1]
    channels: int = struct.field(pytree_node=False)

    @classmethod
    def of(cls, values: np.ndarray, classes: np.ndarray, channels: int) -> Stacks:
        order = np.argsort(classes, kind="stable")
        return cls(values[order], classes[order], bounds_of(np.bincount(classes)), channels)

    def partners(self, first: Any, shares: Any) -> Any:
        """Indices [batch, channels]: `first`, then others of its class, if it has any.

        `shares`, uniform on [0, 1), pick them.
        """
        own = self.classes[first]
        low, size = self.bounds[own], self.bounds[own + 1] - self.bounds[own]
        ahead = 1 + (shares * (size - 1)).astype(int)
        return jnp.concatenate([first, low + (first - low + ahead) % size], 1)

    def draw(self, keys: jax.Array) -> Batch:
        shares = jax.vmap(lambda key: jax.random.uniform(key, (self.channels,)))(keys)
        picks = self.partners((shares[:, :1] * len(self.values)).astype(int), shares[:, 1:])
        values = self.values[picks].transpose(0, 2, 1)
        mask = jnp.ones(values.shape[:2], bool)
        return Batch(
            values=values,
            mask=mask,
            observed=jnp.ones(values.shape, bool),
            static=jax.nn.one_hot(self.classes[picks[:, 0]], len(self.bounds) - 1),
            covariates=values[..., :0],
            held_out=~mask,
        )
