"""Python objects to plain DataFrames, and back to the kind of object that went in."""

import dataclasses
import importlib.util
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import narwhals

from fetsgan_jax.errors import InputError
from fetsgan_jax.io import arrays, dtypes, qualifiers
from fetsgan_jax.io.across import Wide, to_wide
from fetsgan_jax.io.header import distinct_names
from fetsgan_jax.io.options import Options

LIBRARIES = ("pyarrow", "polars", "modin", "cudf")  # whose frames can be given back


@dataclasses.dataclass(frozen=True)
class Form:
    """The kind of object that went in, so that the same kind can come out.

    A model stores it, so it holds names and types, and never a cell.
    """

    dimensions: int = 0  # of an array; 0 for a table
    index: dict[str, Any] = dataclasses.field(default_factory=dict)  # column to level name
    labels: dict[str, Any] = dataclasses.field(default_factory=dict)  # names that were not text
    library: str = ""  # one of `LIBRARIES`; empty for pandas
    types: dict[str, str] = dataclasses.field(default_factory=dict)  # as `dtypes.plain` names them
    ranks: dict[str, list[int]] = dataclasses.field(default_factory=dict)  # of ordered categories
    arrow_backed: list[str] = dataclasses.field(default_factory=list)  # pandas columns
    qualified: list[str] = dataclasses.field(default_factory=list)  # see `qualifiers`
    wide: Wide | None = None

    def keeping(self, frame: pd.DataFrame, labels: Mapping[str, Collection]) -> Form:
        """The form of the real `frame`, for output that has only these `labels` in each column."""
        ranks = {n: dtypes.category_ranks(frame[n], labels.get(n, ())) for n in self.ranks}
        return dataclasses.replace(self, ranks=ranks)


def frame_of_object(data: Any, options: Options) -> tuple[pd.DataFrame, Form]:
    """From a frame of any library, a dict of columns, records, an array or a list of series."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return flattened(pd.DataFrame(data))
    listed = isinstance(data, list | tuple) and len(data) > 0
    if isinstance(data, Mapping) or (listed and isinstance(data[0], Mapping)):
        return flattened(pd.DataFrame(data))
    if listed and any(isinstance(x, pd.DataFrame) for x in data):
        frames = [flattened(pd.DataFrame(x)) for x in data]
        joined = [frame.assign(**{arrays.ID: i}) for i, (frame, _) in enumerate(frames)]
        return pd.concat(joined, ignore_index=True), frames[0][1]
    if listed and np.ndim(data[0]) and (np.ndim(data[0]) == 2 or len(set(map(len, data))) > 1):
        return arrays.frame_of_entities(data), Form(3)
    if not isinstance(data, np.ndarray | list | tuple) and (found := _other_frame(data)):
        return found
    array = np.ma.asarray(data) if listed and np.ma.isMA(data[0]) else np.asanyarray(data)
    if not options.down:
        arrays.refuse_steps_last(array)
    return arrays.frame_of_array(array), Form(array.ndim)


def _other_frame(data: Any) -> tuple[pd.DataFrame, Form] | None:
    found = narwhals.from_native(data, pass_through=True, allow_series=True)
    if isinstance(found, narwhals.Series):
        found = found.alias(found.name or "c0").to_frame()
    elif isinstance(found, narwhals.LazyFrame):
        found = found.collect()
    if isinstance(found, narwhals.DataFrame):
        table, library = found.to_arrow(), str(found.implementation)
    elif hasattr(data, "__arrow_c_stream__"):
        table, library = pa.table(data), "pyarrow"
    elif hasattr(data, "to_pandas") and getattr(data, "ndim", 0) < 3:  # as xarray has
        return flattened(pd.DataFrame(data.to_pandas()))
    else:
        return None
    frame, form = flattened(table)
    return frame, dataclasses.replace(form, library=library if library in LIBRARIES else "")


def flattened(data: pd.DataFrame | pa.Table) -> tuple[pd.DataFrame, Form]:
    """A frame with text for names, our own types, and rows numbered from 0.

    An index that says anything becomes columns, and cells that are lists become series.
    """
    frame = _of_arrow(data) if isinstance(data, pa.Table) else data
    labels = list(frame.columns)
    names = [
        "_".join(filter(None, map(str, x))) if isinstance(x, tuple) else str(x) for x in labels
    ]
    names = names if len(set(names)) == len(names) else distinct_names(names)
    frame, levels = _with_index_as_columns(frame.set_axis(names, axis=1))
    frame = _exploded(frame)
    columns, types = {}, {}
    for name, column in frame.items():
        is_text = isinstance(column.dtype, pd.StringDtype)
        columns[name], types[name] = (column, "") if is_text else dtypes.plain(column)
    form = Form(
        index={} if isinstance(data, pa.Table) else levels,
        labels={n: x for n, x in zip(names, map(_storable, labels), strict=True) if x is not None},
        types={str(name): kind for name, kind in types.items() if kind},
        ranks={
            str(name): dtypes.category_ranks(column)
            for name, column in columns.items()
            if getattr(column.dtype, "ordered", False)
        },
        arrow_backed=[
            str(name)
            for name, dtype in frame.dtypes.items()
            if isinstance(dtype, pd.ArrowDtype) and not isinstance(data, pa.Table)
        ],
    )
    return pd.DataFrame(columns, copy=False), form


def _of_arrow(table: pa.Table) -> pd.DataFrame:
    columns = [dtypes.from_arrow(column) for column in table.columns]
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(table.column_names, axis=1)
    # pandas stores an index as columns, under names of its own where it had none.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    if stored := [name for name in index if name in table.column_names]:
        unnamed = [None if name.startswith("__index_level_") else name for name in stored]
        frame = frame.set_index(stored).rename_axis(unnamed)
    elif index and isinstance(index[0], dict) and index[0].get("name"):  # a range, stored as such
        steps = range(index[0]["start"], index[0]["stop"], index[0]["step"])
        frame = (
            frame.set_axis(pd.Index(steps, name=index[0]["name"]))
            if len(steps) == len(frame)
            else frame
        )
    return frame


def _storable(label: Any) -> Any:
    """A column's label as JSON can hold it; None for one that will come back as text."""
    if isinstance(label, tuple):
        return [str(x) if _storable(x) is None else _storable(x) for x in label]
    if pd.api.types.is_integer(label):
        return int(label)
    return float(label) if pd.api.types.is_float(label) and np.isfinite(label) else None


def _with_index_as_columns(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Also each new column's name as a level. Unnamed integers only number the rows."""
    index, names = frame.index, list(frame.index.names)
    numbering = names == [None] and (index.inferred_type == "integer" or index.empty)
    if numbering or all(name in frame for name in names):
        return frame.reset_index(drop=True), {}
    elapsed = index.nlevels == 1 and index.dtype.kind in "fm"
    default = ["time"] if elapsed else [f"index{i or ''}" for i in range(index.nlevels)]
    wanted = [str(default[i] if name is None else name) for i, name in enumerate(names)]
    columns = distinct_names([*frame.columns, *wanted])[-len(names) :]
    levels = [x if isinstance(x, str) else _storable(x) for x in names]
    return frame.rename_axis(columns).reset_index(), dict(zip(columns, levels, strict=True))


def _exploded(frame: pd.DataFrame) -> pd.DataFrame:
    """Where each row holds a series as lists, a row for each of its steps."""
    objects = [name for name, dtype in frame.dtypes.items() if dtype == np.dtype(object)]
    lengths = {
        name: frame[name].map(lambda cell: len(cell) if pd.api.types.is_list_like(cell) else 0)
        for name in objects
        if len(frame) and isinstance(frame[name].iloc[0], list | np.ndarray | pd.Series)
    }
    longest = max(lengths.values(), key=pd.Series.sum, default=None)
    if longest is None or longest.median() < arrays.MANY_COLUMNS:  # such as a row's tags
        return frame
    series = [name for name, found in lengths.items() if found.equals(longest)]
    long = frame.assign(**{arrays.ID: np.arange(len(frame))}).explode(series, ignore_index=True)
    if pd.api.types.is_list_like(long[series[0]].iloc[0]):
        raise InputError(f"Column {series[0]!r} holds lists of lists. Give each channel a column.")
    return long


def laid_out(frame: pd.DataFrame, form: Form) -> pd.DataFrame:
    """Synthetic rows in the real table's columns. A wide table needs all of its rows at once."""
    frame = qualifiers.folded(frame, form.qualified)
    return frame if form.wide is None else to_wide(frame, form.wide)


def retyped(frame: pd.DataFrame, form: Form) -> pd.DataFrame:
    """Laid-out rows in the real table's types, as far as Arrow and Parquet can hold them."""
    frame = frame.copy(deep=False)
    for name in form.types.keys() & set(frame.columns):
        if not form.types[name].startswith("sparse"):
            frame[name] = dtypes.with_type(frame[name], form.types[name])
    for name in form.ranks.keys() & set(frame.columns):
        frame[name] = dtypes.with_ranks(frame[name], form.ranks[name])
    return frame


def restored(frame: pd.DataFrame, form: Form) -> Any:
    """The inverse of reading: synthetic rows as the kind of table that `form` describes."""
    frame = retyped(laid_out(frame, form), form)
    if form.library in LIBRARIES and importlib.util.find_spec(form.library):
        table = pa.table({name: pa.array(dtypes.as_arrow(frame[name])) for name in frame})
        library: Any = form.library
        found = narwhals.from_arrow(table, backend=library)
        if library == "polars":  # it takes no order from Arrow
            orders = {
                n: x.categories for n, x in frame.dtypes.items() if getattr(x, "ordered", False)
            }
            found = found.with_columns(
                narwhals.col(name).cast(narwhals.Enum(list(labels)))
                for name, labels in orders.items()
            )
        return found.to_native()
    for name, dtype in frame.dtypes.items():
        if name in form.arrow_backed:
            frame[name] = dtypes.as_arrow(frame[name])
        elif isinstance(dtype, pd.ArrowDtype):
            frame[name] = pa.array(frame[name]).to_pandas()  # decimals and dates as objects
        elif form.types.get(str(name), "").startswith("sparse"):
            frame[name] = dtypes.with_type(frame[name], form.types[str(name)])
    if levels := {name: level for name, level in form.index.items() if name in frame}:
        frame = frame.set_index(list(levels)).rename_axis(list(map(_hashable, levels.values())))
    labels = [_hashable(form.labels.get(name, name)) for name in frame]
    if depth := max((len(x) for x in labels if isinstance(x, tuple)), default=0):
        labels = [x if isinstance(x, tuple) else (x, *[""] * (depth - 1)) for x in labels]
    return frame.set_axis(pd.Index(labels), axis=1)


def _hashable(label: Any) -> Any:
    return tuple(label) if isinstance(label, list) else label
