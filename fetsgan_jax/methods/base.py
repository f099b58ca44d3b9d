"""A method is a value: phases of stages, each a forward pass and the updates that share it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from fetsgan_jax.data.windows import Batch
from fetsgan_jax.runtime.devices import BATCH_AXIS

Params = dict[str, Any]  # by group, such as "encoder"


class Mean(NamedTuple):
    """A mean kept as its parts, so that shards with unequal padding combine exactly."""

    total: jax.Array
    size: jax.Array

    @classmethod
    def of(cls, values: jax.Array, mask: jax.Array | None = None) -> Mean:
        mask = jnp.broadcast_to(True if mask is None else mask, values.shape)
        return cls(jnp.where(mask, values, 0).sum(), mask.sum(dtype=jnp.float32))

    @property
    def value(self) -> jax.Array:
        return self.total / jnp.maximum(self.size, 1)


def whole_batch(sums: Any) -> Any:
    """Sums over a device's share of the batch, averaged over devices, for a nonlinear loss."""
    try:
        return jax.lax.pmean(sums, BATCH_AXIS)
    except NameError:  # outside `pmap`, the share is the batch
        return sums


class Update(NamedTuple):
    """One optimiser, which moves `groups` to lower a weighted sum of loss terms."""

    groups: tuple[str, ...]
    loss: Mapping[str, float]  # weight by term
    optimizer: optax.GradientTransformation
    # A factor on the optimiser's changes, from the phase's step and its count of steps. That count
    # is in no compiled program, so a budget in minutes can set it once the speed is known.
    schedule: Callable[[jax.Array, jax.Array], jax.Array] | None = None
    # Gets the terms, averaged over devices. Where false, weights and optimiser stay as they were.
    gate: Callable[[dict[str, jax.Array]], jax.Array] | None = None


class Stage(NamedTuple):
    """`terms(params, batch, keys)` runs once for all `updates`; `keys` has one key an example."""

    terms: Callable[[Params, Any, jax.Array], dict[str, Mean]]
    updates: tuple[Update, ...]
    repeats: int = 1  # each on a new batch


class EarlyStopping(NamedTuple):
    """Scores a running average of the weights. The phase ends on the best that it has seen."""

    score: Callable[[Params, Any, jax.Array], jax.Array]  # lower is better
    batch_size: int  # the same examples and keys every time
    tolerance: float  # later weights that score within this of the best replace it
    every: int = 100
    patience: int = 8  # scorings without a new best, after which the phase stops
    decay: float = 0.99
    view: Callable[[Any], Any] | None = None  # narrows the corpus to what is scored


class Phase(NamedTuple):
    """Each step runs the stages in order. Optimisers start afresh with the phase."""

    name: str
    steps: int  # where the user sets no budget
    batch_size: int  # over all devices
    stages: tuple[Stage, ...]
    stopping: EarlyStopping | None = None
    # These three are in no compiled program, so phases that differ only in them share one.
    pace: float | None = None  # a factor on all of its optimisers' changes
    keeps_last: bool | None = None  # whether it runs to its end and keeps its last average
    examples: Callable[[Any], Any] | None = None  # changes the corpus, and none of its shapes


class Method(NamedTuple):
    """`sample`, `encode` and `decode` take one key an example.

    Only `encode` reads the values, and the `sample` of a method that adds channels to them.
    """

    init: Callable[[jax.Array, Any], Params]
    phases: tuple[Phase, ...]
    sample: Callable[[Params, Batch, jax.Array], jax.Array] | None = None  # of a whole series
    encode: Callable[[Params, Batch, jax.Array], jax.Array] | None = None
    decode: Callable[[Params, jax.Array, Batch, jax.Array], jax.Array] | None = None
    fast_compile: bool = False  # whether it trains in so few seconds that compiling counts for more
    long_run: bool = False  # whether, even so, it runs for long enough to be worth optimising
    # A last adjustment in closed form, from distinct training windows.
    calibrate: Callable[[Params, Batch, jax.Array], Params] | None = None
