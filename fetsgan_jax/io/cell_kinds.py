"""A first look at a grid's cells, which tells its data from the text around them."""

import numpy as np
import pandas as pd

from fetsgan_jax.io.cells import BLANKS, matches
from fetsgan_jax.io.dates import DATE_LIKE
from fetsgan_jax.io.numbers import NUMBER_LIKE

BLANK, WORD, NUMBER, DATE = range(4)  # the kinds of cell; the last two are values


def text_of(grid: pd.DataFrame, rows: slice | list[int] | np.ndarray) -> np.ndarray:
    """Some rows of a grid as an array of text, in which null cells are empty."""
    return grid.iloc[rows].to_numpy(object, na_value="")


def kinds_of(cells: np.ndarray) -> np.ndarray:
    """The kind of each cell in an array of text."""
    text = pd.Series(cells.ravel(), dtype="str").str.lstrip("'")
    tests = (
        text.str.lower().isin(BLANKS),
        matches(text, r"\d+"),
        matches(text, f"(?i){DATE_LIKE}") & ~matches(text, r"[\d.]+,\d+"),
        matches(text, f"(?i)[<>]?{NUMBER_LIKE}"),
    )
    return np.select(tests, [BLANK, NUMBER, DATE, NUMBER], WORD).reshape(cells.shape)


def usual_kinds(kinds: np.ndarray) -> np.ndarray:
    """[columns]: the commonest kind in each, but for blanks."""
    counts = np.array([(kinds == kind).sum(0) for kind in (WORD, NUMBER, DATE)])
    usual = np.where(counts[0] < counts[1:].sum(0), NUMBER + counts[1:].argmax(0), WORD)
    return np.where(counts.any(0), usual, BLANK)


def has_repeats(names: np.ndarray) -> bool:
    return len(set(names)) < len(names)
