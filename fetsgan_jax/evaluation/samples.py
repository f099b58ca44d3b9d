"""Real and synthetic rows on one scale, in groups that are as good as independent."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import pandas as pd

from fetsgan_jax.data.warps import has_unit_root
from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.columns import NUMBERS
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import filled, owners, positions, within

MAX_ROWS, MAX_COLUMNS, MAX_WINDOWS = 60_000, 40, 3000
GROUPS, FEWEST_ENTITIES = 16, 8
USUAL_WINDOW, LONGEST_WINDOW = 24, 128
GAP = "gap between rows"


@dataclasses.dataclass(frozen=True)
class Sample:
    """One side of a comparison. Its entities, or long stretches of time, make its groups."""

    values: np.ndarray  # [rows, columns], in the real columns' spreads; NaN where missing
    bounds: np.ndarray  # of unbroken runs, each within one group
    groups: np.ndarray  # [rows], from 0
    picks: np.ndarray  # [rows], which of the table's rows these are
    beginnings: np.ndarray  # the rows that begin an entity
    window: int

    @functools.cached_property
    def complete(self) -> np.ndarray:
        return np.stack([filled(x, self.bounds) for x in self.values.T], 1).astype(np.float32)

    @functools.cached_property
    def changes(self) -> np.ndarray:
        """[rows, columns] since the row before; rounded, so that a tie is one on any scale."""
        steps = np.where(within(self.bounds)[:, None], np.diff(self.values, axis=0), np.nan)
        return np.vstack([np.full_like(self.values[:1], np.nan), steps]).round(9)

    def starts(self, steps: int, *, apart: bool = False, most: int = MAX_ROWS) -> np.ndarray:
        """First rows of windows, spread over the sample. Those that lie `apart` do not overlap."""
        position, lengths = positions(self.bounds), np.diff(self.bounds)[owners(self.bounds)]
        found = np.flatnonzero(
            (position + steps <= lengths) & (position % (steps if apart else 1) == 0)
        )
        return (
            found[np.unique(np.linspace(0, len(found) - 1, most).astype(int))]
            if len(found)
            else found
        )

    def windows(self, starts: np.ndarray, steps: int | None = None) -> np.ndarray:
        return self.complete[starts[:, None] + np.arange(steps or self.window)]


@dataclasses.dataclass(frozen=True)
class Scale:
    """Measured on the real rows, so that no score depends on a column's unit."""

    names: list[str]
    log: np.ndarray  # [columns] each
    wanders: np.ndarray  # whether its level is an accident of history, so that its changes count
    centre: np.ndarray
    spread: np.ndarray
    window: int

    @classmethod
    def fit(cls, schema: Schema, real: Rows, synthetic: Rows) -> "Scale":
        columns = [c for c in schema.modelled(static=False) if c.name in synthetic.values]
        names = [c.name for c in columns if c.kind in NUMBERS] or [c.name for c in columns]
        if not names:
            raise InputError(
                "No column is left to compare. See `fetsgan inspect` of the real data."
            )
        names = [
            names[i] for i in np.unique(np.linspace(0, len(names) - 1, MAX_COLUMNS).astype(int))
        ]
        names += [GAP] * bool(
            schema.time_grid.irregular and set(schema.time) <= set(synthetic.values)
        )
        head, by_entity = real.head(4 * MAX_ROWS), len(real.bounds) > FEWEST_ENTITIES
        follows, table = within(head.bounds), [filled(_column(head, n), head.bounds) for n in names]
        wanders = np.array([not by_entity and _wanders(x, follows) for x in table])
        other = synthetic.head(4 * MAX_ROWS)
        log = np.array(
            [w and _moves_by_ratios(n, head, other) for n, w in zip(names, wanders, strict=True)]
        )
        table = [np.log(x) if logged else x for x, logged in zip(table, log, strict=True)]
        lengths = [
            np.quantile(np.diff(rows.bounds), 0.25 if by_entity else 0.5)
            for rows in (real, synthetic)
        ]
        window = min(
            *lengths, LONGEST_WINDOW if by_entity else min(USUAL_WINDOW, len(real.timestamps) // 12)
        )
        window = max(
            window, min(8, *(np.median(np.diff(rows.bounds)) for rows in (real, synthetic)))
        )
        if window < 3:
            raise InputError(
                "Most series have under 3 rows, which is too few to judge how they move."
            )
        spread = np.std(table, 1)
        return cls(
            names, log, wanders, np.median(table, 1), np.where(spread > 0, spread, 1), int(window)
        )

    def sample(self, rows: Rows, cuts: np.ndarray) -> Sample:
        """`cuts` are rows that follow a gap. Of a large table, evenly spread parts are taken."""
        count, total, owner = len(rows.bounds) - 1, len(rows.timestamps), owners(rows.bounds)
        share, row = min(MAX_ROWS / total, 1), np.arange(total)
        if count * share >= FEWEST_ENTITIES:
            picks = np.flatnonzero(owner * share // 1 != (owner - 1) * share // 1)
            groups = np.unique(owner[picks], return_inverse=True)[1] % (2 * GROUPS)
        else:
            blocks = int(np.clip(total // (3 * self.window), 1, GROUPS))
            picks = np.flatnonzero(row * blocks / total % 1 < share)
            groups = picks * blocks // total
        runs = np.cumsum(np.isin(row, np.r_[rows.bounds, cuts]))[picks]
        breaks = np.flatnonzero((np.diff(runs) != 0) | (np.diff(groups) != 0)) + 1
        table = np.stack([_column(rows, name)[picks] for name in self.names], 1)
        # A value below zero, where no real one is, lies far below them all.
        table = np.where(
            self.log,
            np.log(np.where(self.log, np.maximum(table, 1e-6 * np.exp(self.centre * self.log)), 1)),
            table,
        )
        values = ((table - self.centre) / self.spread).clip(-1e6, 1e6).round(9)
        beginnings = np.flatnonzero(np.isin(picks, rows.bounds))
        return Sample(values, np.r_[0, breaks, len(picks)], groups, picks, beginnings, self.window)

    def to_units(self, values: np.ndarray, column: int) -> np.ndarray:
        values = values * self.spread[column] + self.centre[column]
        return np.exp(values) if self.log[column] else values

    def signal(self, sample: Sample) -> np.ndarray:
        """[rows, columns]: what should have a distribution of its own."""
        return np.where(self.wanders, sample.changes, sample.values)


def _wanders(values: np.ndarray, follows: np.ndarray) -> bool:
    """On any of the scales, as a price's changing volatility can fool the test on one."""
    scales = [values, ranks(values)[:, 0], *([np.log(values)] if values.min() > 0 else [])]
    return bool(np.ptp(values) > 0 and any(has_unit_root(x, follows) for x in scales))


def _moves_by_ratios(name: str, real: Rows, synthetic: Rows) -> bool:
    """Two paths of a price may lie at levels where only their relative changes are alike."""
    sides = [(_column(rows, name), within(rows.bounds)) for rows in (real, synthetic)]
    if np.nanmin(sides[0][0]) <= 0 or np.mean(sides[1][0] <= 0) > 0.01:
        return False

    def mismatch(warp: Callable[[np.ndarray], np.ndarray]) -> float:
        a, b = (
            np.nansum(np.abs(np.diff(warp(x))[inside])) / inside.sum() + 1e-300
            for x, inside in sides
        )
        return abs(np.log(a / b))

    return bool(mismatch(lambda x: np.log(x.clip(1e-300))) < mismatch(lambda x: x) + 0.1)


def _column(rows: Rows, name: str) -> np.ndarray:
    if name in rows.values:
        return rows[name]
    return rows.timestamps - rows.previous("@time")


def ranks(values: np.ndarray) -> np.ndarray:
    """Each column's own ranks, standardised, so that neither scale nor outliers count."""
    found = pd.DataFrame(values).rank()
    return ((found - found.mean()) / found.std().clip(lower=1e-9)).to_numpy()
