"""Finds bounds on columns, and orders between them."""

import dataclasses
import re

import numpy as np

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.evidence import DIRTY_SHARE, probe, stays_above_zero

STRAY_SHARE = 0.002  # of the rows may break an order that binds, however slightly
_SHARE_NAME = re.compile(r"(?i)%|percent|pct|humid|(^|[^a-z])(rh|soc|spo2)([^a-z]|$)|fraction|prob")
_EXTREME_NAME = re.compile(r"(?i)min|max|low|high|bid|ask|dia|sys")


@dataclasses.dataclass(frozen=True)
class Limit:
    """`low <= high`, where each is a column or a number."""

    low: str | float
    high: str | float

    @property
    def columns(self) -> list[str]:
        return [side for side in (self.low, self.high) if isinstance(side, str)]

    def margins(self, rows: Rows) -> np.ndarray:
        low, high = (rows[x] if isinstance(x, str) else x for x in (self.low, self.high))
        return np.subtract(high, low)

    def __str__(self) -> str:
        low, high = (x if isinstance(x, str) else f"{x:g}" for x in (self.low, self.high))
        return f"{low} <= {high}" if isinstance(self.low, str) else f"{high} >= {low}"


def find_bounds(column: Column, values: np.ndarray) -> list[Limit]:
    """A sign, and the top of a percentage or a fraction."""
    if not stays_above_zero(values):
        return [Limit(column.name, 0.0)] if stays_above_zero(-values) else []
    share = _SHARE_NAME.search(column.name + " " + column.unit)
    for top in (1.0, 100.0):
        rests = np.sum(values == top) >= 3 * max(int(np.sum(values > top)), 1)
        fits = top / 50 < np.nanmax(values) and (share or top == 1 >= np.nanmax(values) > 0.95)
        if (rests or fits) and stays_above_zero(top - values):
            return [Limit(0.0, column.name), Limit(column.name, top)]
    return [Limit(0.0, column.name)]


def find_orders(rows: Rows, names: list[str]) -> list[Limit]:
    if len(names) < 2:
        return []
    table = np.stack([probe(rows[name]) for name in names])
    shuffled = np.random.default_rng(0).permuted(table, axis=1)
    few = table[:, :: 1 + table.shape[1] // 500]
    resting = [
        np.unique(x[~np.isnan(x)], return_counts=True)[1].max(initial=0) > 0.2 * len(x)
        for x in table
    ]
    found = []
    for a, low in enumerate(names):
        for b in np.flatnonzero((few[a] > few).mean(1) <= 2 * DIRTY_SHARE):
            by_chance = np.mean(table[a] > shuffled[b])  # how often scale alone would break it
            margins = table[b] - table[a]
            if resting[a] or resting[b]:  # as with counts, which must meet above their floor
                meets = np.sum((margins == 0) & (table[a] > np.nanmin(table[a]))) >= 3
                binds = meets and by_chance * len(margins) >= 30
            else:
                named = all(_EXTREME_NAME.search(name) for name in (low, names[b]))
                binds = by_chance > (0.01 if named else 0.1) and _keeps_nearing_zero(margins, named)
            order = Limit(low, names[b])
            if binds and (margins > 0).any() and _holds(order.margins(rows)):
                found.append(order)
    return found


def _holds(margins: np.ndarray) -> bool:
    return bool(np.mean(margins < 0) <= STRAY_SHARE or stays_above_zero(margins))


def _keeps_nearing_zero(margins: np.ndarray, named: bool) -> bool:
    """Two wandering series may come close once without crossing. A limit is met again and again."""
    margins = margins[margins >= 0]
    if len(margins) < 10:
        return False
    edge, low, middle, high = np.quantile(margins, [0.02, 0.2, 0.5, 0.8])
    swings = np.count_nonzero(np.diff(margins[(margins <= low) | (margins >= high)] > low))
    near = named or edge <= 0.15 * middle
    return bool(near and swings >= min(20, len(margins) / 10))
