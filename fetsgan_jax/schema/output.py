"""Finished synthetic rows as a DataFrame, an array or a file."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.arrays import ID
from fetsgan_jax.io.files import atomic
from fetsgan_jax.io.writing import SEPARATORS, guarded, write_parquet, write_text
from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import owners, positions
from fetsgan_jax.schema.time_grid import DAY

CONTINUES, QUANTILE = "continues", "quantile"
LAST_MOMENT = {"ns": 9.2e9, "other": 2.53e11}  # the years 2261 and 9987


class Part(NamedTuple):
    """Finished rows, as numbers."""

    numbers: np.ndarray  # [count], of the series
    rows: Rows
    continues: np.ndarray | None = None  # [count], the id of the given series that each continues
    quantiles: np.ndarray | None = None  # [count], where each series is a quantile of many


def check_reach(schema: Schema, timestamp: float) -> None:
    """Refuses a timestamp that the table's type of date cannot hold."""
    in_ns = any(
        schema.by_name[name].dtype == "ns" or schema.by_name[name].origin for name in schema.time
    )
    if schema.time_grid.dated and timestamp > LAST_MOMENT["ns" if in_ns else "other"]:
        raise InputError(
            f"So many rows would run past the year {2261 if in_ns else 9987}, where dates "
            "overflow. Ask for more series with --count, each of a shorter --length."
        )


def to_frame(schema: Schema, part: Part) -> pd.DataFrame:
    """The user's table, with each series' id in the user's id columns or in a last one."""
    values, series = part.rows.values, owners(part.rows.bounds)
    if schema.panel:
        values, series = schema.panel.to_long(part.rows)
    names = pd.Series([f"synthetic-{number}" for number in part.numbers], dtype="str")
    cells = {c.name: c.to_cells(values.get(c.name, series)) for c in schema.written}
    id_columns = [column.name for column in schema.written if column.kind == "id"] or [ID]
    if part.quantiles is None:
        cells |= dict.fromkeys(id_columns, names.take(series).reset_index(drop=True))
    else:
        cells = {name: x for name, x in cells.items() if name not in id_columns}

    def add(name: str, column: pd.Series) -> None:
        cells[f"synthetic_{name}" if name in cells else name] = column

    if part.continues is not None:
        add(CONTINUES, pd.Series(part.continues[series], dtype="str"))
    if part.quantiles is not None:
        add(QUANTILE, pd.Series(part.quantiles[series]))
    return pd.DataFrame(cells, copy=False)


def to_array(schema: Schema, rows: Rows, steps: int | None = None) -> np.ndarray:
    """[count, steps, measures], where NaN pads shorter series."""
    lengths = np.diff(rows.bounds)
    inside = np.arange(steps or lengths.max()) < lengths[:, None]
    array = np.full((*inside.shape, len(schema.measures)), np.nan)
    array[inside] = to_matrix(schema, rows)
    return array


def to_matrix(schema: Schema, rows: Rows) -> np.ndarray:
    """[rows, measures]."""
    matrix = np.full((len(rows.timestamps), len(schema.measures)), np.nan)
    for i, column in enumerate(schema.by_name[name] for name in schema.measures):
        if column.kind == "boolean":
            truth = [np.nan if x is None else str(x)[0] in "TtYy" for x in column.labels]
            codes = np.nan_to_num(rows[column.name], nan=len(truth)).astype(int)
            matrix[:, i] = np.array([*truth, np.nan])[codes]
        elif column.has_values:
            matrix[:, i] = rows[column.name] + column.origin
    return matrix


def write(path: Path, schema: Schema, count: int, longest: int, parts: Iterable[Part]) -> int:
    """Writes `parts` as they come, in the format of the path's suffix. Gives the number of rows.

    `count` and `longest` are the most series and rows that there may be, which an array needs.
    """
    rows, suffix = 0, path.suffix.lower()

    def counted() -> Iterator[Part]:
        nonlocal rows
        for part in parts:
            rows += len(part.rows.timestamps)
            yield part

    def frames() -> Iterator[pd.DataFrame]:
        nonlocal rows
        for part in parts:
            frame = to_frame(schema, part)
            rows += len(frame)
            yield frame

    with atomic(path) as file:
        if suffix == ".npy":
            shape = count, longest, len(schema.measures)
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f8", "fortran_order": False, "shape": shape}
            )
            blocks = padded_rows(schema, counted(), longest, count)
            file.writelines(block.astype("<f8").tobytes() for block in blocks)
        elif suffix == ".parquet":
            write_parquet(file, frames(), schema.form)
        else:
            tables = (_for_text(schema, frame) for frame in frames())
            write_text(file, tables, SEPARATORS[suffix], schema.form)
    return rows


def padded_rows(
    schema: Schema, parts: Iterable[Part], longest: int, count: int = 0
) -> Iterator[np.ndarray]:
    """The rows of [series, longest, measures] in blocks, where NaN pads to `count` series."""
    if not schema.measures:
        raise InputError("The table has no column of numbers for an array. Write CSV or Parquet.")
    written, current, width = 0, None, len(schema.measures)
    for part in parts:
        matrix, bounds = to_matrix(schema, part.rows), part.rows.bounds
        # The first series may go on from the part before, and the last in the part after.
        first = written % longest if part.numbers[0] == current else 0
        padding = -written % longest if part.numbers[0] != current else 0
        places = padding + longest * owners(bounds) + positions(bounds)
        places[bounds[1] :] -= first
        block = np.full((places[-1] + 1, width), np.nan)
        block[places] = matrix
        written, current = written + len(block), part.numbers[-1]
        yield block
    yield np.full((max(count * longest - written, -written % longest), width), np.nan)


def _for_text(schema: Schema, frame: pd.DataFrame) -> pa.Table:
    """With each column in the Arrow type whose text is the one that we want in a file."""
    columns = {column.name: column for column in schema.written}
    return pa.table({name: _as_text(frame[name], columns.get(name), schema) for name in frame})


def _as_text(cells: pd.Series, column: Column | None, schema: Schema) -> pa.Array:
    if column is None and cells.dtype.kind == "f":
        return pa.array(cells)
    if column is None or column.spelling:  # an id may be the user's own text
        return pa.array(guarded(cells))
    if not column.has_values:
        return pa.array(cells)
    if column.labels:
        numeric = all(not isinstance(label, str) for label in column.labels)
        return pa.array(cells.astype("str") if numeric else guarded(cells))
    fractions = bool(column.precision.decimals != 0)
    if column.kind == "date":
        stamps = pa.array(cells)
        unit = "ns" if column.origin else "us" if fractions else "s"
        stamps = stamps.cast(pa.timestamp(unit, stamps.type.tz), safe=False)
        if column.zone is not None:
            return pc.strftime(stamps, "%Y-%m-%d %H:%M:%S%Ez")
        whole_days = column.clock or column.precision.unit % DAY == 0 < column.precision.unit
        return stamps.cast(pa.date32()) if whole_days else stamps
    if column.kind == "duration":
        clocks = {*schema.rules.derived, *(other.clock for other in schema.written)}
        is_clock = schema.time_grid.dated and column.name in clocks
        if not (is_clock and cells.max() < pd.Timedelta(days=1)):
            return pa.array([None if pd.isna(x) else str(x) for x in cells], pa.string())
        micros = pa.array(cells).cast(pa.int64()).cast(pa.time64("us"))
        return micros if fractions else micros.cast(pa.time32("s"))
    if column.kind == "real" and column.precision.decimals is not None:
        with contextlib.suppress(pa.ArrowInvalid):  # decimals show trailing zeros, and no exponent
            return pa.array(cells, pa.float64()).cast(
                pa.decimal128(30, max(column.precision.decimals, 1))
            )
    return pa.array(cells)
