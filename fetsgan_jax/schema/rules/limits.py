"""Finds bounds on columns, and orders between them."""

import dataclasses
import re

import numpy as np

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import Rows, shown
from fetsgan_jax.schema.rules.evidence import probe, stays_above_zero
from fetsgan_jax.schema.thresholds import (
    BINDING_SHARE,
    CLOSE_TRACKING,
    FAR_FROM_TOP,
    FOLLOWS_TIME,
    MAX_EXCEPTION_SHARE,
    MIN_EVIDENCE,
    MIN_RECURRENCES,
    NAMED_BINDING_SHARE,
    NEAR_TOP,
    NEARLY_MET,
    RESTING_SHARE,
    STRAY_SHARE,
)

_SHARE_NAME = re.compile(r"(?i)%|percent|pct|humid|(^|[^a-z])(rh|soc|spo2)([^a-z]|$)|fraction|prob")
_EXTREME_NAME = re.compile(r"(?i)min(?!ut)|max|(?<!f)low|high|bid|(?<![tm])ask|(?<!e)dia|sys")


@dataclasses.dataclass(frozen=True)
class Limit:
    """`low <= high`, where each is a column or a number. With a number it is a *bound*."""

    low: str | float
    high: str | float

    @property
    def columns(self) -> list[str]:
        return [side for side in (self.low, self.high) if isinstance(side, str)]

    def margins(self, rows: Rows) -> np.ndarray:
        """[rows]: by how much each row keeps the limit; negative where it breaks it."""
        low, high = (rows[x] if isinstance(x, str) else x for x in (self.low, self.high))
        return np.subtract(high, low)

    def __str__(self) -> str:
        low, high = (shown(x) if isinstance(x, str) else f"{x:g}" for x in (self.low, self.high))
        return f"{low} <= {high}" if isinstance(self.low, str) else f"{high} >= {low}"


def find_bounds(column: Column, values: np.ndarray, crowd: Crowd) -> list[Limit]:
    """A sign, and the top of a percentage or a fraction. `values` is [rows]."""
    if not stays_above_zero(values):
        return [Limit(column.name, 0.0)] if stays_above_zero(-values) else []
    floor, known = Limit(0.0, column.name), values[values > 0]
    if not len(known):
        return [floor]
    largest = float(np.quantile(probe(known), 1 - MAX_EXCEPTION_SHARE, method="higher"))
    power = float(f"1e{np.ceil(np.log10(largest) - 1e-9):.0f}")
    if _SHARE_NAME.search(f"{column.name} {column.unit}") and 0.02 < largest <= 100:
        top = 1.0 if largest <= 1 else 100.0
        if known.max() > top / 50 and stays_above_zero(top - values):
            return [floor, Limit(column.name, top)]
    margins = np.where(np.abs(power - values) < 1e-12 * power, 0, power - values)
    if _presses_on(margins / power, crowd) and stays_above_zero(margins):
        return [floor, Limit(column.name, power)]
    return [floor]


def _presses_on(margins: np.ndarray, crowd: Crowd) -> bool:
    """Whether a column rests on a top or keeps coming up to it. `margins` are shares of the top."""
    resting, inside = margins == 0, margins[margins > 0]
    if resting.sum() >= MIN_RECURRENCES * max(int(np.sum(margins < 0)), 1) and crowd.holds(resting):
        # The largest of some counts may happen to be 10. It is then rarer than the next one down.
        on_top, next_down = resting.sum(), np.sum(inside == inside.min(initial=np.inf)).item()
        return bool(
            on_top >= max(next_down / 2, MIN_EVIDENCE) or inside.min(initial=1) >= FAR_FROM_TOP
        )
    near = (margins >= 0) & (margins < NEAR_TOP)
    # A price may linger below 100 by chance. A fraction comes up to 1 from afar, again and again.
    visits = np.count_nonzero(np.diff(near[near | (margins > FAR_FROM_TOP)])) / 2
    return bool(visits >= MIN_EVIDENCE and crowd.holds(near) and not (margins < 0).any())


def find_orders(rows: Rows, names: list[str]) -> list[Limit]:
    """Pairs of columns where one stays below the other, and not merely by its scale.

    Output keeps an order in every row, so one with exceptions counts only where it holds by
    definition: by the columns' names, or because they follow each other as a day's prices do.
    """
    if len(names) < 2:
        return []
    table = np.stack([probe(rows[name]) for name in names])
    few = table[:, :: 1 + table.shape[1] // 500]
    found = []
    for a, low in enumerate(names):
        for b in np.flatnonzero((few[a] > few).mean(1) <= 2 * MAX_EXCEPTION_SHARE):
            named = all(_EXTREME_NAME.search(name) for name in (low, names[b]))
            if a == b or not _binds(table[a], table[b], named):
                continue
            order = Limit(low, names[b])
            margins = order.margins(rows)
            close = np.nanmedian(table[b] - table[a]) < CLOSE_TRACKING * np.nanstd(table[a])
            few_breaks = np.mean(margins < 0) <= STRAY_SHARE or stays_above_zero(margins)
            if not (margins < 0).any() or ((named or close) and few_breaks):
                found.append(order)
    return found


def _binds(low: np.ndarray, high: np.ndarray, named: bool) -> bool:
    # Rows where both are zero, as a calm wind's speed and direction are, show no order.
    telling = ~np.isnan(low) & ~np.isnan(high) & ((low != 0) | (high != 0))
    low, high = low[telling], high[telling]
    margins = high - low
    if len(low) < MIN_EVIDENCE or not (margins > 0).any():
        return False
    by_chance = np.mean(np.searchsorted(np.sort(high), low)) / len(low)
    if by_chance * len(low) < (1 if named else 3):
        return False
    if any(np.unique(x, return_counts=True)[1].max() > RESTING_SHARE * len(x) for x in (low, high)):
        # Counts must meet above their floor.
        meetings = np.sum((margins == 0) & (low > low.min()))
        return bool(meetings >= MIN_RECURRENCES and by_chance * len(low) >= 3 * MIN_EVIDENCE)
    least = NAMED_BINDING_SHARE if named else BINDING_SHARE
    return bool(by_chance > least and _keeps_nearing_zero(margins, named))


def _keeps_nearing_zero(margins: np.ndarray, named: bool) -> bool:
    """Two wandering series may come close once without crossing. A limit is met again and again."""
    margins = margins[margins >= 0]
    edge, low, middle, high = np.quantile(margins, [0.02, 0.2, 0.5, 0.8])
    swings = np.count_nonzero(np.diff(margins[(margins <= low) | (margins >= high)] > low))
    near = named or edge <= NEARLY_MET * middle
    return bool(near and swings >= min(2 * MIN_EVIDENCE, len(margins) / 10))


def find_time_order(rows: Rows, column: Column, time: str) -> list[Limit]:
    """An end that follows its row's time, or a beginning that precedes it.

    A plain number must also move with the time, or any large one would seem to follow it.
    """
    distances = rows[column.name] - rows.timestamps
    known = distances[~np.isnan(distances)]
    if len(known) < MIN_EVIDENCE:
        return []
    if column.kind != "date":
        moves_with_time = known.std() < FOLLOWS_TIME * rows.timestamps[~np.isnan(distances)].std()
        if (
            not moves_with_time
            or np.abs(known).min() > known.std()
            or known.min() * known.max() < 0
        ):
            return []
    if stays_above_zero(distances):
        return [Limit(time, column.name)]
    return [Limit(column.name, time)] if stays_above_zero(-distances) else []
