"""What all readers of cells share."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fetsgan_jax.errors import InputError

# In a column of numbers or dates. Among categories these are labels: "None" may be a holiday.
_BLANKS = (
    "na n/a n.a. n/e nan nat null nil none missing unknown unavailable <na> \\n "
    "- -- --- ---- \u2013 \u2014 ? . .. ... \u2026 : * ** *** **** ***** ****** "
    "#n/a #na #value! #div/0! #ref! #num! #null! #name? #nv inf -inf +inf infinity -infinity"
)
BLANKS = frozenset(["", *_BLANKS.split()])
SPELLED_BLANKS = sorted(
    {f(text) for text in BLANKS for f in (str, str.upper, str.title)} | {"NaN", "NaT"}
)
# A spreadsheet's mark for "this is text", which our own output carries too.
GUARDED = r"^'([=+\-@\d])"
SAMPLE_ROWS = 2000
FEW_VALUES = 50  # a column with no more distinct values than this may be a list of codes


def sample_of(cells: pd.Series) -> pd.Series:
    """Up to `SAMPLE_ROWS` cells from all over a column."""
    if len(cells) <= SAMPLE_ROWS:
        return cells
    # An even stride would see only one of several interleaved sensors.
    return cells.iloc[np.unique(np.random.default_rng(0).integers(len(cells), size=SAMPLE_ROWS))]


def matches(cells: pd.Series, pattern: str) -> pd.Series:
    """As `Series.str.fullmatch`, which spends milliseconds on a long pattern at every call."""
    found = pc.match_substring_regex(pa.array(cells), f"^(?:{pattern})$")
    return pd.Series(np.asarray(found.fill_null(False)), cells.index)


def extract(cells: pd.Series, pattern: str) -> pd.DataFrame:
    """A column for each named group of `pattern`: null with no match, empty where unused.

    `Series.str.extract` does the same in Python, several times as slowly.
    """
    found = pc.extract_regex(pa.chunked_array(pa.array(cells)), pattern)
    table = pa.table(found.flatten(), [field.name for field in found.type])
    return table.to_pandas().set_axis(cells.index)


def cast(cells: pd.Series, kind: pa.DataType) -> pd.Series | None:
    """The cells as Arrow parses them, or None unless it parses them all."""
    try:
        for some in (cells.iloc[:SAMPLE_ROWS], cells):  # failing on a long column is slow
            parsed = pc.cast(pa.array(some), kind)
    except pa.ArrowInvalid:
        return None
    return parsed.to_pandas().set_axis(cells.index).rename(cells.name)


def roughness(values: np.ndarray) -> float:
    """How much neighbouring rows of [rows, columns] differ, as a share of how much any two do.

    It is near 0 for values that move smoothly down the rows, and near 1 where their order does
    not matter. It is NaN where nothing varies.
    """
    shuffled = np.random.default_rng(0).permuted(values, axis=0)
    with np.errstate(all="ignore"):
        near, far = (np.ma.masked_invalid(np.diff(x, axis=0)) for x in (values, shuffled))
        ratios = (abs(near).mean(0) / abs(far).mean(0)).compressed()
    return float(np.median(ratios)) if len(ratios) else np.nan


def refuse_any(column: pd.Series, bad: pd.Series | np.ndarray, wanted: str, fix: str) -> None:
    """Raises an `InputError` that shows the first `bad` cell, what was `wanted`, and the `fix`."""
    if np.any(bad):
        row = int(np.argmax(bad))
        found = "nothing" if pd.isna(column.iloc[row]) else repr(str(column.iloc[row])[:60])
        raise InputError(
            f"Column {column.name!r} has {found} in data row {column.index[row] + 1}, "
            f"where {wanted} is needed. {fix}"
        )
