"""Turns the schema of a panel's long table into that of its wide form.

Rules are found once, on the long table, and then copied for each member. So none is ever found
between two members, and hundreds of members cost little more than one.
"""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.arrays import ID
from fetsgan_jax.schema.column_types import measured
from fetsgan_jax.schema.columns import NUMBERS, Column
from fetsgan_jax.schema.missing import missing_together
from fetsgan_jax.schema.panel import Panel, time_slots, wide_name
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.breaks import settle_breaks
from fetsgan_jax.schema.rules.discovery import find_constant
from fetsgan_jax.schema.rules.formulas import Formula, RunningSum
from fetsgan_jax.schema.rules.limits import Limit, find_bounds
from fetsgan_jax.schema.rules.ruleset import Rule, Rules, columns_of
from fetsgan_jax.schema.rules.stated import Drops
from fetsgan_jax.schema.rules.states import Final
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import within
from fetsgan_jax.schema.thresholds import OWN_TIMES_IRREGULAR, OWN_TIMES_REGULAR
from fetsgan_jax.schema.time_grid import TimeGrid


def widened(
    schema: Schema,
    long: Rows,
    keys: list[str],
    scenarios: np.ndarray,
    given: list[Rule],
    drops: Drops,
) -> tuple[Schema, Rows]:
    """The wide schema and rows.

    Args:
        schema: of the long table, with rules whose exceptions are not yet settled.
        long: its rows, with an entity for each member of each scenario.
        keys: the columns that name a member.
        scenarios: [entities], numbered from 0.
        given: those of the rules that the user gave.
    """
    panel = _find_panel(schema, long, keys, scenarios)
    rows = panel.to_wide(long, scenarios)
    old, crowd = schema.time_grid, Crowd(rows.bounds)
    grid = TimeGrid.fit(
        rows.timestamps, within(rows.bounds), old.dated, old.zone, origin=old.origin
    )
    rows = dataclasses.replace(rows, time_grid=grid)
    panel = dataclasses.replace(panel, sparse=_sparse_members(panel, rows))

    columns, flagged = list[Column](), set[str]()
    for column in (c for c in schema.columns if c.name not in panel.fixed):
        if column.name not in panel.measures:
            columns += [column] if column.has_values or column.name == ID else []
            flagged.add(column.name)
            continue
        for member in panel.members:
            own = _own_column(column, member, panel, rows, crowd)
            columns.append(own)
            if member in panel.sparse or own.specials:
                flagged.add(own.name)
    with_values = {column.name for column in columns if column.has_values}
    rows = dataclasses.replace(
        rows, values={n: x for n, x in rows.values.items() if n in with_values}
    )
    found = [rule for rule in schema.rules.listed if rule not in given]
    strict = _for_each_member(given, panel, rows)
    copies = _for_each_member([rule for rule in found if _carries_over(rule, panel)], panel, rows)
    rules = Rules.of([*copies, *strict])
    rules = Rules.of([*rules.listed, *_own_rules(panel, columns, rows, rules, drops)])
    rules, columns = settle_breaks(rules, strict, rows, columns, crowd, [])
    wide = dataclasses.replace(
        schema,
        columns=columns,
        id=ID if len(rows.bounds) > 2 else "",
        time_grid=grid,
        rules=rules,
        missing=missing_together([c for c in columns if c.name in flagged], rows, rules),
        rows=len(rows.timestamps),
        first_tick=grid.first_tick(rows.timestamps, crowd),
        panel=panel,
    )
    return wide, rows


def _find_panel(schema: Schema, long: Rows, keys: list[str], scenarios: np.ndarray) -> Panel:
    columns = [column for column in schema.columns if column.name != ID]
    static = [column.name for column in columns if column.static and column.has_values]
    if withheld := [key for key in keys if key not in static]:
        raise InputError(f"{withheld[0]!r} has too many values for --panel. Use --id instead.")
    firsts = pd.DataFrame({name: long[name][long.bounds[:-1]] for name in static})
    firsts = firsts.drop_duplicates(keys)
    names = [schema.by_name[key].to_cells(firsts[key].to_numpy()).astype("str") for key in keys]
    members = [",".join(parts) for parts in zip(*names, strict=True)]
    fixed = {name: [None if np.isnan(x) else x for x in firsts[name].tolist()] for name in static}
    place, count = time_slots(long, long.spread(scenarios))

    def differs(values: np.ndarray) -> bool:
        common = np.empty(count)
        common[place] = values
        return not np.array_equal(common[place], values, equal_nan=True)

    # A column that all members share at each time, such as the weekday, is kept once.
    meet = count < 0.75 * len(place)
    measures = [
        c.name
        for c in columns
        if c.has_values and not (c.static or c.spelling or c.name in schema.time)
        if not meet or differs(long[c.name])
    ]
    if not measures:
        raise InputError(
            f"No column differs between the members in {','.join(keys)!r} over time. Check --panel."
        )
    return Panel(keys, members, columns, measures, fixed)


def _sparse_members(panel: Panel, rows: Rows) -> list[str]:
    least = OWN_TIMES_IRREGULAR if rows.time_grid.irregular else OWN_TIMES_REGULAR
    found = []
    for member in panel.members:
        blank = np.isnan([rows[wide_name(name, member)] for name in panel.measures]).all(0)
        present = np.flatnonzero(~blank)
        if len(present) and len(present) < least * (np.ptp(present) + 1):
            found.append(member)
    return found


def _own_column(column: Column, member: str, panel: Panel, rows: Rows, crowd: Crowd) -> Column:
    """One member's column of a measure, with its own precision and special values."""
    name = wide_name(column.name, member)
    clock = column.clock and wide_name(column.clock, member)
    own = dataclasses.replace(column, name=name, specials=[], angle=None, clock=clock)
    if np.isnan(rows[name]).all():
        return dataclasses.replace(own, kind="blank", labels=[])
    if member not in panel.sparse:
        own = measured(own, rows[name], crowd)
        return dataclasses.replace(own, specials=list(own.special_values))  # a hole has no code
    if column.name == panel.presence_label:
        rows.values[name] = np.nan_to_num(rows[name], nan=len(own.labels))
        own = dataclasses.replace(own, labels=[*own.labels, None])
    return measured(own, rows[name], crowd)


def _carries_over(rule: Rule, panel: Panel) -> bool:
    """Bounds are found for each member. No member ends the panel or sets what all of them share."""
    own = [name in panel.measures for name in columns_of(rule)]
    if isinstance(rule, Formula):
        return own[0] or not any(own)
    if isinstance(rule, Limit) and len(rule.columns) == 1:
        return not own[0]
    timed = isinstance(rule, Limit) and any(
        c.kind == "date" and c.name in rule.columns for c in panel.columns
    )
    return not isinstance(rule, Final) and (all(own) or not any(own) or timed)


def _for_each_member(rules: list[Rule], panel: Panel, rows: Rows) -> list[Rule]:
    found = []
    for rule in rules:
        if not set(columns_of(rule)) & set(panel.measures):
            found.append(rule)
            continue
        for member in panel.members:
            copy = _renamed(rule, {name: wide_name(name, member) for name in panel.measures})
            if not set(columns_of(copy)) <= rows.values.keys():
                continue
            if isinstance(copy, RunningSum):
                copy = dataclasses.replace(copy, start=float(np.nanmin(copy.starts(rows))))
            found.append(copy)
    return found


def _renamed(rule: Any, names: dict[str, str]) -> Any:
    """The same rule about other columns."""
    changes: dict[str, Any] = {}
    for field, value in ((f.name, getattr(rule, f.name)) for f in dataclasses.fields(rule)):
        if field in ("column", "source", "low", "high"):
            changes[field] = names.get(value, value)
        elif field == "columns":
            changes[field] = [names.get(name, name) for name in value]
        elif field == "weights":
            changes[field] = {names.get(name, name): weight for name, weight in value.items()}
        elif field == "formula":
            changes[field] = _renamed(value, names)
    return dataclasses.replace(rule, **changes)


def _own_rules(
    panel: Panel, columns: list[Column], rows: Rows, rules: Rules, drops: Drops
) -> list[Rule]:
    """Each member's constants and bounds, as one sensor may go below zero and another not."""
    measure_of = {wide_name(n, m): n for n in panel.measures for m in panel.members}
    taken = {*rules.derived, *rules.scaled, *rules.states}
    found: list[Rule] = []
    for column in (c for c in columns if c.has_values and c.name in measure_of):
        if column.name in taken:
            continue
        if constant := find_constant(rows, column):
            if column.name not in rules.bounds and column.name not in rules.tied:
                found.append(constant)
        elif column.kind in NUMBERS and not column.origin:
            for bound in find_bounds(
                column, column.ordinary(rows[column.name]), Crowd(rows.bounds)
            ):
                if all([drops.keeps(bound), drops.keeps(_renamed(bound, measure_of))]):
                    found.append(bound)
    return found
