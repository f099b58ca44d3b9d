"""Generated series to the table's rows, with every rule applied."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fetsgan_jax.data import digits, variables
from fetsgan_jax.schema.output import Part
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import bounds_of, filled, owners


class Piece(NamedTuple):
    """Consecutive rows of some generated series. A long series comes in several pieces."""

    numbers: np.ndarray  # [count], of the series
    values: np.ndarray  # [count, steps, variables]
    timestamps: np.ndarray  # [count, steps]
    static: np.ndarray  # [count, attributes]
    done: np.ndarray  # [count], rows of each series that lie before these
    stop: np.ndarray  # [count], the row at which each ends; steps beyond it are padding
    lengths: np.ndarray  # [count], of the whole lives, where only a window of each was wanted


def finish(
    schema: Schema, pieces: Iterable[Piece], after: Rows | None = None, *, open_ended: bool = False
) -> Iterator[Part]:
    """The table's rows for each piece.

    Args:
        after: given series, which the generated ones continue in turn.
        open_ended: whether rows may pass the end of the extract.
    """
    serial, last = 0 if after is None else len(after.timestamps), None
    for piece in pieces:
        steps = np.minimum(piece.stop - piece.done, piece.values.shape[1])
        inside = np.arange(piece.values.shape[1]) < steps[:, None]
        before = {}
        if last is not None and last.numbers[-1] == piece.numbers[0]:
            before = _last_rows(last.rows, np.array([-1]))
        elif after is not None:
            before = _last_rows(after, piece.numbers % (len(after.bounds) - 1))
        left = piece.lengths - piece.done - steps
        rows = Rows(
            {},
            bounds_of(steps),
            piece.timestamps[inside],
            schema.time_grid,
            piece.done,
            left,
            serial,
            before,
        )
        blanks = _fill_in(schema, rows, piece.values[inside], piece.static[owners(rows.bounds)])
        last, serial = Part(piece.numbers, rows), serial + len(rows.timestamps)
        shown = {name: np.where(blank, np.nan, rows[name]) for name, blank in blanks.items()}
        continues = None
        if after is not None and after.ids is not None:
            continues = after.ids[piece.numbers % len(after.ids)]
        yield Part(piece.numbers, dataclasses.replace(rows, values=rows.values | shown), continues)


def _fill_in(
    schema: Schema, rows: Rows, values: np.ndarray, static: np.ndarray
) -> dict[str, np.ndarray]:
    """Sets every column of `rows`. Returns the cells that are to be blank."""
    blanks: dict[str, np.ndarray] = {}
    for is_static, matrix in ((False, values), (True, static)):
        flags = variables.flags(schema, static=is_static)
        blanks |= {name: matrix[:, i] > 0.5 for i, group in enumerate(flags) for name in group}
        for name, slot in variables.slots(schema, static=is_static).items():
            column, found = schema.by_name[name], np.ascontiguousarray(matrix[:, slot.start])
            if column.paths:
                found = digits.to_codes(column.paths, matrix[:, slot])
            elif column.labels:
                found = np.rint(found).clip(0, len(column.labels) - 1)
            found = found + rows.timestamps if column.kind == "date" else found
            rows.values[column.name] = column.precision.round(found)
    for adjustment in schema.rules.adjustments:
        rows.values.update(adjustment.adjust(rows))
    for formula in schema.rules.formulas:
        rows.values[formula.column] = schema.by_name[formula.column].precision.round(
            formula.apply(rows)
        )
    return blanks


def _last_rows(rows: Rows, entities: np.ndarray) -> dict[str, np.ndarray]:
    ends = rows.bounds[1:][entities] - 1
    known = {name: filled(values, rows.bounds)[ends] for name, values in rows.values.items()}
    return known | {"@time": rows.timestamps[ends]}
