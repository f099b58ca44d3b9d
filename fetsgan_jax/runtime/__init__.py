"""What we ask of JAX: devices, hosts and compiled programs.

A call into this library changes no setting of its process, but for the number of CPU devices.
"""

import contextlib
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import jax

from fetsgan_jax.runtime import devices, hosts


def set_up() -> None:
    """Uses all cores, and joins any other hosts. It must run before JAX computes anything."""
    devices.use_all_cores()
    hosts.join()


@contextlib.contextmanager
def exact_products() -> Iterator[None]:
    """Accelerators round products to three digits, which is more than a smooth series moves.

    A CPU never does, and asking it not to makes a matrix times a vector seven times slower.
    """
    with jax.default_matmul_precision(None if jax.default_backend() == "cpu" else "highest"):
        yield


@contextlib.contextmanager
def own_settings() -> Iterator[None]:
    """Within it, this thread has the JAX settings that our programs and stored models assume."""
    set_up()
    with (
        jax.enable_x64(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        exact_products(),
    ):
        yield


def in_background[T](items: Iterator[T]) -> Iterator[T]:
    """The same items, each made under `own_settings` while the caller works on the one before."""
    fetch = own_settings()(lambda: list(itertools.islice(items, 1)))
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(fetch)
        while found := coming.result():
            coming = pool.submit(fetch)
            yield found[0]
