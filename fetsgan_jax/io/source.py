"""The one way in: a path, a frame or an array becomes a typed frame."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from fetsgan_jax.errors import InputError
from fetsgan_jax.io import across, qualifiers
from fetsgan_jax.io.arrays import ID
from fetsgan_jax.io.cell_types import typed
from fetsgan_jax.io.dates import may_hold_time
from fetsgan_jax.io.limits import MAX_COLUMNS
from fetsgan_jax.io.objects import Form, frame_of_object
from fetsgan_jax.io.options import Options, find_column, is_named
lazy from fetsgan_jax.io.formats import read_file
lazy from fetsgan_jax.io.unpacking import format_suffix


@dataclasses.dataclass(frozen=True)
class Source:
    """A table as it was read."""

    frame: pd.DataFrame  # indexed by data row, from 0
    form: Form
    units: dict[str, str]  # that each column's numbers were written with
    notes: list[str]  # what reading left out or assumed

    def settled(self, options: Options) -> Options:
        """The user's options, with the columns that reading made and the layout that it found."""
        columns = options.columns
        if wide := self.form.wide:
            options = dataclasses.replace(options, time=(wide.time,))
            kept = [name for name in columns if not is_named(name, wide.steps.values())]
            columns = (*kept, wide.value) if columns else ()
        companions = [n + qualifiers.SUFFIX for n in self.form.qualified if is_named(n, columns)]
        columns = tuple(dict.fromkeys([*columns, *companions]))
        return dataclasses.replace(options, columns=columns, across=bool(wide), down=not wide)


def read_source(data: Any, options: Options) -> Source:
    """Reads a path, a frame of any library, an array, or a list of series.

    In the result, time runs down the rows, and each column has a type. Raises an `InputError` for
    anything that cannot be read, or that could be read in two ways.
    """
    notes: list[str] = []
    try:
        frame, form = _untyped(data, options, notes)
        if not frame.empty and (steps := across.find_steps(frame, options)):
            frame, wide = across.to_long(frame, steps, options, notes)
            form = dataclasses.replace(form, wide=wide, dimensions=3 if form.dimensions else 0)
        elif options.columns:  # before typing, so that an unwanted column cannot be refused
            frame = frame[_wanted(frame, options)]
        _check_size(frame)
        given = set(frame.columns)
        frame, units = typed(frame, options)
    except MemoryError as error:
        raise InputError("The table does not fit in memory. Use fewer rows or columns.") from error
    pa.default_memory_pool().release_unused()
    qualified = [name.removesuffix(qualifiers.SUFFIX) for name in frame if name not in given]
    for name in qualified:
        notes.append(
            f"Column {name!r} has readings that are no bare number. They are modelled as the "
            f"labels {name + qualifiers.SUFFIX!r}, and output has them in their place."
        )
    return Source(frame, dataclasses.replace(form, qualified=qualified), units, notes)


def names_its_columns(data: Any) -> bool:
    """Whether it is a table. An array's columns are named by us."""
    if isinstance(data, str | os.PathLike):
        return format_suffix(Path(data).name) not in (".npy", ".ts")
    return hasattr(data, "columns")


def _untyped(data: Any, options: Options, notes: list[str]) -> tuple[pd.DataFrame, Form]:
    if isinstance(data, str | os.PathLike):
        return read_file(Path(data).expanduser(), options, notes)
    try:
        return frame_of_object(data, options)
    except InputError:
        raise
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot make a table of this {type(data).__name__} ({error!s:.200}). "
            "Give a path, a DataFrame or an array of numbers."
        ) from error


def _check_size(frame: pd.DataFrame) -> None:
    if frame.empty:
        raise InputError("The table has no rows of data. Check that it is the right one.")
    if frame.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"The table has {frame.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "If each row is a series, add --across. Otherwise choose some with --columns."
        )


def _wanted(frame: pd.DataFrame, options: Options) -> list[str]:
    """The columns that options name, and any that may hold the time."""
    named = [*options.columns, *options.time, *options.static]
    wanted = {find_column(name, frame.columns) for name in named} | {ID}
    return [
        name
        for name in frame.columns
        if name in wanted
        or is_named(name, (*options.key_columns, *options.public))
        or (not options.time and may_hold_time(frame[name]))
    ]
