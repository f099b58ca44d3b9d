"""Hands encoded series on in their own units, a bounded piece at a time."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from fetsgan_jax.data.decoding import Piece
from fetsgan_jax.errors import InputError
from fetsgan_jax.sampling.plans import Plan

# In values: written at once, handed on at once, and decoded at once within the CPU's cache.
WRITTEN, HANDED, DECODED = 2**24, 2**20, 2**17
ROW_OVERHEAD = 4  # a row's times take the room of this many values
OVERFLOW = (
    "A trend would overflow at this length. Ask for more series with --count, each of a shorter "
    "--length."
)


def hand_on(codec: Any, plan: Plan, encoded: np.ndarray, timestamps: np.ndarray) -> Iterator[Piece]:
    """Some whole series at a time, or some rows of one.

    Args:
        encoded: [count, steps, channels], from each series' row `plan.done` on.
        timestamps: [count, steps].
    """
    count, steps, channels = encoded.shape
    together, rows = max(HANDED // (steps * channels), 1), max(HANDED // channels, 1)
    for first in range(0, count, together):
        picks = slice(first, first + together)
        part = plan.take(picks)
        for done in range(0, min(steps, part.longest), rows):
            span = slice(done, min(done + rows, part.longest, steps))
            values, times = _to_units(codec, encoded[picks, span]), timestamps[picks, span]
            yield Piece(
                part.numbers, values, times, part.static, part.done + done, part.stop, part.lengths
            )


def _to_units(codec: Any, encoded: np.ndarray) -> np.ndarray:
    def decode(part: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return codec.decode(part)

    flat = encoded.reshape(-1, encoded.shape[-1])
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # NumPy releases the interpreter's lock
        values = np.concatenate(
            list(pool.map(decode, np.array_split(flat, 1 + flat.size // DECODED)))
        )
    if not np.isfinite(values).all():
        raise InputError(OVERFLOW)
    return values.reshape(*encoded.shape[:-1], -1)
