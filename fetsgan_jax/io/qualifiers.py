"""Readings that are more or less than a number: Low, <0.5, 12.3*.

Such a column is read as two: its numbers, and a column of labels that say what was written where
it was no bare number. `folded` makes one column of them again.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fetsgan_jax.io.cells import FEW_VALUES, extract, matches, sample_of
from fetsgan_jax.io.numbers import NUMBER_LIKE, is_plain, is_short_scale

SUFFIX = " (qualifier)"  # ends the name of the column of labels
NUMBER = "#"  # stands for the row's number in a label, as in "#*"
_DIGITS = r"-?\d*[.,]?\d+"
_QUALIFIED = (
    rf"^(?:[<>\x{{2264}}\x{{2265}}]=? ?(?P<limit>{_DIGITS}(?:[eE]-?\d+)?)"
    rf"|(?P<number>{_DIGITS})(?P<flag> ?(?:\pL{{1,3}}|\*+))|(?P<word>[<>]? ?\pL[^\d#]{{0,30}}))$"
)
_BELOW = r"(?i)<.*|low?|t|tr|trace|calm|n\.?d\.?|bdl|bql|blq|lod|loq|not detected|undetect\w+"
_ABOVE = r"(?i)>.*|hi(gh)?"
# As offices mark values that are estimated, provisional or suspect. I and O may be mistyped digits.
_FLAG = r" ?([bdeprsu]{1,2}|[ACDEFHLNPQRSUV]|\*+)"
FEWEST_ROWS = 3  # any other word or flag must recur so often, or it may be a slip of the hand


def split(cells: pd.Series, *, expected: bool) -> tuple[pd.Series, pd.Series] | None:
    """The numbers, as text, and the labels; each for the rows that have one.

    `cells` hold no blanks. The result is None unless they are numbers and qualified readings, and
    nothing else. They are `expected` to be where an earlier file had both.
    """
    if is_plain(cells) or not (expected or matches(sample_of(cells), r"\W{0,3}\d.*").any()):
        return None
    bare = matches(cells, NUMBER_LIKE)
    if (flagged := matches(cells, _DIGITS + _FLAG)).mean() < 0.5:  # or else it is the unit
        bare &= ~flagged
    if bare.all():
        return None
    parts = extract(odd := cells[~bare], _QUALIFIED)
    if parts["word"].hasnans:
        return None
    labels = odd.where(parts["flag"] == "", NUMBER + parts["flag"])
    numbers = cells.where(bare, parts["limit"] + parts["number"])
    numbers = numbers[numbers != ""]
    known = matches(labels, f"{_BELOW}|{_ABOVE}|{NUMBER}{_FLAG}")
    counts = labels[~known].value_counts()
    slips = len(counts) > FEW_VALUES or (counts < FEWEST_ROWS).any()
    codes = parts["flag"].nunique() > 1 and (parts["flag"] != "").sum() > len(cells) / 2  # 12A, 7C
    if not expected and (slips or codes or is_short_scale(numbers)):
        return None
    return numbers, labels


def at_limits(values: pd.Series, labels: pd.Series) -> pd.Series:
    """Puts readings such as Low and High at the ends of the range, so that the series is whole."""
    for pattern, end in ((_BELOW, values.min()), (_ABOVE, values.max())):
        values = values.mask(values.isna() & matches(labels, pattern), end)
    return values


def folded(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """The frame with the named columns' qualifiers written into them, which makes them text."""
    for name in (name for name in names if {name, name + SUFFIX} <= set(frame.columns)):
        labels, numbers = frame[name + SUFFIX].astype("str"), frame[name].astype("str")
        flagged = labels.str.startswith(NUMBER, na=False)
        cells = np.where(flagged, numbers + labels.str[1:], labels.fillna(numbers))
        frame = frame.drop(columns=name + SUFFIX)
        frame[name] = pd.Series(cells, frame.index, "str")
    return frame
