"""From a user's data to its schema and its series."""

import dataclasses
import hashlib
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.cells import refuse_any
from fetsgan_jax.io.options import Options, find_column
from fetsgan_jax.io.source import Source, read_source
from fetsgan_jax.schema.columns import NUMBERS, Column, describe_column
from fetsgan_jax.schema.ordering import Arranged, arrange
from fetsgan_jax.schema.outliers import find_glitches, find_missing_codes
from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.discovery import Rules, find_rules
from fetsgan_jax.schema.rules.formulas import Change
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import filled, owners, within
from fetsgan_jax.schema.time_grid import DAY, TimeGrid


@dataclasses.dataclass(frozen=True)
class Table:
    schema: Schema
    rows: Rows  # the real ones, in order, with NaN for what is missing
    glitches: dict[str, list[float]]
    notes: list[str]  # what was left out or assumed, for the user


def read_table(data: Any, options: Options | None = None) -> Table:
    """`data` is a path, a DataFrame, an array, or what was read from one."""
    options = options or Options()
    source = data if isinstance(data, Source) else read_source(data, options)
    options, notes = _resolved(options, list(source.frame.columns)), source.notes
    arranged = arrange(source.frame, options, notes)
    if options.static and not arranged.id:
        raise InputError(
            "Static columns describe entities. Name the column of their ids with --id."
        )
    frame, bounds, id, time = arranged
    roles = {*options.columns, *options.static, *time.columns, id}
    names = [name for name in frame if not options.columns or name in roles]
    columns, values, glitches = [], {}, {}
    for name in names:
        column = _describe(frame[name], arranged, options, notes)
        if column.has_values:
            column, values[name], glitches[name] = _clean(column, arranged, options, notes)
        columns.append(dataclasses.replace(column, unit=source.units.get(name, "")))

    time_grid = TimeGrid.fit(time.timestamps, within(bounds), time.dated, time.zone)
    rows = Rows(
        {c.name: values[c.name] for c in columns if c.has_values},
        bounds,
        time.timestamps,
        time_grid,
        ids=arranged.ids,
    )
    rules = find_rules(rows, [c for c in columns if c.has_values], time.columns, options)
    for limit in rules.limits:
        if broken := int(np.sum(limit.margins(rows) < 0)):
            notes.append(f"Took {broken:,} rows that break '{limit}' as dirty; see --drop-rule.")
    reading = {name: getattr(options, name) for name in ("missing", "date_order", "decimal")}
    labelled = tuple(c.name for c in columns if c.kind == "category")
    schema = Schema(
        columns=columns,
        id=id,
        time=list(time.columns),
        time_grid=time_grid,
        rules=rules,
        missing=_missing_together(columns, rows, rules),
        form=source.form,
        options=Options(id=id, categories=labelled, **reading),
        rows=len(source.frame),
        first_tick=float(time_grid.ticks(time.timestamps.min(keepdims=True))[0]),
    )
    return Table(schema, rows, {name: found for name, found in glitches.items() if found}, notes)


def _resolved(options: Options, columns: list[str]) -> Options:
    """With names spelt as the table spells them."""
    lists = ("time", "static", "columns", "categories")
    found: dict[str, Any] = {
        role: tuple(find_column(name, columns) for name in getattr(options, role)) for role in lists
    }
    id = options.id and find_column(options.id, columns)
    roles = Counter([*found["time"], *found["static"], *filter(None, [id])])
    for name, uses in (roles | Counter(found["columns"])).items():
        if uses > 1:
            raise InputError(f"Column {name!r} is named twice. Give it one role.")
    found["columns"] = tuple(name for name in found["columns"] if name not in roles)
    return dataclasses.replace(options, id=id, **found)


def _describe(cells: pd.Series, arranged: Arranged, options: Options, notes: list[str]) -> Column:
    name, inside = str(cells.name), within(arranged.bounds)
    if name == arranged.id:
        return Column(name, "id", "str")
    static = False
    if arranged.id and name not in arranged.time.columns and cells.notna().any():
        codes = pd.factorize(cells)[0]
        codes = np.where(codes < 0, np.nan, codes)
        if name in options.static:  # it may be written in an entity's first row alone
            codes = filled(codes, arranged.bounds, -1)
        changed = np.r_[False, (np.diff(np.nan_to_num(codes, nan=-1)) != 0) & inside]
        if name in options.static:
            refuse_any(cells, changed, "its entity's first value", "Take it out of --static.")
        static = name in options.static or (
            not changed.any() and bool(inside.any()) and len(arranged.bounds) > 2
        )
    if static and cells.hasnans:
        arranged.frame[name] = cells = cells.groupby(owners(arranged.bounds)).transform("first")
    column, note = describe_column(
        cells,
        owners(arranged.bounds),
        static=static,
        stated=name in (*options.static, *arranged.time.columns),
        as_labels=name in options.categories,
    )
    notes += [note] if note else []
    return column


def _clean(
    column: Column, arranged: Arranged, options: Options, notes: list[str]
) -> tuple[Column, np.ndarray, list[float]]:
    """The column with its precision, its numbers without codes or glitches, and the glitches."""
    values, glitches = column.to_numbers(arranged.frame[column.name]), []
    if column.kind in NUMBERS and column.name not in arranged.time.columns:
        stated, keeps_codes = options.missing_numbers, "none" in map(str.lower, options.missing)
        codes = [*stated, *([] if keeps_codes else find_missing_codes(values))]
        for code in dict.fromkeys(codes):
            if count := int(np.sum(values == code)):
                values = np.where(values == code, np.nan, values)
                column = dataclasses.replace(
                    column, missing_codes=[*column.missing_codes, float(code)]
                )
                undo = "" if code in stated else "; --missing none keeps it"
                notes.append(f"Took {code:g} in {column.name!r} as missing ({count:,} rows){undo}.")
        if np.isnan(values).all():
            return dataclasses.replace(column, kind="blank"), values, []
        if (
            not (keeps_codes or column.static)
            and (odd := find_glitches(values, within(arranged.bounds))).any()
        ):
            glitches = np.unique(values[odd]).tolist()
            values = np.where(odd, filled(np.where(odd, np.nan, values), arranged.bounds), values)
            shown = ", ".join(f"{x:g}" for x in glitches[:5])
            notes.append(
                f"Took {shown} in {column.name!r} as glitches ({odd.sum():,} rows), and used the "
                "values before them; --missing none keeps them."
            )
    if np.isnan(values).any() and column.kind == "integer":
        column = dataclasses.replace(
            column, dtype="Int64" if column.dtype[0].islower() else column.dtype
        )
    precision = Precision.fit(values)
    if column.kind == "date" and precision.unit and precision.unit % DAY == 0:
        precision = Precision(0, int(DAY))
    elif column.name in arranged.time.columns or column.kind == "date":
        precision = Precision(precision.decimals)  # the time grid sets it
    return dataclasses.replace(column, precision=precision), values, glitches


def _missing_together(columns: list[Column], rows: Rows, rules: Rules) -> list[list[str]]:
    groups: dict[tuple[bool, bytes], list[str]] = {}
    for column in (c for c in columns if c.has_values and not c.labels):
        blank = np.isnan(rows[column.name])
        if isinstance(rule := rules.derived.get(column.name), Change) and rule.first is None:
            blank[rows.bounds[:-1]] = False  # the formula leaves these blank itself
        if blank.any():
            key = column.static, hashlib.sha256(np.packbits(blank).tobytes()).digest()
            groups.setdefault(key, []).append(column.name)
    return list(groups.values())
