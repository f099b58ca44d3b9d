"""A panel: a fixed set of named members, such as tickers or sensors, that are modelled together.

Its table is *long*, with a row for each member at each time. The model and the report see it
*wide*, with one row for each time and a column such as `close[AAPL]` for each member and measure.
"""

import dataclasses
import functools
from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.segments import bounds_of, owners, positions, within
from fetsgan_jax.schema.thresholds import MAX_PANEL_CELLS


def wide_name(measure: str, member: str) -> str:
    return f"{measure}[{member}]"


@dataclasses.dataclass(frozen=True)
class Panel:
    keys: list[str]  # the columns that name a member
    members: list[str]
    columns: list[Column]  # of the long table
    measures: list[str]  # the columns that differ between members and over time
    fixed: dict[str, list[float | None]]  # by member, the numbers of each static column
    # The members whose rows come at their own times. Where one is blank, it has no long row.
    sparse: list[str] = dataclasses.field(default_factory=list)

    @functools.cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @property
    def presence_label(self) -> str:
        """If all measures are labels, the one in which a further code says "no row"."""
        return self.measures[0] if all(self._by_name[n].labels for n in self.measures) else ""

    @functools.cached_property
    def suffixes(self) -> dict[str, str]:
        """What each wide column's name adds to that of its measure."""
        return {wide_name(n, m): wide_name("", m) for n in self.measures for m in self.members}

    def members_of(self, long: Rows) -> np.ndarray:
        """[entities]: the index of each entity's member, in long rows with one entity for each."""
        ours = zip(*(self.fixed[key] for key in self.keys), strict=True)
        index = {codes: i for i, codes in enumerate(ours)}
        theirs = zip(*(long[key][long.bounds[:-1]].tolist() for key in self.keys), strict=True)
        found = np.array([index.get(codes, -1) for codes in theirs])
        if (found < 0).any() and long.ids is not None:
            raise InputError(
                f"The panel has no member {long.ids[found.argmin()]!r}. Leave out its rows, or fit "
                "a model with it."
            )
        return found

    def to_wide(self, long: Rows, scenarios: np.ndarray) -> Rows:
        """Wide rows, with NaN where a member has none.

        Args:
            long: with an entity for each member of each scenario.
            scenarios: [entities], numbered from 0. Each becomes one entity of the wide rows.
        """
        member, scenario = long.spread(self.members_of(long)), long.spread(scenarios)
        place, count = time_slots(long, scenario)
        if count * len(self.members) * len(self.measures) > MAX_PANEL_CELLS:
            raise InputError(
                f"{len(self.members):,} members at {count:,} different times are too many for "
                "--panel. Round the times so that members share them, or use --id."
            )

        def by_time(values: np.ndarray) -> np.ndarray:
            found = np.empty(count)
            found[place] = values
            return found

        values: dict[str, np.ndarray] = {}
        for name, column in long.values.items():
            if name in self.measures:
                table = np.full((len(self.members), count), np.nan)
                table[member, place] = column
                values |= {wide_name(name, m): x for m, x in zip(self.members, table, strict=True)}
            elif name not in self.fixed:
                values[name] = by_time(column)
        bounds = bounds_of(np.bincount(by_time(scenario).astype(int)))
        return Rows(values, bounds, by_time(long.timestamps), long.time_grid)

    def to_long(self, wide: Rows) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The long columns in order of time and then member, and each long row's wide entity."""
        blank = np.nan * wide.timestamps
        tables = {
            name: np.column_stack(
                [wide.values.get(wide_name(name, m), blank) for m in self.members]
            )
            for name in self.measures
        }
        absent: Any
        if label := self.presence_label:
            absent = tables[label] >= len(self._by_name[label].labels)
        else:
            absent = np.isnan([x for n, x in tables.items() if not self._by_name[n].labels]).all(0)
        row, member = np.nonzero(~(absent & np.isin(self.members, self.sparse)))
        values = {name: table[row, member] for name, table in tables.items()}
        values |= {name: np.array(x, np.float64)[member] for name, x in self.fixed.items()}
        for name in (column.name for column in self.columns if column.name not in values):
            values[name] = wide.values.get(name, blank)[row]
        return values, owners(wide.bounds)[row]


def time_slots(long: Rows, scenario: np.ndarray) -> tuple[np.ndarray, int]:
    """Each long row's place among the wide ones, and their number.

    A member's second row at one time goes into a second wide row at that time.
    """
    new = np.r_[True, ~within(long.bounds) | (np.diff(long.timestamps) != 0)]
    repeat = positions(np.r_[np.flatnonzero(new), len(new)])
    time, times = pd.factorize(long.timestamps, sort=True)
    keys = (scenario * len(times) + time) * (repeat.max() + 1) + repeat
    place, slots = pd.factorize(keys, sort=True)
    return place, len(slots)
