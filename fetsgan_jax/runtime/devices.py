"""The local devices, and moving arrays to and from them."""

import contextlib
import os
from typing import Any

import jax
import numpy as np

MAX_CPU_DEVICES = 8
BATCH_AXIS = "batch"  # the axis mapped over devices


def use_all_cores() -> None:
    """The networks are too small for XLA to split one product over threads, but a batch splits."""
    chosen = jax.config.values["jax_num_cpu_devices"] > 0
    if chosen or "device_count" in os.environ.get("XLA_FLAGS", ""):
        return
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # A power of two divides the usual batch sizes.
    devices = min(1 << ((usable or 1).bit_length() - 1), MAX_CPU_DEVICES)
    with contextlib.suppress(RuntimeError):  # JAX has computed already, and its devices are fixed
        jax.config.update("jax_num_cpu_devices", devices)


def _copies(devices: list[jax.Device]) -> jax.NamedSharding:
    """The same sharding as `pmap`'s outputs have, or feeding those back would compile again."""
    return jax.NamedSharding(jax.sharding.Mesh(np.array(devices), BATCH_AXIS), jax.P(BATCH_AXIS))


def replicate(tree: Any, devices: list[jax.Device]) -> Any:
    """Puts a copy on each device, along a new first axis, as `pmap` takes it."""
    stacked = jax.tree.map(lambda x: np.broadcast_to(x, (len(devices), *np.shape(x))), tree)
    return jax.device_put(stacked, _copies(devices))


def share(tree: Any, devices: list[jax.Device]) -> Any:
    """As `replicate`, for arrays that are only read. CPU devices then hold one copy among them."""

    def shared(x: np.ndarray) -> jax.Array:
        aligned = np.asarray(jax.device_put(np.asarray(x)[None], devices[0]))
        parts = [jax.device_put(aligned, device, may_alias=True) for device in devices]
        shape = len(devices), *np.shape(x)
        return jax.make_array_from_single_device_arrays(shape, _copies(devices), parts)

    return jax.tree.map(shared, tree)


def replicated_shapes(shapes: Any, devices: list[jax.Device]) -> Any:
    """What `replicate` would give, for compiling ahead of the values."""
    return jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(
            (len(devices), *x.shape), x.dtype, sharding=_copies(devices)
        ),
        shapes,
    )


def first_copy(tree: Any) -> Any:
    """The inverse of `replicate`, as NumPy arrays that outlive a donation of the original."""
    return jax.tree.map(lambda x: np.array(x.addressable_data(0))[0], tree)
