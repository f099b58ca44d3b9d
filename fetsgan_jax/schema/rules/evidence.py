"""When a rule counts as found: a few dirty rows may break it, and chance must not explain it."""

import numpy as np

DIRTY_SHARE = 0.02
PROBE_ROWS = 5000


def probe(values: np.ndarray, rows: int = PROBE_ROWS) -> np.ndarray:
    """Rows from all over, in order. A stride could fall in step with a cycle."""
    if len(values) <= rows:
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), rows, replace=False))]


def agrees(computed: np.ndarray, real: np.ndarray, tolerance: np.ndarray | float = 0.0) -> bool:
    """Misses count against the rows that differ from the usual value, or a rare flag would pass."""
    known = ~np.isnan(computed) & ~np.isnan(real)
    if known.sum() < max(0.5 * np.sum(~np.isnan(real)), 1):
        return False
    misses = np.sum(known & (np.abs(computed - real) > tolerance))
    return bool(
        not misses or misses <= DIRTY_SHARE * np.sum(known & (real != np.nanmedian(probe(real))))
    )


def stays_above_zero(margins: np.ndarray) -> bool:
    """Whether no margin is negative, but for a few that are not the tail of the others."""
    negative, known = -margins[margins < 0], np.sum(~np.isnan(margins))
    if not len(negative):
        return True
    if len(negative) > min(max(0.01 * known, 3), DIRTY_SHARE * known):
        return False
    # In a tail, about as many lie just inside as outside.
    return bool(np.sum((margins >= 0) & (margins <= np.median(negative))) > 10 * len(negative))


def episodes(values: np.ndarray) -> int:
    """How many times a column takes a new value."""
    return 1 + int(np.count_nonzero(np.diff(values[~np.isnan(values)])))


def rounding_error(values: np.ndarray, unit: float) -> float:
    """How far a stored value may lie from the exact one."""
    return 0.501 * unit if unit else 1e-6 * float(np.nanmax(np.abs(probe(values)), initial=0))
