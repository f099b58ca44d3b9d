"""The one way in: a path, a frame or an array becomes a typed frame."""

import dataclasses
import gzip
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pandas as pd
import pyarrow

from fetsgan_jax.errors import InputError
from fetsgan_jax.io import arrays
from fetsgan_jax.io.cell_types import typed
from fetsgan_jax.io.dates import may_hold_time
from fetsgan_jax.io.delimited import read_grid
from fetsgan_jax.io.header import find_table
from fetsgan_jax.io.objects import Form, flattened
from fetsgan_jax.io.options import Options, find_column

MAX_TEXT_BYTES = 2 * 2**30
MAX_COLUMNS = 2000
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A table has too few letters to tell one old code page from another, so only the commonest is here.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@dataclasses.dataclass(frozen=True)
class Source:
    frame: pd.DataFrame  # indexed by data row, from 0
    form: Form
    units: dict[str, str]
    notes: list[str]  # what reading left out or assumed


def read_source(data: Any, options: Options) -> Source:
    notes: list[str] = []
    form = Form()
    if isinstance(data, str | os.PathLike):
        frame = _read_file(Path(data).expanduser(), options, notes)
    elif isinstance(data, pd.DataFrame | pd.Series):
        frame, form = flattened(pd.DataFrame(data))
    elif isinstance(data, list | tuple) and data and np.ndim(data[0]) == 2:
        frame, form = arrays.frame_of_entities(data), Form(3)
    else:
        frame, form = arrays.frame_of_array(np.asarray(data)), Form(np.ndim(data))
    if frame.empty:
        raise InputError("The table has no rows of data. Check that it is the right one.")
    if frame.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"The table has {frame.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Time must run down the rows: transpose the table, or keep fewer columns."
        )
    if options.columns:  # before typing, so that a column that is not wanted cannot be refused
        frame = frame[_wanted(frame, options)]
    frame, units = typed(frame, options)
    pyarrow.default_memory_pool().release_unused()
    return Source(frame, form, units, notes)


def names_its_columns(data: Any) -> bool:
    """Whether it is a table. An array's columns are named by us."""
    if isinstance(data, str | os.PathLike):
        return _suffix(Path(data)) not in (".npy", ".ts")
    return isinstance(data, pd.DataFrame)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _wanted(frame: pd.DataFrame, options: Options) -> list[str]:
    """The columns that options name, and any that may hold the time."""
    named = [*options.columns, *options.time, *options.static, *filter(None, [options.id])]
    wanted = {find_column(name, frame.columns) for name in named} | {arrays.ID}
    return [
        name
        for name in frame.columns
        if name in wanted or (not options.time and may_hold_time(frame[name]))
    ]


def _read_file(path: Path, options: Options, notes: list[str]) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(f"There is no data file at {path}. Check the path.")
    suffix = _suffix(path)
    try:
        if suffix in (".parquet", ".pq"):
            return flattened(pd.read_parquet(path))[0]
        if suffix == ".npy":
            return arrays.frame_of_array(np.load(path, allow_pickle=False))
        if suffix in SPREADSHEETS:
            return find_table(_read_sheet(path, options.sheet, notes), notes)
        if suffix in (".json", ".ts"):
            text = _read_text(path, options.encoding, notes)
            return arrays.read_json(text) if suffix == ".json" else arrays.read_ts(text)
        return find_table(read_grid(_read_text(path, options.encoding, notes).encode()), notes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, TypeError, LookupError, OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path} ({' '.join(str(error).split())[:200]}). "
            "Check that it is whole, and that its extension tells its format."
        ) from error


def _read_text(path: Path, encoding: str, notes: list[str]) -> str:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise InputError(f"It holds over {MAX_TEXT_BYTES >> 30} GiB of text. Use fewer rows.")
    found = (
        encoding
        or chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)[
            "encoding"
        ]
    )
    if found is None:
        raise InputError("It is not text that we can read. Save it as CSV, or name its --encoding.")
    if found == "Windows-1252" and not content.isascii():
        notes.append("Read the text as Windows-1252; if names look wrong, give its --encoding.")
    return content.decode(found).removeprefix("\ufeff")


def _read_sheet(path: Path, sheet: str, notes: list[str]) -> pd.DataFrame:
    """The named sheet, or else the one with the most cells."""
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            path,
            sheet_name=[sheet] if sheet else None,
            header=None,
            dtype=object,
            na_filter=False,
            engine="calamine",
        )
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(error) from error
    name = max(sheets, key=lambda name: sheets[name].size)
    if sum(cells.size > 0 for cells in sheets.values()) > 1:
        notes.append(f"Read the largest sheet, {name!r}; --sheet picks another.")
    # A stored number has no separators. Its exponent keeps 1.234 from being read as if it had.
    return sheets[name].map(lambda x: f"{x:.14e}" if isinstance(x, float) else str(x)).astype("str")
