"""Finds the rows among and below a table's data that are not data."""

import re

import numpy as np
import pandas as pd

from fetsgan_jax.io.cell_kinds import BLANK, NUMBER, WORD, has_repeats, kinds_of, text_of
from fetsgan_jax.io.cells import matches

CLOSELY_READ_CELLS = 50_000
TAIL_ROWS = 100  # in which the footer is sought
_SUMMARY = r"(?i)(grand )?(totals?|sum|summe|gesamt|mean|average)\b:?"


def find_remarks(
    grid: pd.DataFrame, filled: np.ndarray, usual: np.ndarray, top: np.ndarray, header: list[int]
) -> tuple[np.ndarray, int]:
    """Marks comments, titles and repeated headers, and gives the row where the first table ends.

    `filled` is [rows, columns], and `usual` has each column's kind of cell. `top` is the text of
    the rows above the data, of which those in `header` hold names.
    """
    valueless = _valueless(grid, usual)
    first = grid.iloc[:, 0]
    comments = first.str.startswith(("#", "//"), na=False).to_numpy() & (grid.shape[1] > 1)
    comments = _words_among(first, comments & (valueless | (usual[0] >= NUMBER)))
    alone = filled[:, 0] & ~filled[:, 1:].any(1) & (grid.shape[1] > 1)
    titles = _words_among(first, alone) & ~comments
    repeats = np.zeros(len(grid), bool)
    for row in header:
        repeats |= _same_rows(grid, top[row])
    remarks = comments | repeats | (titles & (usual[0] != WORD))

    known = {re.sub(r"\d", "", title) for title in top[:, 0]}
    worded = valueless & filled[:, usual >= NUMBER].any(1) & ~alone & ~comments
    opens_with_value = matches(grid.iloc[:, (usual >= NUMBER).argmax()], r".*\d.*").to_numpy()
    for row in np.flatnonzero(worded | repeats).tolist():
        if row < len(top) or not opens_with_value[row + 1 : row + 4].any():
            continue  # a header is below the first one, and has data below it
        start = row
        while start > len(top) and titles[start - 1]:
            start -= 1
        # A new page repeats the title, but for its numbers.
        new = [text for text in first.iloc[start:row] if re.sub(r"\d", "", text) not in known]
        if repeats[row] and all(re.match(r"(?i)\W*page\b", text) for text in new):
            remarks[start:row] = True
        elif repeats[row] or _is_header(grid, row, usual):
            return remarks, start
    return remarks, len(grid)


def _valueless(grid: pd.DataFrame, usual: np.ndarray) -> np.ndarray:
    """[rows]: whether no column of numbers or dates has one."""
    rows, columns = np.arange(len(grid)), np.flatnonzero(usual >= NUMBER)
    for column in columns:  # a quick test first, until few enough rows are left
        if len(rows) * len(columns) > CLOSELY_READ_CELLS:
            rows = rows[~matches(grid.iloc[rows, column], r"\W{0,3}\d.*").to_numpy()]
    found = np.zeros(len(grid), bool)
    found[rows] = (kinds_of(text_of(grid.iloc[:, columns], rows)) < NUMBER).all(1)
    return found


def _words_among(cells: pd.Series, chosen: np.ndarray) -> np.ndarray:
    found = chosen.copy()
    found[chosen] = kinds_of(cells[chosen].to_numpy(object)) == WORD
    return found


def _same_rows(grid: pd.DataFrame, cells: np.ndarray) -> np.ndarray:
    column = np.flatnonzero(cells != "")[-1]
    same = (grid.iloc[:, column] == cells[column]).to_numpy(copy=True)
    same[same] = (text_of(grid, np.flatnonzero(same)) == cells).all(1)
    return same


def _is_header(grid: pd.DataFrame, row: int, usual: np.ndarray) -> bool:
    """Whether a row of words names columns, and is not an entity's row that says "error"."""
    cells = text_of(grid, [row])[0]
    if np.sum((kinds_of(cells) == WORD) & (usual >= NUMBER)) < 2 or has_repeats(cells[cells != ""]):
        return False
    return bool(usual[0] != WORD or (grid.iloc[:, 0] == cells[0]).sum() <= 2)


def find_footer(grid: pd.DataFrame, rows: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Those at the end of the data's `rows` that are totals, notes or credits."""
    if grid.shape[1] == 1:
        return rows[:0]
    rows, key = rows[-TAIL_ROWS:], int((usual != BLANK).argmax())
    cells = text_of(grid, rows)
    kinds, labels = kinds_of(cells), pd.Series(cells[:, key], dtype="str")
    valueless = ~((kinds >= NUMBER) & (usual >= NUMBER)).any(1)
    opens = valueless | labels.str.fullmatch(_SUMMARY).to_numpy()
    if usual[key] == WORD:  # a name that other rows have too is data
        once = labels.map(grid.iloc[:, key].value_counts()).to_numpy() == 1
        may_be_footer = opens & once
    else:  # after one remark, the lines of prose may hold numbers
        may_be_footer = kinds[:, key] < NUMBER
        after_remark = np.diff(rows, prepend=rows[:1] - 1) > 1
        opens = (opens | after_remark) & (kinds[:, key] == WORD)
    to_the_end = np.logical_and.accumulate(may_be_footer[::-1])[::-1]
    return rows[np.logical_or.accumulate(opens & to_the_end)]
