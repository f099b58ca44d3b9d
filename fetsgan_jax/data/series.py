"""Time series as numbers in their original units, which is all that training sees of a table."""

import dataclasses
import functools
import hashlib

import numpy as np

from fetsgan_jax.data.rhythm import Rhythm


@dataclasses.dataclass(frozen=True)
class Variable:
    """What is known of a column besides its values."""

    levels: int = 0  # a category's codes run from 0 to one less than this; 0 for a number
    hidden_by: int = -1  # the earlier column that is 1 where this one is missing
    floor: float | None = None
    ceiling: float | None = None


@dataclasses.dataclass(frozen=True)
class Series:
    """Entities end to end, or one long series. A missing value repeats the one before it."""

    values: np.ndarray  # [rows, variables], float64
    bounds: np.ndarray  # [entities + 1]; entity i is values[bounds[i]:bounds[i + 1]]
    moments: np.ndarray  # [rows]
    static: np.ndarray  # [entities, attributes]; NaN for a category that is withheld
    variables: tuple[Variable, ...]
    attributes: tuple[Variable, ...] = ()
    entities: bool = False
    rhythm: Rhythm = dataclasses.field(default_factory=Rhythm)
    cuts: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, int))  # after gaps
    orders: tuple[tuple[int, int], ...] = ()  # the first variable is at most the second
    daily: bool = False  # whether some variable changes only as a day begins
    cycle: int = 0  # rows, where a counter shows one

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @functools.cached_property
    def run_bounds(self) -> np.ndarray:
        """As `bounds`, for the unbroken runs of rows between gaps."""
        return np.union1d(self.bounds, self.cuts)

    @functools.cached_property
    def follows(self) -> np.ndarray:
        """[rows - 1]: whether each row after the first continues the run of the row before."""
        return within(self.run_bounds)

    def fingerprint(self) -> str:
        """Changes whenever anything that training reads does."""
        digest = hashlib.sha256(repr((self.variables, self.orders, self.entities)).encode())
        for array in (*self.values.T, self.bounds, self.moments, self.static):
            digest.update(array.tobytes())
        return digest.hexdigest()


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
