"""What we ask of JAX: devices, hosts and compiled programs.

A call into this library changes no setting of its process, but for the number of CPU devices.
"""

import contextlib
from collections.abc import Iterator

import jax

from fetsgan_jax.runtime import devices, hosts


def set_up() -> None:
    """Uses all cores, and joins any other hosts. It must run before JAX computes anything."""
    devices.use_all_cores()
    hosts.join()


@contextlib.contextmanager
def own_settings() -> Iterator[None]:
    """Within it, this thread has the JAX settings that our programs and stored models assume."""
    set_up()
    with (
        jax.enable_x64(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield
