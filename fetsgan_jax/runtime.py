"""Process-wide JAX settings, and moving arrays to and from the local devices."""

import os
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any

import jax
import numpy as np

MAX_CPU_DEVICES = 8
BATCH_AXIS = "batch"  # the axis mapped over devices


def use_all_cores() -> None:
    """Makes each CPU core a JAX device, unless a count is set. Call before JAX first computes.

    The networks are too small for XLA to split one product over threads, but a batch splits well.
    """
    if jax.config.jax_num_cpu_devices > 0 or "device_count" in os.environ.get("XLA_FLAGS", ""):
        return
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # A power of two divides the usual batch sizes.
    devices = min(1 << ((usable or 1).bit_length() - 1), MAX_CPU_DEVICES)
    jax.config.update("jax_num_cpu_devices", devices)


def cache_compilations() -> None:
    """Keeps compiled programs on disk, unless JAX_COMPILATION_CACHE_DIR names a place already."""
    if not jax.config.jax_compilation_cache_dir:
        root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(root / "fetsgan_jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def replicate(tree: Any, devices: list[jax.Device]) -> Any:
    """Puts a copy on each device, along a new first axis, as `pmap` takes it."""
    # The same sharding as `pmap`'s outputs have, or feeding those back would compile again.
    mesh = jax.sharding.Mesh(np.array(devices), BATCH_AXIS)
    sharding = jax.NamedSharding(mesh, jax.P(BATCH_AXIS))
    stacked = jax.tree.map(lambda x: np.broadcast_to(x, (len(devices), *np.shape(x))), tree)
    return jax.device_put(stacked, sharding)


def first_copy(tree: Any) -> Any:
    """The inverse of `replicate`, as NumPy arrays that outlive a donation of the original."""
    return jax.tree.map(lambda x: np.array(x.addressable_data(0))[0], tree)


def map_in_blocks(function: Callable, block: int = 128) -> Callable[..., Any]:
    """Runs `function(shared, *rows)` over any number of rows, on all local devices.

    Each device takes `block` rows at a time, so a new number of rows compiles nothing.
    """
    devices = jax.local_devices()
    mapped = jax.pmap(lambda shared, rows: function(shared, *rows), BATCH_AXIS, devices=devices)
    size = block * len(devices)

    def run(shared: Any, *rows: Any) -> Any:
        count = len(jax.tree.leaves(rows)[0])
        shared = replicate(shared, devices)
        results = []
        for start in range(0, count, size):
            picks = np.arange(start, start + size).clip(max=count - 1).reshape(-1, block)
            results.append(mapped(shared, jax.tree.map(itemgetter(picks), rows)))

        def join(*parts: jax.Array) -> np.ndarray:
            whole = np.concatenate([np.asarray(part) for part in parts])
            return whole.reshape(len(parts) * size, *whole.shape[2:])[:count]

        return jax.tree.map(join, *results)

    return run
