"""Time series as numbers in their original units, which is all that training sees of a table."""

import dataclasses
import functools
import hashlib

import numpy as np

from fetsgan_jax.schema.privacy import CROWD
from fetsgan_jax.schema.segments import owners, within
from fetsgan_jax.schema.time_grid import TimeGrid


@dataclasses.dataclass(frozen=True)
class Variable:
    """What is known of a column besides its values."""

    levels: int = 0  # a category's codes run from 0 to one less than this; 0 for a number
    hidden_by: int = -1  # the earlier column that is 1 where this one is missing
    floor: float | None = None
    ceiling: float | None = None
    # These are left out of its text, from which the fingerprints of stored runs were taken.
    public: bool = dataclasses.field(default=False, repr=False)  # its values name nobody
    # Of a category: pairs of codes where the second never follows the first, and the codes with
    # which a record always ends.
    forbidden: tuple[tuple[int, int], ...] = dataclasses.field(default=(), repr=False)
    final: tuple[int, ...] = dataclasses.field(default=(), repr=False)


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Entities end to end, or one long series.

    A value that a flag hides repeats the one before it. One that is simply unknown is NaN.
    """

    values: np.ndarray  # [rows, variables], float64
    bounds: np.ndarray  # [entities + 1]; entity i is values[bounds[i]:bounds[i + 1]]
    timestamps: np.ndarray  # [rows]
    static: np.ndarray  # [entities, attributes]; NaN for a category that is withheld
    variables: tuple[Variable, ...]
    attributes: tuple[Variable, ...] = ()
    entities: bool = False
    time_grid: TimeGrid = dataclasses.field(default_factory=TimeGrid)
    cuts: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, int))  # after gaps
    orders: tuple[tuple[int, int], ...] = ()  # the first variable is at most the second
    daily: bool = False  # whether some variable changes only as a day begins
    cycle: int = 0  # rows, where a counter shows one
    deadlines: np.ndarray | None = None  # [entities], the latest timestamp that each may have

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

    @functools.cached_property
    def owners(self) -> np.ndarray | None:
        """[rows]: each row's entity, where there are enough of them to hide each in a crowd."""
        return owners(self.bounds) if self.entities and len(self.lengths) >= CROWD else None

    def take(self, rows: np.ndarray) -> Dataset:
        """The rows that `rows` [rows] marks. Those that no longer follow each other are cut."""
        kept, firsts = np.flatnonzero(rows), self.bounds[:-1]
        bounds, entities = (
            np.r_[0, np.cumsum(rows)][self.bounds],
            np.logical_or.reduceat(rows, firsts),
        )
        broken = np.r_[False, (np.diff(kept) > 1) | np.isin(kept[1:], self.cuts)]
        return dataclasses.replace(
            self,
            values=self.values[kept],
            bounds=np.unique(bounds),
            timestamps=self.timestamps[kept],
            static=self.static[entities],
            cuts=np.flatnonzero(broken),
            deadlines=None if self.deadlines is None else self.deadlines[entities],
        )

    def fingerprint(self) -> str:
        """Changes whenever anything that training reads does."""
        digest = hashlib.sha256(repr((self.variables, self.orders, self.entities)).encode())
        for array in (*self.values.T, self.bounds, self.timestamps, self.static):
            digest.update(array.tobytes())
        return digest.hexdigest()
