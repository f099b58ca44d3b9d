"""Frames and arrays to files."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
lazy from pyarrow import parquet

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.files import atomic, check_replaceable
from fetsgan_jax.io.objects import Form, laid_out, retyped

SEPARATORS = {".csv": ",", ".tsv": "\t"}
FORMATS = (*SEPARATORS, ".parquet", ".npy")
_FORMULA = r"^([=+\-@\t\r].)"  # what a spreadsheet would run


def check_target(path: Path, force: bool, inputs: Iterable[Any]) -> None:
    """Raises unless `path` has a format's suffix, and replaces no input and nothing unasked."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot tell a format from {path.name}. End it in {', '.join(FORMATS)}.")
    check_replaceable(path, force, inputs)


def write_whole(path: Path, content: np.ndarray | pd.DataFrame) -> None:
    """Writes what is in memory already, in the format of the path's suffix."""
    with atomic(path) as file:
        if isinstance(content, np.ndarray):
            np.save(file, content)
        elif path.suffix.lower() == ".parquet":
            content.to_parquet(file, index=False)
        else:
            words = [name for name in content if content[name].dtype.kind == "O"]
            safe = content.assign(**{name: guarded(content[name]) for name in words})
            separator = SEPARATORS[path.suffix.lower()]
            header = guarded(pd.Series(content.columns)).tolist()
            safe.to_csv(file, sep=separator, header=header, index=False, lineterminator="\n")


def guarded(cells: pd.Series) -> pd.Series:
    """As text, with an apostrophe before anything that a spreadsheet would take for a formula."""
    return cells.astype("str").str.replace(_FORMULA, r"'\1", regex=True)


def write_parquet(
    file: IO[bytes], frames: Iterable[pd.DataFrame], form: Form | None = None
) -> None:
    """Writes `frames` as they come, in the layout and the types of `form`."""
    form = form or Form()
    if form.wide:
        frames = [pd.concat(frames, ignore_index=True)]
    finished = (retyped(laid_out(frame, form), form) for frame in frames)
    first = _to_arrow(next(finished))
    with parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for frame in finished:
            writer.write_table(_to_arrow(frame).cast(first.schema))


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    """With pandas' notes on its types, except those which would make it read Arrow's own."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    backed = any(isinstance(dtype, pd.ArrowDtype) for dtype in frame.dtypes)
    return table.replace_schema_metadata() if backed else table


def write_text(file: IO[bytes], tables: Iterable[pa.Table], separator: str, form: Form) -> None:
    """Writes `tables` as they come, in the layout of `form`, under one header.

    Their cells are written as Arrow spells them, so text must be `guarded` already.
    """
    if form.wide:
        tables = [pa.concat_tables(tables, promote_options="permissive")]
    for number, table in enumerate(tables):
        if form.qualified or form.wide:
            table = _laid_out_table(table, form)
        if number == 0:
            header = io.StringIO()
            names = guarded(pd.Series(table.column_names))
            csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
            file.write(header.getvalue().encode())
        # Where Arrow quotes at all, it quotes all text.
        texts = [x for x in table.columns if x.type in (pa.string(), pa.large_string())]
        marks = (pc.match_substring_regex(x.unique(), f'["\r\n{separator}]') for x in texts)
        quoting = "needed" if any(pc.any(x).as_py() for x in marks) else "none"
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style=quoting
        )
        pyarrow.csv.write_csv(table, file, options)


def _laid_out_table(table: pa.Table, form: Form) -> pa.Table:
    frame = laid_out(table.to_pandas(types_mapper=pd.ArrowDtype), form)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.StringDtype):  # folded here; -3* is a formula, and -3 is not
            frame[name] = frame[name].str.replace(r"^(-.*\D)$", r"'\1", regex=True)
    return pa.Table.from_pandas(frame, preserve_index=False)
