"""When a rule counts as found: a few rows may break it, and chance must not explain it."""

import numpy as np

from fetsgan_jax.schema.thresholds import MAX_EXCEPTION_SHARE, MIN_EVIDENCE, PROBE_ROWS


def probe(values: np.ndarray, rows: int = PROBE_ROWS) -> np.ndarray:
    """Rows from all over, in order. A stride could fall in step with a cycle."""
    if len(values) <= rows:
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), rows, replace=False))]


def agrees(computed: np.ndarray, real: np.ndarray, tolerance: np.ndarray | float = 0.0) -> bool:
    """Whether `computed` [rows] gives `real` to within `tolerance`, but for a few exceptions.

    Exceptions count against the rows that differ from the usual value. Otherwise "always 0" would
    pass for a rare flag.
    """
    known = ~np.isnan(computed) & ~np.isnan(real)
    if known.sum() < max(0.5 * np.sum(~np.isnan(real)), 1):
        return False
    misses = np.sum(known & (np.abs(computed - real) > tolerance))
    if not misses:
        return True
    unusual = known & (real != np.nanmedian(probe(real[known])))
    return bool(misses <= MAX_EXCEPTION_SHARE * unusual.sum())


def stays_above_zero(margins: np.ndarray) -> bool:
    """Whether no margin is negative, but for a few that are not the tail of the others."""
    negative, known = -margins[margins < 0], np.sum(~np.isnan(margins))
    if not len(negative):
        return True
    if len(negative) > min(max(MAX_EXCEPTION_SHARE / 2 * known, 3), MAX_EXCEPTION_SHARE * known):
        return False
    # In a tail, about as many lie just inside as outside.
    just_inside = np.sum((margins >= 0) & (margins <= np.median(negative)))
    return bool(just_inside > MIN_EVIDENCE * len(negative))


def episodes(values: np.ndarray) -> int:
    """How many times a column takes a new value."""
    return 1 + int(np.count_nonzero(np.diff(values[~np.isnan(values)])))


def rounding_error(values: np.ndarray, unit: float) -> float:
    """How far a stored value may lie from the exact one, on a grid of `unit` or on none (0)."""
    some = probe(values)
    some = some[~np.isnan(some)]
    if not len(some):
        return 0.501 * unit
    largest = float(np.abs(some).max())
    # With no grid, the values may have passed through a float32 or been printed to 7 digits.
    error = 0.501 * unit if unit else min(1e-6 * largest, 1e-3 * float(some.std()))
    return max(error, 1e-12 * largest)
