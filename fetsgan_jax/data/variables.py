"""A table's columns as the variables that a model learns: numbers, digits of labels, and flags."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fetsgan_jax.data import digits
from fetsgan_jax.data.dataset import Dataset, Variable
from fetsgan_jax.errors import InputError
from fetsgan_jax.io.options import find_column
from fetsgan_jax.schema.columns import LABELS, Column, label_key
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.formulas import Cycle, Daily
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import bounds_of, filled, within


def flags(schema: Schema, *, static: bool) -> list[list[str]]:
    return [group for group in schema.missing if schema.by_name[group[0]].static == static]


def slots(schema: Schema, *, static: bool) -> dict[str, slice]:
    """Where each modelled column lies among the variables.

    Flags for missing values come first, so that a row's values can depend on them.
    """
    columns = schema.modelled(static=static)
    widths = [len(column.paths[0]) if column.paths else 1 for column in columns]
    edges = (len(flags(schema, static=static)) + bounds_of(np.array(widths))).tolist()
    return {c.name: slice(a, b) for c, a, b in zip(columns, edges, edges[1:], strict=False)}


def variables(schema: Schema, *, static: bool) -> tuple[Variable, ...]:
    groups = flags(schema, static=static)
    flag_of = {name: i for i, group in enumerate(groups) for name in group}
    found = [Variable(levels=2)] * len(groups)
    for c in schema.modelled(static=static):
        digits = [Variable(levels=1 + max(digit)) for digit in zip(*c.paths, strict=True)]
        found += digits or [
            Variable(len(c.labels), flag_of.get(c.name, -1), *_bounds(schema, c.name))
        ]
    return tuple(found)


def _bounds(schema: Schema, name: str) -> tuple[float | None, float | None]:
    floors = [x.low for x in schema.rules.limits if x.high == name and isinstance(x.low, float)]
    tops = [x.high for x in schema.rules.limits if x.low == name and isinstance(x.high, float)]
    return max(floors, default=None), min(tops, default=None)


def _matrix(schema: Schema, rows: Rows, *, static: bool) -> np.ndarray:
    nothing = np.full(len(rows.timestamps), np.nan)
    found = [1.0 * np.isnan(rows.values.get(g[-1], nothing)) for g in flags(schema, static=static)]
    for column in schema.modelled(static=static):
        values = rows.values.get(column.name, nothing)
        values = values - rows.timestamps if column.kind == "date" else values
        for sign, bound in zip((-1, 1), _bounds(schema, column.name), strict=True):
            if bound is not None:  # a dirty value is no value
                dirty = sign * values > sign * bound
                values = np.where(dirty, np.nan, values) if dirty.any() else values
        values = values if static and column.labels else filled(values, rows.bounds)
        found += digits.to_digits(column.paths, values) if column.paths else [values]
    picks = rows.bounds[:-1] if static else slice(None)
    # Column by column in memory, as it is read.
    return np.vstack([np.zeros((0, len(nothing[picks]))), *(x[picks] for x in found)]).T


def to_dataset(schema: Schema, rows: Rows) -> Dataset:
    index = {name: slot.start for name, slot in slots(schema, static=False).items()}
    orders = [limit.columns for limit in schema.rules.limits if len(limit.columns) == 2]
    cycles = [
        f.every * f.period for f in schema.rules.formulas if isinstance(f, Cycle) and f.period
    ]
    return Dataset(
        values=_matrix(schema, rows, static=False),
        bounds=rows.bounds,
        timestamps=rows.timestamps,
        static=_matrix(schema, rows, static=True),
        variables=variables(schema, static=False),
        attributes=variables(schema, static=True),
        entities=bool(schema.id),
        time_grid=schema.time_grid,
        cuts=schema.time_grid.find_cuts(rows.timestamps, within(rows.bounds)),
        orders=tuple((index[low], index[high]) for low, high in orders),
        daily=any(isinstance(rule, Daily) for rule in schema.rules.adjustments),
        cycle=min(cycles, default=0),
    )


def time_limits(
    schema: Schema, static: np.ndarray, *, open_ended: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The earliest and the latest timestamp that each series may have.

    Args:
        static: [count, attributes], each series' static variables.
        open_ended: whether to lift the end of the extract, as the user asked for a length.

    Returns:
        Two arrays of [count], infinite where no rule sets a limit.
    """
    return np.full(len(static), -np.inf), np.full(len(static), np.inf)


def calendar_values(schema: Schema, timestamps: np.ndarray) -> dict[int, np.ndarray]:
    """The values that the calendar settles, such as a holiday flag, for a sampler to impose.

    Args:
        timestamps: of any shape.

    Returns:
        By the index of a varying variable, its values in the shape of `timestamps`. They are NaN
        where the calendar does not settle them.
    """
    return {}


def given_attributes(schema: Schema, given: Mapping[str, Any]) -> dict[int, np.ndarray]:
    """For each attribute that `given` fixes, the values that it may take."""
    places, fixed = slots(schema, static=True), dict[int, np.ndarray]()
    for typed, value in given.items():
        static = [c.name for c in schema.columns if c.static and c.has_values]
        if str(typed).casefold() not in map(str.casefold, static):
            known = ", ".join(static) or "none"
            raise InputError(f"{typed!r} is not a static column. The model has: {known}.")
        column = schema.by_name[find_column(str(typed), static)]
        allowed, name = np.array([_number_for(column, value)]), column.name
        while (rule := schema.rules.derived.get(name)) is not None:
            sources = [getattr(rule, "source", None), *getattr(rule, "weights", ())]
            if not (source := next(filter(None, sources), None)):
                break  # a constant
            if not schema.by_name[source].labels:
                raise InputError(f"'{rule}', so fix {source!r} instead.")
            codes = np.arange(len(schema.by_name[source].labels), dtype=float)
            results = rule.apply(
                Rows({source: codes}, np.array([0, len(codes)]), codes, schema.time_grid)
            )
            allowed, name = codes[np.isin(results, allowed)], source
        if name in places:
            index = places[name].start
            fixed[index] = np.intersect1d(fixed.get(index, allowed), allowed)
            if (flag := variables(schema, static=True)[index].hidden_by) >= 0:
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
