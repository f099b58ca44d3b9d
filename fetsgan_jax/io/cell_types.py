"""Gives columns of text their types."""

import numpy as np
import pandas as pd

from fetsgan_jax.io import numbers
from fetsgan_jax.io.cells import SPELLED_BLANKS, sample_of
from fetsgan_jax.io.dates import CLOCK_LIKE, to_clock, to_dates
from fetsgan_jax.io.header import GUARDED
from fetsgan_jax.io.options import Options

TRUTH = {"true": True, "false": False}


def typed(frame: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, dict[str, str]]:
    """A new frame, and the units that its numbers were written with.

    It empties `frame` as it goes, so that text and numbers are not both held.
    """
    verbatim = {name.casefold() for name in (options.id, *options.categories)}
    stated = [value for value in options.missing if value.lower() != "none"]
    columns, numerals, units = {}, {}, {}
    for name in list(frame.columns):
        columns[name] = column = _as_text_or_typed(frame.pop(name))
        if not isinstance(column.dtype, pd.StringDtype):
            continue
        column = column.str.strip()
        if column.str.startswith(("'", '="')).any():
            column = column.str.replace(r'^="(.*)"$', r"\1", regex=True)
            column = column.str.replace(GUARDED, r"\1", regex=True)
        columns[name] = column = column.mask(column.isin(["", *stated]))
        blank = column.isna() | column.isin(SPELLED_BLANKS)
        cells = column[~blank] if blank.any() else column
        if name.casefold() in verbatim:
            continue
        if cells.empty:
            columns[name] = column.mask(blank)
            continue
        if (found := _not_numbers(cells, options)) is not None:
            columns[name] = found.reindex(frame.index)
        elif (numeral := numbers.find_numerals(cells)) is not None:
            numerals[name] = numeral
    certain = {column.marks for column in numerals.values()} & {".", ","}
    for name in list(numerals):
        numeral = numerals.pop(name)
        mark = numbers.decimal_mark(numeral, certain, options.decimal)
        values, units[name] = numbers.to_numbers(numeral, mark)
        lacking = len(values) < len(frame) and values.dtype.kind == "i"
        columns[name] = (values.astype("Int64") if lacking else values).reindex(frame.index)
    return pd.DataFrame(columns, copy=False), units


def _not_numbers(cells: pd.Series, options: Options) -> pd.Series | None:
    sample = sample_of(cells)
    if sample.str.lower().isin(TRUTH).all() and cells.str.lower().isin(TRUTH).all():
        return (cells.str.lower() == "true").astype("boolean")
    if sample.str.fullmatch(r"-?\d+ days? \+?\d\d:\d\d:[\d.]+").all():
        return pd.to_timedelta(cells)
    dotted = "time" in str(cells.name).lower() and sample.str.fullmatch(r"\d\d?\.\d\d\.00").all()
    clocked = dotted or (sample.str.fullmatch(CLOCK_LIKE) & sample.str.contains(":")).all()
    if clocked and sample.str.match(r"([01]?\d|2[0-4])\D").all():
        return to_clock(cells)
    return to_dates(cells, options.date_order)


def _as_text_or_typed(column: pd.Series) -> pd.Series:
    """Python objects are read as their text would be."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pd.ArrowDtype):
        column = column.array.__arrow_array__().to_pandas().set_axis(column.index)
    if column.dtype == object or isinstance(column.dtype, pd.StringDtype):
        return column.astype("str")
    if column.dtype.kind == "f":
        return column.where(np.isfinite(column))
    return column
