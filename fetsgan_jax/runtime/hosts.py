"""Several processes that train as one, through `jax.distributed`. See docs/accelerators.md.

Each runs the same program on the same data, and the first alone writes files.
"""

import os

import jax
import numpy as np
from jax.experimental import multihost_utils

from fetsgan_jax.errors import InputError

LONGEST_WAIT = 24 * 3600  # seconds; the others wait at exit while the first writes its report


def join() -> None:
    """Where FETSGAN_HOSTS is `auto`, or the number of processes."""
    if not (wanted := os.environ.get("FETSGAN_HOSTS")) or jax.distributed.is_initialized():
        return
    # Its handler would swallow a SIGTERM. Ours saves, and stops all processes.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        by_hand = wanted != "auto"
        jax.distributed.initialize(
            num_processes=int(wanted) if by_hand else None,
            process_id=int(os.environ["FETSGAN_HOST_INDEX"]) if by_hand else None,
            cluster_detection_method="deactivate" if by_hand else None,
            shutdown_timeout_seconds=LONGEST_WAIT,
        )
    except (KeyError, ValueError) as error:
        raise InputError(
            f"Cannot join the other hosts ({error}). Set FETSGAN_HOSTS to `auto` under Slurm or on "
            "TPUs, or to their number along with FETSGAN_HOST_INDEX and JAX_COORDINATOR_ADDRESS."
        ) from error


def leads() -> bool:
    return jax.process_index() == 0


def largest(*numbers: int) -> list[int]:
    """Each number's largest value on any host. Whatever a clock decides must pass through here."""
    if jax.process_count() == 1:
        return list(numbers)
    return multihost_utils.process_allgather(np.array(numbers, np.int32)).max(0).tolist()


def wait_for_all() -> None:
    largest(0)
