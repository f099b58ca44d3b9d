"""Generated series to the table's rows, with every rule applied."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fetsgan_jax.data.reading.arrays import ID
from fetsgan_jax.data.series import bounds_of, filled, owners
from fetsgan_jax.data.table import digits
from fetsgan_jax.data.table.layout import Layout
from fetsgan_jax.data.table.rows import Rows
from fetsgan_jax.errors import InputError

LAST_MOMENT = {"ns": 9.2e9, "other": 2.53e11}  # the years 2261 and 9987


class Piece(NamedTuple):
    """Consecutive rows of some generated series. A long series comes in several pieces."""

    numbers: np.ndarray  # [count], of the series
    values: np.ndarray  # [count, steps, variables]
    moments: np.ndarray  # [count, steps]
    static: np.ndarray  # [count, attributes]
    done: np.ndarray  # [count], rows of each series that lie before these
    stop: np.ndarray  # [count], the row at which each ends; steps beyond it are padding
    lengths: np.ndarray  # [count], of the whole lives, where only a window of each was wanted


class Part(NamedTuple):
    """Finished rows, as numbers."""

    numbers: np.ndarray  # [count], of the series
    rows: Rows


def finish(layout: Layout, pieces: Iterable[Piece], after: Rows | None = None) -> Iterator[Part]:
    """The series continue `after`'s in turn."""
    serial, last = 0 if after is None else len(after.moments), None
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
            piece.moments[inside],
            layout.rhythm,
            piece.done,
            left,
            serial,
            before,
        )
        blanks = _fill_in(layout, rows, piece.values[inside], piece.static[owners(rows.bounds)])
        last, serial = Part(piece.numbers, rows), serial + len(rows.moments)
        shown = {name: np.where(blank, np.nan, rows[name]) for name, blank in blanks.items()}
        yield Part(piece.numbers, dataclasses.replace(rows, values=rows.values | shown))


def _fill_in(
    layout: Layout, rows: Rows, values: np.ndarray, static: np.ndarray
) -> dict[str, np.ndarray]:
    """Sets every column of `rows`. Returns the cells that are to be blank."""
    blanks: dict[str, np.ndarray] = {}
    for is_static, matrix in ((False, values), (True, static)):
        flags = layout.flags(static=is_static)
        blanks |= {name: matrix[:, i] > 0.5 for i, group in enumerate(flags) for name in group}
        for name, slot in layout.slots(static=is_static).items():
            column, found = layout.by_name[name], np.ascontiguousarray(matrix[:, slot.start])
            if column.paths:
                found = digits.to_codes(column.paths, matrix[:, slot])
            elif column.labels:
                found = np.rint(found).clip(0, len(column.labels) - 1)
            found = found + rows.moments if column.kind == "date" else found
            rows.values[column.name] = column.precision.round(found)
    for adjustment in layout.rules.adjustments:
        rows.values.update(adjustment.adjust(rows))
    for formula in layout.rules.formulas:
        rows.values[formula.column] = layout.by_name[formula.column].precision.round(
            formula.apply(rows)
        )
    return blanks


def check_reach(layout: Layout, moment: float) -> None:
    in_ns = any(layout.by_name[name].dtype == "ns" for name in layout.time)
    if layout.rhythm.dated and moment > LAST_MOMENT["ns" if in_ns else "other"]:
        raise InputError(
            f"So many rows would run past the year {2261 if in_ns else 9987}, where dates "
            "overflow. Ask for more series with --count, each of a shorter --length."
        )


def to_frame(layout: Layout, part: Part) -> pd.DataFrame:
    """With its id in the user's column, or in a last one."""
    rows = part.rows
    names = pd.Series([f"synthetic-{number}" for number in part.numbers], dtype="str")
    ids = names.take(owners(rows.bounds)).reset_index(drop=True)
    cells = {c.name: c.to_cells(rows.values.get(c.name, rows.moments)) for c in layout.columns}
    return pd.DataFrame(cells | {layout.id or ID: ids}, copy=False)


def to_array(layout: Layout, rows: Rows, steps: int | None = None) -> np.ndarray:
    """[count, steps, measures], where NaN pads shorter series."""
    lengths = np.diff(rows.bounds)
    inside = np.arange(steps or lengths.max()) < lengths[:, None]
    array = np.full((*inside.shape, len(layout.measures)), np.nan)
    array[inside] = to_matrix(layout, rows)
    return array


def to_matrix(layout: Layout, rows: Rows) -> np.ndarray:
    """[rows, measures]."""
    matrix = np.full((len(rows.moments), len(layout.measures)), np.nan)
    for i, column in enumerate(layout.by_name[name] for name in layout.measures):
        if column.kind == "boolean":
            truth = [np.nan if x is None else str(x)[0] in "TtYy" for x in column.labels]
            codes = np.nan_to_num(rows[column.name], nan=len(truth)).astype(int)
            matrix[:, i] = np.array([*truth, np.nan])[codes]
        elif column.has_values:
            matrix[:, i] = rows[column.name]
    return matrix


def _last_rows(rows: Rows, entities: np.ndarray) -> dict[str, np.ndarray]:
    ends = rows.bounds[1:][entities] - 1
    known = {name: filled(values, rows.bounds)[ends] for name, values in rows.values.items()}
    return known | {"@time": rows.moments[ends]}
