"""What all readers of text cells share."""

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError

# In a column of numbers or dates. Among categories these are labels: "None" may be a holiday.
_BLANKS = (
    "na n/a n.a. nan nat null nil none missing unknown <na> - -- --- \u2013 \u2014 ? . .. \\n "
    "#n/a #na #value! #div/0! #ref! #num! #null! #name? #nv inf -inf +inf infinity -infinity"
)
BLANKS = frozenset(["", *_BLANKS.split()])
SPELLED_BLANKS = sorted({f(text) for text in BLANKS for f in (str, str.upper, str.title)} | {"NaN"})
SAMPLE_ROWS = 2000


def sample_of(cells: pd.Series) -> pd.Series:
    """Cells from all over a column."""
    return cells.iloc[:: 1 + len(cells) // SAMPLE_ROWS]


def refuse_any(column: pd.Series, bad: pd.Series | np.ndarray, wanted: str, fix: str) -> None:
    if np.any(bad):
        row = int(np.argmax(bad))
        found = "nothing" if pd.isna(column.iloc[row]) else repr(str(column.iloc[row])[:60])
        raise InputError(
            f"Column {column.name!r} has {found} in data row {column.index[row] + 1}, "
            f"where {wanted} is needed. {fix}"
        )
