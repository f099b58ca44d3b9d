"""Compiled programs on disk, so that the next process need not compile them.

JAX's own cache is a setting of the whole process: it would store the programs of whoever calls us,
with any arrays that they close over. This one holds only our programs, which take all data as
arguments. Where the user has set up JAX's cache, that is used instead.
"""

import contextlib
import copyreg
import functools
import hashlib
import os
import pickle
import platform
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import serialize_executable

from fetsgan_jax.io.files import atomic
from fetsgan_jax.runtime.origins import origin

MAX_BYTES = 512 * 2**20  # beyond this, the programs that were used longest ago are deleted

# JAX compares layouts by identity. A stored program would bring a copy of the default one, and its
# outputs would then fit no loop or gradient. So that is stored by its name.
copyreg.pickle(type(jax.typeof(0).layout), repr)


def folder() -> Path | None:
    """The cache's folder. None where it cannot be this user's alone, as its files are code."""
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fetsgan_jax"
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.name == "posix" and path.stat().st_uid != os.getuid():
            return None
        path.chmod(0o700)
    except OSError:
        return None
    return path


def _machine(options: Mapping[str, Any], devices: list[jax.Device]) -> str:
    # A program is compiled for this processor's instructions, and home folders are often shared.
    processor = platform.machine(), np.show_config("dicts").get("SIMD Extensions")
    kinds = [(device.device_kind, device.client.platform_version) for device in jax.devices()]
    return repr((jax.__version__, processor, kinds, devices, os.environ.get("XLA_FLAGS"), options))


def _key(lowered: jax.stages.Lowered, machine: str) -> str:
    # Unused arguments are dropped from the text. Only its debugging form names those that are left.
    kept = re.findall(r"@main\(.*", lowered.as_text(debug_info=True))
    types = [(x.shape, x.dtype) for x in jax.tree.leaves(lowered.args_info)]
    # Newer releases of JAX leave large constants out of the text.
    constants = [np.asarray(x).tobytes() for x in lowered._lowering.const_args]
    arguments = types, kept, constants
    return hashlib.sha256((repr((machine, arguments)) + lowered.as_text()).encode()).hexdigest()


def _trim(cache: Path) -> None:
    files = sorted(((path.stat(), path) for path in cache.iterdir()), key=lambda x: -x[0].st_mtime)
    kept = 0
    for facts, path in files:
        if (kept := kept + facts.st_size) > MAX_BYTES:
            path.unlink()


def _store(path: Path, content: Callable[[], bytes]) -> None:
    with contextlib.suppress(OSError, pickle.PicklingError):  # a full disk costs only time
        with atomic(path) as file:
            file.write(content())
        _trim(path.parent)


def _loaded(path: Path, trees: tuple[Any, Any], devices: list[jax.Device]) -> jax.stages.Compiled:
    found = serialize_executable.deserialize_and_load(
        path.read_bytes(), *trees, execution_devices=devices
    )
    path.touch()
    return found


def _signature(arguments: Any) -> tuple:
    leaves, tree = jax.tree.flatten(arguments)
    return tree, *((jax.typeof(x), getattr(x, "sharding", None)) for x in leaves)


def compiled(
    jitted: Any,
    arguments: tuple,
    made_from: Any,
    options: Mapping[str, Any] | None = None,
    devices: list[jax.Device] | None = None,
) -> jax.stages.Compiled:
    """`jitted.lower(*arguments).compile(options)`, from the cache where it is there.

    Args:
        made_from: the functions and values of which `jitted` was made. Where those have been seen
            before, it is not even traced.
        devices: those that the program runs on; by default, the first.
    """
    options, devices = dict(options or {}), devices or jax.local_devices()[:1]
    if jax.config.values["jax_compilation_cache_dir"] or (cache := folder()) is None:
        return jitted.lower(*arguments).compile(options)
    machine = _machine(options, devices)
    if shortcut := origin(made_from, repr(_signature(arguments)), machine):
        with contextlib.suppress(Exception):  # absent or damaged, here and below, it is made again
            key, trees = pickle.loads((cache / shortcut).read_bytes())
            return _loaded(cache / key, trees, devices)
    lowered = jitted.lower(*arguments)
    key, trees = _key(lowered, machine), (lowered.in_tree, lowered.out_tree)
    if shortcut:
        _store(cache / shortcut, lambda: pickle.dumps((key, trees)))
    with contextlib.suppress(Exception):
        return _loaded(cache / key, trees, devices)
    found = lowered.compile(options)
    _store(cache / key, lambda: serialize_executable.serialize(found)[0])
    return found


def cached_jit(
    function: Callable,
    options: Callable[[], Mapping[str, Any]] = dict,
    devices: list[jax.Device] | None = None,
    donated: tuple[int, ...] = (),
) -> Callable:
    """`jax.jit(function, donate_argnums=donated)`, with its programs kept on disk.

    `options()` gives the compiler's options. Under a caller's own `jit`, `vmap` or `grad`, it is
    the plain jitted function. The function must not close over anything from a user's data.
    """
    jitted, programs = jax.jit(function, donate_argnums=donated), {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arguments)):
            return jitted(*arguments)
        if (signature := _signature(arguments)) not in programs:
            made_from = function, donated
            programs[signature] = compiled(jitted, arguments, made_from, options(), devices)
        return programs[signature](*arguments)

    return call


@functools.cache
def training_options() -> dict[str, Any]:
    """For a long loop of gradient steps. With YNNPACK's kernels, its memory grows at every step."""
    options = {"xla_cpu_experimental_ynn_fusion_type": ""}
    try:
        jax.jit(lambda: 0).lower().compile(options)
    except jax.errors.JaxRuntimeError:  # XLA's options come and go with its releases
        return {}
    return options


def quick_compilation(*, long_run: bool = False) -> dict[str, Any]:
    """Options with which XLA compiles for a CPU sooner, and runs a little slower.

    A `long_run` gets the usual optimisations, which repay their seconds.
    """
    if "optimization_level" in os.environ.get("XLA_FLAGS", "") or jax.default_backend() != "cpu":
        return {}
    return {} if long_run else {"xla_backend_optimization_level": 1}
