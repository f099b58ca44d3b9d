"""From a user's data to its schema and its rows."""

import dataclasses
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.arrays import ID
from fetsgan_jax.io.cells import refuse_any
from fetsgan_jax.io.options import Options, find_column
from fetsgan_jax.io.source import Source, read_source
from fetsgan_jax.schema import column_types
from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.missing import missing_together
from fetsgan_jax.schema.ordering import Arranged, arrange, id_columns
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.breaks import settle_breaks
from fetsgan_jax.schema.rules.discovery import find_rules
from fetsgan_jax.schema.rules.ruleset import Rule
from fetsgan_jax.schema.rules.stated import Drops
from fetsgan_jax.schema.schema import Schema, scenarios_of
from fetsgan_jax.schema.segments import filled, owners, within
from fetsgan_jax.schema.special_values import looks_like_code
from fetsgan_jax.schema.time_columns import paired_clocks
from fetsgan_jax.schema.time_grid import TimeGrid
from fetsgan_jax.schema.time_spellings import find_spelling
from fetsgan_jax.schema.widening import widened

_READING_OPTIONS = ("missing", "date_order", "decimal", "time_formats", "across", "down")


@dataclasses.dataclass(frozen=True)
class Table:
    schema: Schema
    rows: Rows  # the real ones, as they are; of a panel, in wide form
    notes: list[str]  # what was left out or assumed; none rests on a few entities
    long: Rows | None = None  # a panel's rows, with an entity for each member

    @property
    def crowd(self) -> Crowd:
        """The entities among which each one is hidden. A panel's members are not."""
        return Crowd(self.rows.bounds) if self.schema.panel else Crowd.of(self.rows.bounds)


def read_table(data: Any, options: Options | None = None) -> Table:
    """Finds a table's time, entities, columns and rules.

    Args:
        data: a path, a DataFrame, an array, or the `Source` that was read from one.
        options: what the user says about the table. The rest is found from the data.
    """
    options = options or Options()
    source = data if isinstance(data, Source) else read_source(data, options)
    options, notes = (
        _resolved(source.settled(options), list(source.frame.columns)),
        list(source.notes),
    )
    arranged = arrange(source.frame, options, notes)
    if options.static and not arranged.id:
        raise InputError(
            "Static columns describe entities. Name the column of their ids with --id."
        )
    _, bounds, id, time = arranged
    crowd = Crowd(bounds) if options.panel else Crowd.of(bounds)
    grid = TimeGrid.fit(
        time.timestamps, within(bounds), time.dated, time.zone, origin=time.origin, crowd=crowd
    )
    columns, values = _read_columns(arranged, grid, crowd, options, notes)
    columns = [dataclasses.replace(c, unit=source.units.get(c.name, "")) for c in columns]
    rows, drops = (
        Rows(values, bounds, time.timestamps, grid, ids=arranged.ids),
        Drops(options.drop_rules),
    )
    # What is fixed for a panel's member is stored as it is, and needs no rule.
    ruled = [c for c in columns if not (options.panel and c.static)]
    rules, given = find_rules(rows, ruled, time.columns, crowd, options.rules, drops)
    settled, settled_columns = settle_breaks(rules, given, rows, columns, crowd, notes)
    notes += _about_special_values(settled_columns, rows, crowd)
    reading = {name: getattr(options, name) for name in _READING_OPTIONS}
    labelled = tuple(c.name for c in columns if c.kind == "category" or c.spelling)
    schema = Schema(
        columns=settled_columns,
        id=id,
        time=list(time.columns),
        time_grid=grid,
        rules=settled,
        missing=missing_together(settled_columns, rows, settled),
        form=source.form.keeping(source.frame, {c.name: c.labels for c in columns}),
        options=Options(id=id, categories=labelled, **reading),
        rows=len(source.frame),
        first_tick=grid.first_tick(time.timestamps, crowd),
    )
    table = Table(schema, rows, notes)
    if options.panel:
        table = _as_panel(
            table, dataclasses.replace(schema, rules=rules), given, arranged, options, drops
        )
    drops.check()
    return table


def _as_panel(
    table: Table,
    long: Schema,
    given: list[Rule],
    arranged: Arranged,
    options: Options,
    drops: Drops,
) -> Table:
    keys = id_columns(options.panel, arranged.frame.columns)
    scenarios, ids = scenarios_of(arranged, keys)
    schema, rows = widened(long, table.rows, keys, scenarios, given, drops)
    return Table(schema, dataclasses.replace(rows, ids=ids), table.notes, table.rows)


def _resolved(options: Options, columns: list[str]) -> Options:
    """With names spelt as the table spells them. A panel's members become entities at first."""
    if options.panel and options.id:
        raise InputError(
            "Give --id for entities that new ones should resemble, or --panel for a fixed set of "
            "named members, but not both. Either takes several columns, as A,B."
        )
    lists = ("time", "static", "columns", "categories", "public")
    found: dict[str, Any] = {
        role: tuple(find_column(name, columns) for name in getattr(options, role)) for role in lists
    }
    keys = id_columns(options.id or options.panel, columns)
    roles = Counter([*found["time"], *found["static"], *keys])
    for name, uses in (roles | Counter(found["columns"])).items():
        if uses > 1:
            raise InputError(f"Column {name!r} is named twice. Give it one role.")
    found["columns"] = tuple(name for name in found["columns"] if name not in roles)
    if options.panel:
        found |= {"panel": ",".join(keys), "public": (*found["public"], *keys)}
        keys = [*keys, ID] if ID in columns and ID not in keys else keys
    found["categories"] += tuple(name for name in keys if name in found["public"])
    return dataclasses.replace(options, id=",".join(keys), **found)


def _read_columns(
    arranged: Arranged, grid: TimeGrid, crowd: Crowd, options: Options, notes: list[str]
) -> tuple[list[Column], dict[str, np.ndarray]]:
    """The columns that are wanted, and the numbers [rows] of those that have values."""
    frame, time = arranged.frame, arranged.time
    keys = id_columns(arranged.id, frame.columns)
    roles = {*options.columns, *options.static, *time.columns, *keys}
    names = [name for name in frame if not options.columns or name in roles]
    clocks = paired_clocks(frame[names], time)
    local = grid.local(time.timestamps)
    columns, values = [], {}
    for name in names:
        cells = frame[name]
        if name in keys and name not in options.public:
            column = Column(name, "id", "str")
        elif name in time.columns:
            column, values[name] = column_types.time_column(cells, grid, crowd)
        elif grid.dated and cells.dtype.kind == "O" and (spelling := find_spelling(cells, local)):
            column, values[name] = Column(name, "date", "str", spelling=spelling), local
        else:
            static = name in keys or _is_static(cells, arranged, options)
            if static and cells.hasnans:
                cells = cells.groupby(owners(arranged.bounds)).transform("first")
            column = column_types.type_column(cells, crowd, options, notes, static=static)
            if column.kind == "date" and not static:
                origin = grid.origin if grid.dated else 0
                column = dataclasses.replace(column, clock=clocks.get(name, ""), origin=origin)
                cells = column.cells_in(frame)
            if column.has_values:
                column, numbers = column_types.without_codes(column, cells, crowd, options, notes)
            if column.has_values:
                column, values[name] = column_types.measured(column, numbers, crowd), numbers
        columns.append(column)
    return columns, values


def _is_static(cells: pd.Series, arranged: Arranged, options: Options) -> bool:
    """Whether each entity keeps one value. One named as static may be blank after the first row."""
    inside, stated = within(arranged.bounds), cells.name in options.static
    if not arranged.id or cells.isna().all():
        return False
    codes = pd.factorize(cells)[0]
    if stated:
        codes = filled(np.where(codes < 0, np.nan, codes), arranged.bounds, -1)
    changed = np.r_[False, (np.diff(codes) != 0) & inside]
    if stated:
        refuse_any(cells, changed, "its entity's first value", "Take it out of --static.")
    return stated or (not changed.any() and bool(inside.any()) and len(arranged.bounds) > 2)


def _about_special_values(columns: list[Column], rows: Rows, crowd: Crowd) -> list[str]:
    """A note for each value that may be a code for missing, with the columns that have it."""
    places: dict[float, list[str]] = {}
    for column in columns:
        for value in filter(looks_like_code, column.special_values):
            count = crowd.count(rows[column.name] == value)
            places.setdefault(value, []).append(f"{column.name!r} ({count})")
    return [
        f"Kept {value:.12g} as that exact value in {', '.join(names)}. If it stands for a missing "
        f"value, add --missing={value:.12g}."
        for value, names in places.items()
    ]
