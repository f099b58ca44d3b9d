"""The filter's `generate`, compiled for a few numbers of series side by side, on all devices."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from fetsgan_jax.networks.flow import filter
from fetsgan_jax.runtime.cache import cached_jit, quick_compilation
from fetsgan_jax.runtime.devices import BATCH_AXIS

FEWEST_LANES = 16  # on a device, for a further one to be worth using
IN_TURN = 3  # up to so many series are written sooner one after another
LITTLE_WORK = 400_000  # rows times lanes; up to this, idle lanes cost less than compiling would


class Shape(NamedTuple):
    """Of a call. With only a few of these, a new count or length compiles nothing."""

    lanes: int
    steps: int


ONE, FEW, MANY, ACCELERATED = Shape(1, 2048), Shape(32, 128), Shape(512, 32), Shape(8192, 32)


def shape_for(together: int, rows: int) -> Shape:
    """For so many series at a time, of about so many `rows` in all."""
    if rows * max(FEW.lanes // together, 1) <= LITTLE_WORK and jax.default_backend() == "cpu":
        return FEW
    if jax.default_backend() != "cpu":
        return ONE if together == 1 else ACCELERATED if together > MANY.lanes else MANY
    if together <= IN_TURN:
        return ONE
    return FEW if together <= MANY.lanes // 2 else MANY


def _mesh(devices: int) -> jax.sharding.Mesh:
    return jax.sharding.Mesh(np.array(jax.local_devices()[:devices]), BATCH_AXIS)


def _spec(lanes: int, array: Any) -> jax.P:
    shared_out = array.shape[-1] == lanes
    return jax.P(*[None] * (array.ndim - 1), BATCH_AXIS) if shared_out else jax.P()


def _generate(
    devices: int, lanes: int, common: tuple, before: tuple, rest: tuple, counts: tuple
) -> tuple:
    specs = jax.tree.map(functools.partial(_spec, lanes), (before, rest, rest[1].fixed))

    def generate(common: tuple, before: tuple, rest: tuple, counts: tuple) -> tuple:
        return filter.generate(common[0], common[1], before, rest[0], rest[1], *counts)

    return jax.shard_map(
        generate,
        mesh=_mesh(devices),
        in_specs=(jax.P(), specs[0], specs[1], jax.P()),
        out_specs=(specs[0], specs[2]),
        check_vma=False,
    )(common, before, rest, counts)


class Program:
    """`filter.generate`, with each array's last axis shared out over the devices."""

    def __init__(self, lanes: int) -> None:
        count = min(1 << jax.local_device_count().bit_length() - 1, max(lanes // FEWEST_LANES, 1))
        self._mesh, self._lanes = _mesh(count), lanes
        generate = functools.partial(_generate, count, lanes)
        self._call = cached_jit(
            generate, quick_compilation, jax.local_devices()[:count], donated=(1,)
        )

    def _placed(self, tree: Any) -> Any:
        def sharding(array: Any) -> jax.NamedSharding:
            return jax.NamedSharding(self._mesh, _spec(self._lanes, array))

        return jax.device_put(tree, jax.tree.map(sharding, tree))

    def bound(self, weights: Any, facts: Any) -> Callable:
        """`generate` with these first two arguments. It uses up the state that it is given."""
        common = jax.device_put((weights, facts), jax.NamedSharding(self._mesh, jax.P()))

        def run(before: tuple, static: Any, schedule: Any, number: int, steps: int) -> tuple:
            counts = np.int32(number), np.int32(steps)
            return self._call(common, *self._placed((before, (static, schedule))), counts)

        return run


program = functools.cache(Program)
