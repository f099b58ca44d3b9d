"""Entities that lie end to end in one array.

`bounds` is [entities + 1]: entity i has the rows from `bounds[i]` up to `bounds[i + 1]`.
"""

import numpy as np


def bounds_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def within(bounds: np.ndarray) -> np.ndarray:
    """[rows - 1]: whether no bound lies between a row and the next."""
    inside = np.ones(bounds[-1] - 1, bool)
    inside[bounds[1:-1] - 1] = False
    return inside


def owners(bounds: np.ndarray) -> np.ndarray:
    """[rows]: which entity each row belongs to."""
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def positions(bounds: np.ndarray) -> np.ndarray:
    """[rows]: how many rows of its entity lie before each row."""
    return np.arange(bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))


def filled(values: np.ndarray, bounds: np.ndarray, otherwise: float | None = None) -> np.ndarray:
    """Each NaN takes its entity's last known value, or the next. Failing both, the median."""
    unknown = np.isnan(values)
    if not unknown.any():
        return values
    if otherwise is None:
        otherwise = 0.0 if unknown.all() else np.quantile(values[~unknown], 0.5, method="lower")
    rows, owner = np.arange(len(values)), owners(bounds)
    last = np.maximum.accumulate(np.where(unknown, -1, rows))
    following = np.minimum.accumulate(np.where(unknown, len(rows), rows)[::-1])[::-1]
    source = np.where(last >= bounds[owner], last, following)
    return np.where(source < bounds[owner + 1], values.take(source, mode="clip"), otherwise)
