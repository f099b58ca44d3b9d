"""A table's structure, with which further rows of the same table are read."""

import dataclasses
import functools
from typing import Any

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.arrays import ID
from fetsgan_jax.io.cells import refuse_any
from fetsgan_jax.io.objects import Form
from fetsgan_jax.io.options import Options, find_column
from fetsgan_jax.io.source import read_source
from fetsgan_jax.schema.columns import NUMBERS, Column
from fetsgan_jax.schema.ordering import arrange
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.discovery import Rules
from fetsgan_jax.schema.segments import positions
from fetsgan_jax.schema.time_grid import TimeGrid


@dataclasses.dataclass(frozen=True)
class Schema:
    columns: list[Column]  # in the table's order
    id: str  # empty for one long series
    time: list[str]
    time_grid: TimeGrid
    rules: Rules
    missing: list[list[str]]  # columns that have missing values, by the rows that they share
    form: Form
    options: Options  # those that bear on reading further files
    rows: int
    first_tick: float  # when the real rows begin, and so any that come without times

    @functools.cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @functools.cached_property
    def measures(self) -> list[str]:
        """The columns of an array: numbers and booleans that are not the time and not static."""
        kinds = (*NUMBERS, "boolean", "blank")
        return [
            c.name
            for c in self.columns
            if c.kind in kinds and not c.static and c.name not in self.time
        ]

    def modelled(self, *, static: bool) -> list[Column]:
        derived = self.rules.derived
        return [
            c for c in self.columns if c.has_values and c.name not in derived and c.static == static
        ]

    def read(self, data: Any) -> Rows:
        """Other rows of the same table, such as a series to continue, or synthetic ones."""
        source = read_source(data, self.options)
        frame, wanted = source.frame, [column for column in self.columns if column.has_values]
        plain = [name for name in frame if name != ID]
        if plain == [f"c{i}" for i in range(len(plain))] and plain[0] not in self.by_name:
            if len(plain) != len(self.measures):
                raise InputError(
                    f"Got {len(plain)} unnamed columns, where {len(self.measures)} are needed: "
                    f"{', '.join(self.measures)}."
                )
            frame = frame.rename(columns=dict(zip(plain, self.measures, strict=True)))
            wanted = [column for column in wanted if column.name in self.measures]
        if not {name.casefold() for name in self.time} & set(map(str.casefold, frame)):
            wanted = [column for column in wanted if column.name not in self.time]
        frame = frame.rename(columns={find_column(c.name, frame): c.name for c in wanted})
        time = tuple(name for name in self.time if name in frame)
        id = self.id if self.id in frame else ID * (ID in frame)
        others = tuple(name for name in frame if name not in (*time, id))
        arranged = arrange(frame, Options(time=time, id=id, static=others), [])
        frame, bounds, _, found = arranged
        for column in wanted:
            cells = frame[column.name]
            if not column.labels and cells.dtype.kind not in "biufMm":
                refuse_any(cells, cells.notna(), "a number or a date", "Correct the column.")
        values = {column.name: column.to_numbers(frame[column.name]) for column in wanted}
        untimed = self.first_tick + positions(bounds)
        timestamps = found.timestamps if time else self.time_grid.timestamps(untimed)
        return Rows(values, bounds, timestamps, self.time_grid, ids=arranged.ids)
