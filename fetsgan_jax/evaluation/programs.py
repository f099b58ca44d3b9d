"""Compiles evaluators once for all tables of about the same size."""

from collections.abc import Callable

import numpy as np

from fetsgan_jax.runtime.cache import cached_jit, quick_compilation


def evaluator(function: Callable) -> Callable:
    """Jits `function` for quick compilation, with its programs kept on disk."""
    return cached_jit(function, options=quick_compilation)


def bucket(size: int, smallest: int) -> int:
    """The least power of two that is at least `size` and `smallest`."""
    return max(1 << max(size - 1, 0).bit_length(), smallest)


def padded(x: np.ndarray, *shape: int, fill: float = 0) -> np.ndarray:
    """`x` in 32 bits, with further rows of `fill` and further columns of 0 up to `shape`."""
    kind = {"f": np.float32, "b": np.bool_}.get(x.dtype.kind, np.int32)
    found: np.ndarray = np.zeros(shape, kind)
    found[len(x) :] = fill
    found[tuple(slice(size) for size in x.shape)] = x
    return found
