"""A modelled column's numbers as the model sees them, and back.

Most columns are seen as they are. An end is seen as its distance from the row's time, an angle with
its seam moved, a state as its index, and a column of several sensors as scores within each.
"""

import numpy as np

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.schema import Schema


def _from_time(schema: Schema, column: Column) -> bool:
    if column.kind == "date":
        return not column.absolute
    return column.name in schema.time_orders


def levels(schema: Schema, column: Column) -> int:
    """How many codes a column has, or 0 if the model sees a number."""
    return len(column.labels or schema.rules.states.get(column.name, []))


def bounds(schema: Schema, column: Column) -> tuple[float | None, float | None]:
    """The floor and the ceiling of what the model sees, each None where there is none."""
    if levels(schema, column) or column.name in schema.rules.scaled:
        return None, None
    if angle := column.angle:
        return angle.seam, angle.seam + angle.turn - column.precision.unit
    if _from_time(schema, column):
        return schema.time_orders.get(column.name, (None, None))
    return schema.rules.bounds.get(column.name, (None, None))


def to_model(schema: Schema, column: Column, rows: Rows) -> np.ndarray:
    """[rows]. NaN for blanks, special values and what the column cannot give."""
    if column.name not in rows.values:
        return np.full(len(rows.timestamps), np.nan)
    values = column.ordinary(rows[column.name])
    if column.labels:
        return values
    if schema.id and (unit := column.precision.unit):  # digits that only a few entities have
        rounded = column.precision.round(values)
        values = np.where(np.abs(rounded - values) > 0.01 * unit, rounded, values)
    if states := schema.rules.states.get(column.name):
        return np.where(np.isin(values, states), np.searchsorted(states, values), np.nan)
    if scales := schema.rules.scaled.get(column.name):
        return scales.to_scores(values, rows.values.get(scales.source, np.nan * values))
    if column.angle:
        values = column.precision.round(column.angle.unwrapped(values))
    return values - rows.timestamps if _from_time(schema, column) else values


def from_model(schema: Schema, column: Column, values: np.ndarray, rows: Rows) -> np.ndarray:
    """The inverse of `to_model`, for any `values` [rows]. `rows` must hold the labels already."""
    if count := levels(schema, column):
        codes = np.rint(values).clip(0, count - 1)
        states = schema.rules.states.get(column.name)
        return np.array(states)[codes.astype(int)] if states else codes
    if scales := schema.rules.scaled.get(column.name):
        values = scales.to_values(values, rows[scales.source])
    elif column.angle:
        floor, ceiling = bounds(schema, column)
        values = column.angle.wrapped(column.precision.round(np.clip(values, floor, ceiling)))
    elif _from_time(schema, column):
        values = values + rows.timestamps
    return column.precision.round(values)
