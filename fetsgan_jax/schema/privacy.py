"""The rule that nothing stored or printed about a table of entities rests on only a few of them.

An entity *holds* a value if any of its rows has that value.
"""

import dataclasses
import functools

import numpy as np
import pandas as pd

from fetsgan_jax.schema.segments import owners

CROWD = 5  # entities must hold a value before it is stored, as is usual in published statistics


def count_holders(values: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in rising order, and how many entities hold each.

    Args:
        values: [rows]. NaN is no value.
        bounds: [entities + 1], as in `schema.segments`.
    """
    known, entities = ~np.isnan(values), len(bounds) - 1
    codes, levels = pd.factorize(values[known], sort=True)
    pairs = pd.unique(codes * entities + owners(bounds)[known])
    return levels, np.bincount(pairs // entities, minlength=len(levels))


@dataclasses.dataclass(frozen=True)
class Crowd:
    """A table's entities, and how many of them must share a fact before it may be kept."""

    bounds: np.ndarray
    fewest: int = 1

    @classmethod
    def of(cls, bounds: np.ndarray) -> Crowd:
        """With fewer than `CROWD` series there is no crowd to hide in, and one is enough."""
        return cls(bounds, CROWD if len(bounds) > CROWD else 1)

    @property
    def hides(self) -> bool:
        return self.fewest > 1

    @functools.cached_property
    def owners(self) -> np.ndarray:
        return owners(self.bounds)

    def holds(self, rows: np.ndarray) -> bool:
        """Whether enough entities have a row among those marked in `rows` [rows]."""
        return bool(np.logical_or.reduceat(rows, self.bounds[:-1]).sum() >= self.fewest)

    def shares(self, values: np.ndarray) -> np.ndarray:
        """[rows]: whether enough entities hold each row's value. False for NaN."""
        if not self.hides:
            return ~np.isnan(values)
        levels, holders = count_holders(values, self.bounds)
        return np.isin(values, levels[holders >= self.fewest])

    def count(self, rows: np.ndarray) -> str:
        """The number of marked rows for a message, such as "12 rows", or else "a few rows"."""
        if not self.holds(rows):
            return "a few rows"
        return "1 row" if rows.sum() == 1 else f"{rows.sum():,} rows"
