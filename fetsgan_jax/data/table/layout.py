"""A table's structure, and the way from its rows to series of numbers."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from fetsgan_jax.data.options import Options, find_column
from fetsgan_jax.data.precision import Precision
from fetsgan_jax.data.reading.arrays import ID
from fetsgan_jax.data.reading.cells import refuse_any
from fetsgan_jax.data.reading.source import Form, read_source
from fetsgan_jax.data.rhythm import Rhythm
from fetsgan_jax.data.series import Series, Variable, bounds_of, filled, positions, within
from fetsgan_jax.data.table import digits
from fetsgan_jax.data.table.arrangement import arrange
from fetsgan_jax.data.table.columns import LABELS, NUMBERS, Column, label_key
from fetsgan_jax.data.table.formulas import Cycle, Daily
from fetsgan_jax.data.table.rows import Rows
from fetsgan_jax.data.table.rules import Rules
from fetsgan_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Layout:
    columns: list[Column]  # in the table's order
    id: str  # empty for one long series
    time: list[str]
    rhythm: Rhythm
    rules: Rules
    missing: list[list[str]]  # columns that have missing values, by the rows that they share
    form: Form
    options: Options  # those that bear on reading further files
    rows: int
    first_tick: float  # when the real rows begin, and so any that come without times

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"rules": self.rules.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Layout":
        parts: dict[str, Any] = {
            "columns": [
                Column(**c | {"precision": Precision(**c["precision"])}) for c in stored["columns"]
            ],
            "rhythm": Rhythm(**stored["rhythm"]),
            "rules": Rules.from_dict(stored["rules"]),
            "form": Form(**stored["form"]),
            "options": Options.of(stored["options"]),
        }
        return cls(**stored | parts)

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

    def flags(self, *, static: bool) -> list[list[str]]:
        return [group for group in self.missing if self.by_name[group[0]].static == static]

    def slots(self, *, static: bool) -> dict[str, slice]:
        """Where each modelled column lies among the variables.

        Flags for missing values come first, so that a row's values can depend on them.
        """
        columns = self.modelled(static=static)
        widths = [len(column.paths[0]) if column.paths else 1 for column in columns]
        edges = (len(self.flags(static=static)) + bounds_of(np.array(widths))).tolist()
        return {c.name: slice(a, b) for c, a, b in zip(columns, edges, edges[1:], strict=False)}

    def variables(self, *, static: bool) -> tuple[Variable, ...]:
        flags = self.flags(static=static)
        flag_of = {name: i for i, group in enumerate(flags) for name in group}
        found = [Variable(levels=2)] * len(flags)
        for c in self.modelled(static=static):
            digits = [Variable(levels=1 + max(digit)) for digit in zip(*c.paths, strict=True)]
            found += digits or [
                Variable(len(c.labels), flag_of.get(c.name, -1), *self._bounds(c.name))
            ]
        return tuple(found)

    def _bounds(self, name: str) -> tuple[float | None, float | None]:
        floors = [x.low for x in self.rules.limits if x.high == name and isinstance(x.low, float)]
        tops = [x.high for x in self.rules.limits if x.low == name and isinstance(x.high, float)]
        return max(floors, default=None), min(tops, default=None)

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
        frame, bounds, _, found = arrange(frame, Options(time, id, others), [])
        for column in wanted:
            cells = frame[column.name]
            if not column.labels and cells.dtype.kind not in "biufMm":
                refuse_any(cells, cells.notna(), "a number or a date", "Correct the column.")
        values = {column.name: column.to_numbers(frame[column.name]) for column in wanted}
        untimed = self.first_tick + positions(bounds)
        moments = found.moments if time else self.rhythm.moments(untimed)
        return Rows(values, bounds, moments, self.rhythm)

    def _matrix(self, rows: Rows, *, static: bool) -> np.ndarray:
        nothing = np.full(len(rows.moments), np.nan)
        found = [1.0 * np.isnan(rows.values.get(g[-1], nothing)) for g in self.flags(static=static)]
        for column in self.modelled(static=static):
            values = rows.values.get(column.name, nothing)
            values = values - rows.moments if column.kind == "date" else values
            for sign, bound in zip((-1, 1), self._bounds(column.name), strict=True):
                if bound is not None:  # a dirty value is no value
                    dirty = sign * values > sign * bound
                    values = np.where(dirty, np.nan, values) if dirty.any() else values
            values = values if static and column.labels else filled(values, rows.bounds)
            found += digits.to_digits(column.paths, values) if column.paths else [values]
        picks = rows.bounds[:-1] if static else slice(None)
        # Column by column in memory, as it is read.
        return np.vstack([np.zeros((0, len(nothing[picks]))), *(x[picks] for x in found)]).T

    def to_series(self, rows: Rows) -> Series:
        index = {name: slot.start for name, slot in self.slots(static=False).items()}
        orders = [limit.columns for limit in self.rules.limits if len(limit.columns) == 2]
        cycles = [
            f.every * f.period for f in self.rules.formulas if isinstance(f, Cycle) and f.period
        ]
        return Series(
            values=self._matrix(rows, static=False),
            bounds=rows.bounds,
            moments=rows.moments,
            static=self._matrix(rows, static=True),
            variables=self.variables(static=False),
            attributes=self.variables(static=True),
            entities=bool(self.id),
            rhythm=self.rhythm,
            cuts=self.rhythm.find_cuts(rows.moments, within(rows.bounds)),
            orders=tuple((index[low], index[high]) for low, high in orders),
            daily=any(isinstance(rule, Daily) for rule in self.rules.adjustments),
            cycle=min(cycles, default=0),
        )

    def given_attributes(self, given: Mapping[str, Any]) -> dict[int, np.ndarray]:
        """For each attribute that `given` fixes, the values that it may take."""
        slots, fixed = self.slots(static=True), dict[int, np.ndarray]()
        for typed, value in given.items():
            static = [c.name for c in self.columns if c.static and c.has_values]
            if str(typed).casefold() not in map(str.casefold, static):
                known = ", ".join(static) or "none"
                raise InputError(f"{typed!r} is not a static column. The model has: {known}.")
            column = self.by_name[find_column(str(typed), static)]
            allowed, name = np.array([_number_for(column, value)]), column.name
            while (rule := self.rules.derived.get(name)) is not None:
                sources = [getattr(rule, "source", None), *getattr(rule, "weights", ())]
                if not (source := next(filter(None, sources), None)):
                    break  # a constant
                if not self.by_name[source].labels:
                    raise InputError(f"'{rule}', so fix {source!r} instead.")
                codes = np.arange(len(self.by_name[source].labels), dtype=float)
                results = rule.apply(
                    Rows({source: codes}, np.array([0, len(codes)]), codes, self.rhythm)
                )
                allowed, name = codes[np.isin(results, allowed)], source
            if name in slots:
                index = slots[name].start
                fixed[index] = np.intersect1d(fixed.get(index, allowed), allowed)
                if (flag := self.variables(static=True)[index].hidden_by) >= 0:
                    fixed[flag] = np.zeros(1)
        return fixed


def _number_for(column: Column, value: Any) -> float:
    if column.kind in LABELS:
        keys = [label_key(label) for label in column.labels]
        if label_key(value) not in keys:
            known = ", ".join(sorted(str(label) for label in column.labels if label is not None))
            raise InputError(f"{column.name} has no value {str(value)!r}. It has: {known}.")
        return keys.index(label_key(value))
    try:
        return float(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{column.name} is a number, and {value!r} is not.") from error
