"""Streams finished rows to a file."""

import contextlib
import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from fetsgan_jax.data.rhythm import DAY
from fetsgan_jax.data.table.finishing import (
    Part,
    to_array,
    to_frame,
)
from fetsgan_jax.data.table.layout import Layout
from fetsgan_jax.errors import InputError
from fetsgan_jax.files import atomic, check_replaceable

SEPARATORS = {".csv": ",", ".tsv": "\t"}
FORMATS = (*SEPARATORS, ".parquet", ".npy")
_FORMULA = r"^([=+\-@\t\r].)"  # what a spreadsheet would run


def check_target(path: Path, force: bool, inputs: Iterable[Any]) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot tell a format from {path.name}. End it in {', '.join(FORMATS)}.")
    check_replaceable(path, force, inputs)


def write(path: Path, layout: Layout, count: int, longest: int, parts: Iterable[Part]) -> int:
    """Gives the number of rows."""
    rows, suffix = 0, path.suffix.lower()

    def counted() -> Iterator[Part]:
        nonlocal rows
        for part in parts:
            rows += len(part.rows.moments)
            yield part

    with atomic(path) as file:
        if suffix == ".npy":
            shape = count, longest, len(layout.measures)
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f8", "fortran_order": False, "shape": shape}
            )
            file.writelines(
                x.astype("<f8").tobytes() for x in padded_rows(layout, counted(), longest)
            )
        elif suffix == ".parquet":
            _write_parquet(file, (to_frame(layout, part) for part in counted()))
        else:
            frames = (to_frame(layout, part) for part in counted())
            _write_text(file, layout, frames, SEPARATORS[suffix])
    return rows


def write_whole(path: Path, content: np.ndarray | pd.DataFrame) -> None:
    """For what is in memory already."""
    with atomic(path) as file:
        if isinstance(content, np.ndarray):
            np.save(file, content)
        elif path.suffix.lower() == ".parquet":
            content.to_parquet(file, index=False)
        else:
            words = [name for name in content if content[name].dtype.kind == "O"]
            safe = content.assign(**{name: _guarded(content[name]) for name in words})
            separator = SEPARATORS[path.suffix.lower()]
            header = _guarded(pd.Series(content.columns)).tolist()
            safe.to_csv(file, sep=separator, header=header, index=False, lineterminator="\n")


def _guarded(cells: pd.Series) -> pd.Series:
    return cells.astype("str").str.replace(_FORMULA, r"'\1", regex=True)


def padded_rows(layout: Layout, parts: Iterable[Part], longest: int) -> Iterator[np.ndarray]:
    """Rows of [count, longest, measures], in order."""
    if not layout.measures:
        raise InputError("The table has no column of numbers for an array. Write CSV or Parquet.")
    written = 0
    for part in parts:
        block = to_array(
            layout, part.rows, None if np.any(part.rows.left) else longest - written % longest
        )
        written += block.shape[0] * block.shape[1]
        yield block.reshape(-1, block.shape[-1])


def _write_parquet(file: IO[bytes], frames: Iterator[pd.DataFrame]) -> None:
    first = pa.Table.from_pandas(next(frames), preserve_index=False)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(pa.Table.from_pandas(frame, first.schema, preserve_index=False))


def _write_text(
    file: IO[bytes], layout: Layout, frames: Iterator[pd.DataFrame], separator: str
) -> None:
    first, header = next(frames), io.StringIO()
    names = _guarded(pd.Series(first.columns)).tolist()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
    file.write(header.getvalue().encode())
    labels = "".join(str(label) for column in layout.columns for label in column.labels)
    quoting = "needed" if set(labels) & set(f'"\r\n{separator}') else "none"
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style=quoting
    )
    for frame in itertools.chain([first], frames):
        cells = [_as_text(frame[name], layout) for name in frame]
        pyarrow.csv.write_csv(pa.table(cells, names), file, options)


def _as_text(cells: pd.Series, layout: Layout) -> pa.Array:
    column = layout.by_name.get(str(cells.name))
    if column is None or not column.has_values:
        return pa.array(cells)
    if column.labels:
        numeric = all(not isinstance(label, str) for label in column.labels)
        return pa.array(cells.astype("str") if numeric else _guarded(cells))
    fractions = bool(column.precision.decimals != 0)
    if column.kind == "date":
        stamps = pa.array(cells)
        stamps = stamps.cast(pa.timestamp("us" if fractions else "s", stamps.type.tz), safe=False)
        if column.zone is not None:
            return pc.strftime(stamps, "%Y-%m-%d %H:%M:%S%Ez")
        return (
            stamps.cast(pa.date32())
            if column.precision.unit % DAY == 0 < column.precision.unit
            else stamps
        )
    if column.kind == "duration":
        if not (layout.rhythm.dated and column.name in layout.rules.derived):  # no time of day
            return pa.array(cells.map(str, na_action="ignore"), pa.string())
        micros = pa.array(cells).cast(pa.int64()).cast(pa.time64("us"))
        return micros if fractions else micros.cast(pa.time32("s"))
    if column.kind == "real" and column.precision.decimals is not None:
        with contextlib.suppress(pa.ArrowInvalid):  # decimals show trailing zeros, and no exponent
            return pa.array(cells, pa.float64()).cast(
                pa.decimal128(30, max(column.precision.decimals, 1))
            )
    return pa.array(cells)
