"""Finds the table in a grid of cells: its names, and the rows that are not data."""

import re

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.cells import BLANKS
from fetsgan_jax.io.dates import DATE_LIKE
from fetsgan_jax.io.numbers import NUMBER_LIKE

HEAD_ROWS, TAIL_ROWS = 200, 10
_VALUE = re.compile(f"{NUMBER_LIKE}|{DATE_LIKE}", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average)\b:?", re.IGNORECASE)
# A spreadsheet's marks for "this is text", one of which our own output carries.
GUARDED = r"^'([=+\-@\d])"


def find_table(grid: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Named columns of stripped text."""
    for column in grid:  # in place, as a large table has no room for a copy
        grid[column] = grid[column].str.strip()
    filled = (grid.notna() & (grid != "")).to_numpy()
    if not filled.any():
        raise InputError("The file holds no table. Check the path.")
    if not (filled.any(1).all() and filled.any(0).all()):
        grid = grid.loc[filled.any(1), filled.any(0)]
        filled = filled[np.ix_(filled.any(1), filled.any(0))]
    head = grid.iloc[:HEAD_ROWS].fillna("").to_numpy(object)
    values, words = _classify(head)
    lower = slice(len(head) // 2, None)
    numeric = values[lower].sum(0) > words[lower].sum(0)
    named, first = _header(head, numeric, values[:, numeric], words[:, numeric])

    names = [] if named is None else grid.iloc[named].tolist()
    if named is not None and first > named + 1 and _lone(head[first - 1], words[first - 1]):
        names[0] = head[first - 1, 0]  # where pandas puts the index's name below stacked names
    kept = np.arange(len(grid)) >= first
    if grid.shape[1] > 1:
        kept &= ~_remarks(grid, filled, numeric)
    if named is not None:
        again = np.flatnonzero(grid.iloc[:, -1] == head[named, -1])
        again = again[(grid.iloc[again].fillna("") == head[named]).all(axis=1)]
        _refuse_second_table(grid, filled, again[again > first] - 1, head[:named, 0])
        kept[again] = False
    if skipped := int((~kept).sum()) - (named is not None):
        notes.append(f"Skipped {skipped:,} title, header or footer lines.")
    if named is None:
        notes.append("Found no header, so the columns are named c0, c1, ...")
        names = [""] * grid.shape[1]
    used = filled[kept].any(0) | [isinstance(name, str) and name != "" for name in names]
    body = grid.iloc[first:] if kept[first:].all() else grid[kept]
    body = body.loc[:, used].reset_index(drop=True)
    names = _aligned([name for name, use in zip(names, used, strict=True) if use], body)
    return body.set_axis(distinct_names(names), axis=1)


def _refuse_second_table(
    grid: pd.DataFrame, filled: np.ndarray, above: np.ndarray, titles: np.ndarray
) -> None:
    """`above` are the rows over repeated headers. A new page repeats the title, but for numbers."""
    known = {re.sub(r"\d", "", title) for title in titles}
    for row in above[filled[above, 0] & (filled[above].sum(1) == 1) & (grid.shape[1] > 1)]:
        title = grid.iloc[row, 0]
        if re.sub(r"\d", "", title) not in known and not re.match(r"(?i)\W*(page|\d)", title):
            raise InputError(f"A second table begins at {title[:60]!r}. Keep one in the file.")


def _classify(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are numbers or dates, and which are other words."""
    values = np.vectorize(lambda x: bool(_VALUE.fullmatch(x.lstrip("'"))), [bool])(cells)
    return values, ~values & np.vectorize(lambda x: x.lower() not in BLANKS, [bool])(cells)


def _lone(row: np.ndarray, words: np.ndarray) -> bool:
    return bool(len(row) > 1 and words[0] and not any(row[1:]))


def _header(
    head: np.ndarray, numeric: np.ndarray, values: np.ndarray, words: np.ndarray
) -> tuple[int | None, int]:
    """The row of names, and the first row of data. `values` and `words` cover numeric columns."""
    counts = (head != "").sum(1)
    wide = counts > np.median(counts[len(head) // 2 :]) / 2
    if not values.shape[1]:
        return int(wide.argmax()), int(wide.argmax()) + 1
    is_data = values.any(1) & (values.sum(1) > words.sum(1))
    # Titles may hold a number or a date too, but not in several full rows running.
    ahead = np.convolve(is_data & wide, np.ones(5))[4:]
    start = int(np.argmax(is_data & (ahead >= min(4, ahead.max()))))
    above = [row for row in range(start) if wide[row] and words[row].any()]
    if above:
        block = [row for i, row in enumerate(above) if above[-1] - row == len(above) - 1 - i]
        named = max(block, key=lambda row: len(set(head[row]) - {""}))
        later = np.flatnonzero(
            values[named + 1 :].sum(1) >= np.maximum(words[named + 1 :].sum(1), 1)
        )
        first = named + 1 + int(later[0] if len(later) else 0)
        return named, first if words[named + 1 : first].any() or not values[
            named + 1
        ].any() else named + 1
    typed = [cell for cell in head[start, numeric] if cell]
    numbered = len(typed) > 1 and typed == [str(i) for i in range(len(typed))]
    # A first row of data may happen to count too, in columns of small whole numbers.
    numbered &= not all(cell.isdigit() for cell in head[start:, numeric].ravel()) or len(typed) > 2
    if len(typed) > 12 and start + 1 < len(head):  # steps or wavelengths, rising evenly
        rises = (np.diff(pd.to_numeric(row, "coerce")) for row in head[start : start + 2, numeric])
        numbered |= [x[0] > 0 and np.allclose(x, x[0]) for x in rises] == [True, False]
    if numbered or words[start].any():  # names such as 0,1,2 or date,101,102
        return start, start + 1
    if start and words[start - 1].any() and counts[start - 1] > 1:
        return start - 1, start
    return None, start


def _remarks(grid: pd.DataFrame, filled: np.ndarray, numeric: np.ndarray) -> np.ndarray:
    """Comments anywhere, and totals or credits at the end."""
    remarks = np.zeros(len(grid), bool)
    first = grid.iloc[:, 0].fillna("")
    if numeric[0]:
        lone = np.flatnonzero(~filled[:, 1:].any(1))
        remarks[lone] = _classify(first.iloc[lone].to_numpy(object))[1]
        remarks |= first.str.startswith(("# ", "#\t", "//")).to_numpy(bool)
    for row in range(len(grid) - 1, max(len(grid) - TAIL_ROWS, 1), -1):
        cells = grid.iloc[row].fillna("").to_numpy(object)
        values, words = _classify(cells)
        rare = words[0] and (first == cells[0]).sum() == 1
        if not (remarks[row] or (rare and (_SUMMARY.fullmatch(cells[0]) or not values.any()))):
            break
        remarks[row] = numeric.any()
    return remarks


def _aligned(names: list, body: pd.DataFrame) -> list[str]:
    """A header that ends early has nulls for names."""
    if all(isinstance(name, str) for name in names):
        return names
    one_short = pd.notna(names[-2]) and body.iloc[:, -1].notna().all() and body.iloc[:, 0].is_unique
    if one_short and body.iloc[:, 0].str.fullmatch(r"\d+").all():
        return ["", *names[:-1]]  # R writes row numbers with no name
    extra = body.iloc[:, pd.isna(names)].fillna("").ne("").any(axis=1)
    raise InputError(
        f"Data row {extra.argmax() + 1} has more fields than the header has names. "
        "Name every column, and put quotation marks around values that hold the separator."
    )


def distinct_names(names: list[str]) -> list[str]:
    found: dict[str, None] = {}
    for i, name in enumerate(names):
        stem = re.sub(GUARDED, r"\1", " ".join(name.removeprefix("# ").split())) or f"c{i}"
        name, repeat = stem, 0
        while name in found:
            name = f"{stem}.{(repeat := repeat + 1)}"
        found[name] = None
    return list(found)
