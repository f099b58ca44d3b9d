"""Columns of any pandas or Arrow type to the few types that we work in, and back.

Those are NumPy's and pandas' numbers and booleans, timestamps, durations, text and categories.
"""

import contextlib
import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from fetsgan_jax.errors import InputError


def from_arrow(cells: pa.ChunkedArray) -> pd.Series:
    """As `to_pandas`, but integers with nulls stay integers, and decimals keep their type."""
    if pa.types.is_decimal(cells.type):
        return pd.Series(pd.arrays.ArrowExtensionArray(cells))
    if pa.types.is_integer(cells.type) and cells.null_count:
        nullable = pd.array(np.zeros(0, cells.type.to_pandas_dtype())).dtype
        return cells.to_pandas(types_mapper={cells.type: nullable}.get)
    if pa.types.is_dictionary(cells.type):  # polars' indices and text are types that pandas lacks
        values = cells.type.value_type
        values = pa.large_string() if pa.types.is_string_view(values) else values
        chunks = [
            pa.DictionaryArray.from_arrays(
                x.indices.cast(pa.int32()), x.dictionary.cast(values), ordered=cells.type.ordered
            )
            for x in cells.chunks
        ]
        cells = pa.chunked_array(chunks, pa.dictionary(pa.int32(), values, cells.type.ordered))
    return cells.to_pandas()


def plain(column: pd.Series) -> tuple[pd.Series, str]:
    """The column in one of our types, and the name of its own where `with_type` must restore it."""
    dtype, name = column.dtype, column.name
    if isinstance(dtype, pd.ArrowDtype):
        if pa.types.is_decimal(dtype.pyarrow_dtype):
            digits = f"{dtype.pyarrow_dtype.precision}, {dtype.pyarrow_dtype.scale}"
            return _exact_numbers(column), f"decimal({digits})"
        return plain(from_arrow(pa.chunked_array(pa.array(column))).rename(name))
    if isinstance(dtype, pd.PeriodDtype):
        return column.dt.to_timestamp(), str(dtype)
    if isinstance(dtype, pd.SparseDtype):
        return plain(column.sparse.to_dense())[
            0
        ], "sparse" if dtype.fill_value == 0 else "sparse nan"
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.categories.dtype.kind == "M":
            return column.astype(dtype.categories.dtype), ""
        return column, ""
    if dtype.kind == "c":
        raise InputError(f"Column {name!r} holds complex numbers. Give each part a column.")
    if isinstance(dtype, np.dtype) and not dtype.isnative:
        return plain(column.astype(dtype.newbyteorder("=")))
    if dtype.kind == "f":
        column = column.astype("float32") if dtype == np.float16 else column
        return column.where(np.isfinite(column)), ""
    return (column, "") if dtype.kind in "biuMm" else _plain_objects(column)


def _plain_objects(column: pd.Series) -> tuple[pd.Series, str]:
    """Numbers are taken as they are, as their text could be misread. The rest is read as text."""
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind == "decimal":
        places = max(-x.as_tuple().exponent if x.is_finite() else 0 for x in column.dropna())
        return _exact_numbers(column), f"decimal(38, {min(max(places, 0), 18)})"
    if kind in ("floating", "mixed-integer-float"):
        return plain(column.astype("Float64").astype("float64"))
    if kind == "bytes":
        return column.str.decode("utf-8", "replace").astype("str"), ""
    if kind in ("mixed", "mixed-integer"):  # the exponent keeps 1.234 from being a thousand
        column = column.map(lambda x: f"{x:.16e}" if isinstance(x, float) and x == x else x)
    return column.astype("str"), kind if kind in ("date", "time") else ""


def _exact_numbers(decimals: pd.Series) -> pd.Series:
    """The nearest floats, or integers where the type has no decimal places."""
    return plain(pd.to_numeric(decimals.astype("str"), "coerce"))[0]


def with_type(column: pd.Series, name: str) -> pd.Series:
    """The inverse of `plain`, with decimals, dates and times of day as Arrow holds them.

    A column that has become something else, such as the synthetic ids, is left as it is.
    """
    kind = column.dtype.kind
    if name.startswith("period") and kind == "M":
        return column.astype(name)
    if name.startswith("sparse") and kind in "biuf" and isinstance(column.dtype, np.dtype):
        fill = np.nan if name == "sparse nan" and kind == "f" else column.dtype.type(0).item()
        return column.astype(pd.SparseDtype(column.dtype, fill))
    if (digits := re.fullmatch(r"decimal\((\d+), (\d+)\)", name)) and kind in "iuf":
        precision, scale = min(int(digits[1]), 38), int(digits[2])
        largest = min(
            10.0 ** (precision - scale) - 10.0**-scale, 10.0 ** (precision - scale) * (1 - 1e-15)
        )
        # Through text, as 0.1 in binary is not 0.100000000000000000.
        text = pa.array(column.clip(-largest, largest).round(scale).astype("str"))
        return _arrow_backed(text.cast(pa.decimal128(precision, scale), safe=False), column)
    if name == "date" and kind == "M":
        return _arrow_backed(pa.array(column).cast(pa.date32(), safe=False), column)
    if name == "time" and kind == "m":
        micros = pa.array((column % pd.Timedelta(days=1)).dt.as_unit("us")).cast(pa.int64())
        return _arrow_backed(micros.cast(pa.time64("us")), column)
    return column


def as_arrow(column: pd.Series) -> pd.Series:
    """The same values in Arrow's types, with its usual one for text."""
    cells = pa.array(column)
    return _arrow_backed(
        cells.cast(pa.string()) if cells.type == pa.large_string() else cells, column
    )


def _arrow_backed(cells: pa.Array, like: pd.Series) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(cells), like.index, name=like.name)


def category_ranks(column: pd.Series, kept: Collection | None = None) -> list[int]:
    """An ordered categorical's order, without its labels, some of which may be withheld.

    It gives the rank of each label in use, or of each that is `kept`, in alphabetical order.
    """
    labels = [str(label) for label in column.cat.remove_unused_categories().cat.categories]
    if kept is not None:
        labels = [label for label in labels if label in set(map(str, kept))]
    return np.argsort(labels).tolist()


def with_ranks(column: pd.Series, ranks: list[int]) -> pd.Series:
    """The inverse of `category_ranks`. Other labels than those that were ranked stay unordered."""
    with contextlib.suppress(AttributeError, ValueError):
        ranked = sorted(zip(ranks, sorted(column.cat.categories, key=str), strict=True))
        return column.cat.reorder_categories([label for _, label in ranked], ordered=True)
    return column
