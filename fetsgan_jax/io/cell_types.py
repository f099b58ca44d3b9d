"""Gives each column its type: numbers, times, booleans or text."""

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io import dates, numbers, qualifiers
from fetsgan_jax.io.cells import GUARDED, SPELLED_BLANKS
from fetsgan_jax.io.options import Options, is_named

TRUTH = ("true", "false")


def typed(frame: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, dict[str, str]]:
    """A new frame with text read as what it says, and the units that numbers were written with.

    It empties `frame` as it goes, so that text and numbers are not both held.
    """
    columns: dict[str, pd.Series] = {}
    numerals: dict[str, numbers.Numerals] = {}
    names = list(frame.columns)
    for name in names:
        column = frame.pop(name)
        if options.time_format(name) and column.dtype.kind not in "Mm":
            column = column.astype("str").str.removesuffix(".0")
        if isinstance(column.dtype, pd.StringDtype):
            column = _cleaned(column, options)
        columns[name] = column
        if _is_verbatim(name, options) or not isinstance(column.dtype, pd.StringDtype):
            continue
        blank = column.isna() | column.isin(SPELLED_BLANKS)
        cells = column[~blank] if blank.any() else column
        if (found := cells if cells.empty else _not_numbers(cells, options)) is not None:
            columns[name] = found.reindex(frame.index)
            continue
        numeral, labels = _numerals(cells, options)
        if numeral is None:
            dates.refuse_unread_times(cells, stated=is_named(name, options.time))
            continue
        numerals[name] = numeral
        if labels is not None:
            if name + qualifiers.SUFFIX in names:
                raise InputError(f"The name {name + qualifiers.SUFFIX!r} is needed. Rename it.")
            columns[name + qualifiers.SUFFIX] = labels.reindex(frame.index)
    units = _settle_numbers(columns, numerals, frame.index, options)
    for name, column in list(columns.items()):
        compact = column.dtype.kind in "iu" and not _is_verbatim(name, options)
        if compact and (times := dates.from_compact(column.rename(name))) is not None:
            columns[name] = times
        # A further file has the columns of the first, even where every reading is a bare number.
        if (companion := name + qualifiers.SUFFIX) in options.categories:
            columns.setdefault(companion, pd.Series(np.nan, frame.index, "str"))
    return pd.DataFrame(columns, copy=False), units


def _is_verbatim(name: str, options: Options) -> bool:
    return is_named(name, (*options.key_columns, *options.categories))


def _cleaned(column: pd.Series, options: Options) -> pd.Series:
    """Without padding or a spreadsheet's marks, and null where it is empty or stated as missing."""
    column = column.astype("str").str.strip()
    if column.str.startswith(("'", '="')).any():
        column = column.str.replace(r'^="(.*)"$', r"\1", regex=True)
        column = column.str.replace(GUARDED, r"\1", regex=True)
    empty = column.isin(["", *(value for value in options.missing if value.lower() != "none")])
    return column.mask(empty) if empty.any() else column


def _not_numbers(cells: pd.Series, options: Options) -> pd.Series | None:
    if form := options.time_format(str(cells.name)):
        return dates.from_format(cells, form)
    if cells.iloc[0].lower() in TRUTH and cells.str.lower().isin(TRUTH).all():
        return (cells.str.lower() == "true").astype("boolean")
    return dates.to_times(cells, options.date_order)


def _numerals(
    cells: pd.Series, options: Options
) -> tuple[numbers.Numerals | None, pd.Series | None]:
    """The column's numbers, unless it holds labels; and its qualifiers, if it has any."""
    name = str(cells.name)
    is_time = dates.named_as_time(name) or is_named(name, options.time)  # 01 may be January
    expected = name + qualifiers.SUFFIX in options.categories
    if not (is_time or expected) and numbers.spelled_as_labels(cells):
        return None, None
    if not is_named(name, options.time) and (pair := qualifiers.split(cells, expected=expected)):
        readings, labels = pair
        if readings.empty:
            return numbers.Numerals(readings, None, ""), labels
        if (numeral := numbers.find_numerals(readings)) is not None:
            return numeral, labels
    return numbers.find_numerals(cells), None


def _settle_numbers(
    columns: dict[str, pd.Series],
    numerals: dict[str, numbers.Numerals],
    rows: pd.Index,
    options: Options,
) -> dict[str, str]:
    """Moves `numerals` into `columns` as numbers, and gives their units.

    This waits for all columns, as one may show the decimal mark that another leaves open.
    """
    certain, units = {column.marks for column in numerals.values()} & {".", ","}, {}
    for name in list(numerals):
        numeral = numerals.pop(name)
        mark = numbers.decimal_mark(numeral, certain, options.decimal)
        values, units[name] = numbers.to_numbers(numeral, mark)
        if len(values) < len(rows) and values.dtype.kind == "i":
            values = values.astype("Int64")
        columns[name] = values.reindex(rows)
        if (labels := columns.get(name + qualifiers.SUFFIX)) is not None:
            columns[name] = qualifiers.at_limits(columns[name], labels.astype("str"))
    return units
