"""A table's structure, with which further rows of the same table are read."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.arrays import ID
from fetsgan_jax.io.cells import refuse_any
from fetsgan_jax.io.objects import Form
from fetsgan_jax.io.options import Options, find_column
from fetsgan_jax.io.source import read_source
from fetsgan_jax.schema.columns import NUMBERS, Column
from fetsgan_jax.schema.ordering import Arranged, arrange
from fetsgan_jax.schema.panel import Panel
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.ruleset import Rules
from fetsgan_jax.schema.segments import positions
from fetsgan_jax.schema.time_grid import TimeGrid


@dataclasses.dataclass(frozen=True)
class Schema:
    """All that a model stores about its table. Of a panel, it describes the wide form."""

    columns: list[Column]  # in the table's order
    id: str  # one column, or several as A,B; empty for one long series
    time: list[str]
    time_grid: TimeGrid
    rules: Rules
    # The columns that have blanks or special values, in groups that have them in the same rows.
    missing: list[list[str]]
    form: Form
    options: Options  # those that bear on reading further files
    rows: int
    first_tick: float  # when the real rows begin, and so any that come without times
    panel: Panel | None = None

    @functools.cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @property
    def written(self) -> list[Column]:
        """The columns of the user's table, which are those of the long form for a panel."""
        return self.panel.columns if self.panel else self.columns

    @property
    def id_columns(self) -> list[str]:
        return [self.id] if self.id in self.by_name else [x for x in self.id.split(",") if x]

    @functools.cached_property
    def measures(self) -> list[str]:
        """The columns of an array: numbers and booleans that are not the time and not static."""
        kinds = (*NUMBERS, "boolean", "blank")
        return [
            c.name
            for c in self.columns
            if c.kind in kinds and not c.static and c.name not in self.time
        ]

    @functools.cached_property
    def time_orders(self) -> dict[str, tuple[float | None, float | None]]:
        """For each column that follows or precedes the time, the bounds of its distance from it."""
        time, limits = {*self.time, "@time"}, self.rules.limits
        after, before = (
            {x.high for x in limits if x.low in time},
            {x.low for x in limits if x.high in time},
        )
        return {
            str(name): (0.0 if name in after else None, 0.0 if name in before else None)
            for name in after | before
        }

    def modelled(self, *, static: bool) -> list[Column]:
        """The static or the varying columns that the model writes."""
        derived = self.rules.derived
        return [
            c for c in self.columns if c.has_values and c.name not in derived and c.static == static
        ]

    def read(self, data: Any, *, partial: bool = False) -> Rows:
        """Other rows of the same table, such as a series to continue, or synthetic ones.

        `data` is a path, a frame or an array. An array's columns are `measures`, and its rows lack
        the other columns. If it may be `partial`, so may a table's. Its cells are then to come back
        as they are, so a label that we lack is refused.
        """
        frame = read_source(data, self.options).frame
        plain = [name for name in frame if name != ID]
        if plain and plain == [f"c{i}" for i in range(len(plain))] and not self._has(plain[0]):
            if len(plain) != len(self.measures):
                raise InputError(
                    f"Got {len(plain)} unnamed columns, where {len(self.measures)} are needed: "
                    f"{', '.join(self.measures)}."
                )
            frame = frame.rename(columns=dict(zip(plain, self.measures, strict=True)))
            return self._rows(frame, [self.by_name[name] for name in self.measures], [])[0]
        columns = self.written
        if partial:
            names, ours = set(map(str.casefold, frame)), {c.name.casefold() for c in columns}
            keys = {name.casefold() for name in self.panel.keys} if self.panel else set()
            columns = [c for c in columns if c.name.casefold() in names | keys]
            if strange := [name for name in plain if name.casefold() not in ours | {"continues"}]:
                raise InputError(
                    f"The model has no column {strange[0]!r}. Leave it out, or name it as one of: "
                    f"{', '.join(c.name for c in self.written[:40])}."
                )
            for column in (c for c in columns if c.labels and c.has_values):
                cells = frame[find_column(column.name, frame)]
                unknown = cells.notna() & np.isnan(column.to_numbers(cells))
                fix = "Correct it or leave it blank. A rare label needs `fit --public`."
                refuse_any(cells, unknown, "a label that the model has", fix)
        if not self.panel:
            return self._rows(frame, columns, [])[0]
        long, arranged = self._rows(frame, columns, self.panel.keys)
        scenarios, ids = scenarios_of(arranged, self.panel.keys)
        return dataclasses.replace(self.panel.to_wide(long, scenarios), ids=ids)

    def _has(self, name: str) -> bool:
        return any(column.name == name for column in self.written)

    def _rows(
        self, frame: pd.DataFrame, columns: list[Column], members: list[str]
    ) -> tuple[Rows, Arranged]:
        wanted = [column for column in columns if column.has_values and not column.spelling]
        if not {name.casefold() for name in self.time} & set(map(str.casefold, frame)):
            wanted = [column for column in wanted if column.name not in self.time]
        frame = frame.rename(columns={find_column(c.name, frame): c.name for c in wanted})
        time = tuple(name for name in self.time if name in frame)
        keys = [name for name in self.id_columns if name in frame]
        # Synthetic series that share a public id are told apart by the id that we gave them.
        if ID in frame and all(name in self.by_name and self.by_name[name].labels for name in keys):
            keys.append(ID)
        others = tuple(name for name in frame if name not in (*time, *keys, *members))
        known = tuple(column.name for column in columns)
        options = Options(
            time=time, id=",".join([*members, *keys]), static=others, categories=known
        )
        arranged = arrange(frame, options, [], events=self.time_grid.irregular)
        frame, bounds, _, found = arranged
        for column in wanted:
            cells = frame[column.name]
            if not column.labels and cells.dtype.kind not in "biufMm":
                refuse_any(cells, cells.notna(), "a number or a date", "Correct the column.")
        values = {column.name: column.to_numbers(column.cells_in(frame)) for column in wanted}
        for column in (c for c in wanted if c.kind in NUMBERS and c.name not in time):
            codes = [code - column.origin for code in self.options.missing_numbers]
            if codes and (coded := np.isin(values[column.name], codes)).any():
                values[column.name] = np.where(coded, np.nan, values[column.name])
        if time:
            timestamps = found.timestamps + (found.origin - self.time_grid.origin)
        else:
            timestamps = self.time_grid.timestamps(self.first_tick + positions(bounds))
        return Rows(values, bounds, timestamps, self.time_grid, ids=arranged.ids), arranged


def scenarios_of(arranged: Arranged, members: list[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """For a long panel: each entity's scenario [entities], and the scenarios' ids if it has any."""
    id = arranged.id.removeprefix(",".join(members)).removeprefix(",")
    if not id:
        return np.zeros(len(arranged.bounds) - 1, int), None
    return pd.factorize(arranged._replace(id=id).ids)
