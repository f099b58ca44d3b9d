"""Finds the table in a grid of cells: its names, and the rows that are not data."""

import itertools
import re

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.cell_kinds import (
    BLANK,
    DATE,
    NUMBER,
    WORD,
    has_repeats,
    kinds_of,
    text_of,
    usual_kinds,
)
from fetsgan_jax.io.cells import GUARDED
from fetsgan_jax.io.remarks import find_footer, find_remarks

HEAD_ROWS, HEAD_CELLS = 1000, 200_000  # in which the header is sought
YEARS = np.arange(1700, 2200)


def find_table(grid: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The first table in a `grid` of text, with named columns. What is left out goes in `notes`."""
    for column in grid:  # in place, as a large table has no room for a copy
        grid[column] = grid[column].str.strip()
    filled = (grid.notna() & (grid != "")).to_numpy()
    if not filled.any():
        raise InputError("The file holds no table. Check the path.")
    if not (filled.any(1).all() and filled.any(0).all()):
        grid = grid.loc[filled.any(1), filled.any(0)]
        filled = filled[np.ix_(filled.any(1), filled.any(0))]
    head = text_of(grid, slice(max(min(HEAD_ROWS, HEAD_CELLS // grid.shape[1]), 40)))
    kinds = kinds_of(head)
    typical = _typical_rows(head, kinds)
    usual = usual_kinds(kinds[typical])
    header, first = _header(head, kinds, typical)
    names = _names(grid, header, first, typical)

    kept = np.arange(len(grid)) >= first
    end = len(grid)
    if (usual >= NUMBER).any():
        remarks, end = find_remarks(grid, filled, usual, head[:first], header)
        kept &= ~remarks
        kept[end:] = False
        kept[find_footer(grid, np.flatnonzero(kept)[1:], usual)] = False
    if skipped := int((~kept[:end]).sum()) - len(header[:1]):
        notes.append(f"Skipped {skipped:,} title, header or footer lines.")
    if end < len(grid):
        title = " ".join(filter(None, text_of(grid, [end])[0]))[:60]
        notes.append(
            f"Read the first table only. A second begins at {title!r}, and the "
            f"{len(grid) - end:,} lines from there on are left out."
        )
    if not header:
        notes.append("Found no header, so the columns are named c0, c1, ...")
    used = filled[kept].any(0) | [isinstance(name, str) and name != "" for name in names]
    body = grid.iloc[first:] if kept[first:].all() else grid[kept]
    body = body.loc[:, used].reset_index(drop=True)
    names = _aligned([name for name, use in zip(names, used, strict=True) if use], body)
    return body.set_axis(distinct_names(names), axis=1)


def _typical_rows(head: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Rows that show what the data is like: the later ones, but for titles and comments."""
    worded = (kinds[:, 0] == WORD) & (kinds < NUMBER).all(1)
    aside = worded & (
        (kinds[:, 1:] == BLANK).all(1) | np.char.startswith(head[:, 0].astype("U1"), "#")
    )
    rows = np.flatnonzero(~aside) if np.sum(~aside) > 2 else np.arange(len(head))
    return rows[len(rows) // 2 :]


def _header(head: np.ndarray, kinds: np.ndarray, typical: np.ndarray) -> tuple[list[int], int]:
    """The rows that may hold the names, and the first row of data."""
    counts, usual = (head != "").sum(1), usual_kinds(kinds[typical])
    wide, numeric = counts > np.median(counts[typical]) / 2, usual >= NUMBER
    if not numeric.any():
        return [int(wide.argmax())], int(wide.argmax()) + 1
    # A date over a column of numbers is its name, as a word is.
    naming = ((kinds == WORD) | ((kinds == DATE) & (usual == NUMBER))) & numeric
    words, values = naming.sum(1), ((kinds >= NUMBER) & numeric & ~naming).sum(1)
    # A row of data may have words such as Low, but it has a time, or an entity as others do.
    key, labels = int(numeric.argmax()), head[:, 0]
    is_data = (values > words) | ((kinds[:, key] == usual[key]) & (values == words))
    if usual[0] == WORD:
        is_data |= np.isin(labels, labels[is_data & (labels != "")]) & wide
    if len(usual) == 1:  # with nothing beside it, a word such as Low shows itself by recurring
        is_data |= pd.Series(labels).duplicated(keep=False).to_numpy() & (labels != labels[0])
    # Titles may hold a number or a date too, but not in several full rows running.
    ahead = np.convolve(is_data & wide, np.ones(4))[3:]
    start = int(np.argmax(is_data & (ahead == ahead.max())))
    full = np.flatnonzero(is_data & wide)
    for row, below in itertools.pairwise(full[: np.searchsorted(full, start) + 2].tolist()):
        if _are_steps(head[row, numeric], head[below:, numeric]):
            return [row], row + 1
    if above := [row for row in range(start) if wide[row] and words[row] and not is_data[row]]:
        # The header may be one that is repeated, a few rows below its first place.
        above = above[: 1 + [tuple(head[row]) for row in above].index(tuple(head[above[-1]]))]
        header = [row for i, row in enumerate(above) if above[-1] - row == len(above) - 1 - i]
        below = header[-1] + 1
        return header, below + int(np.argmax((is_data | (words == 0))[below:]))
    start = int(np.argmax(is_data & wide))
    if words[start] and len(usual) > 1:  # names such as date,101,102
        return [start], start + 1
    if start and words[start - 1] and counts[start - 1] > 1:
        return [start - 1], start
    return [], start


def _are_steps(row: np.ndarray, below: np.ndarray) -> bool:
    """Whether a row of numbers counts steps, years or wavelengths, unlike the rows below it."""
    cells = row[row != ""].tolist()
    if len(cells) > 1 and cells == list(map(str, range(len(cells)))):
        # A row of data may happen to count too, in columns of small whole numbers.
        return len(cells) > 2 or not all(cell.isdigit() for cell in below.ravel())
    first, second = (pd.to_numeric(x[x != ""], "coerce").astype(float) for x in (row, below[0]))
    first, second = first[np.isfinite(first)], second[np.isfinite(second)]
    if len(first) < 3 or not _runs_one_way(first):
        return False
    if np.isin(first, YEARS).all():
        return not (len(second) and np.isin(second, YEARS).all())
    even = [
        len(x) > 12 and _runs_one_way(x) and np.allclose(np.diff(x, 2), 0) for x in (first, second)
    ]
    return even[0] and not even[1]


def _runs_one_way(numbers: np.ndarray) -> bool:
    return bool((np.diff(numbers) > 0).all() or (np.diff(numbers) < 0).all())


def _names(grid: pd.DataFrame, header: list[int], first: int, typical: np.ndarray) -> list:
    """Each column's name, null past the header's end."""
    if not header:
        return [""] * grid.shape[1]
    rows = text_of(grid, header)
    used = (text_of(grid, typical) != "").any(0)
    present = grid.iloc[typical].notna().to_numpy().any(0)
    counted = np.r_[used[0], present[1:]]  # an empty first column may hold the marks of comments
    # A title has cells past the rows' end, or numbers; and a row of units has repeats.
    merits = [
        (len(set(row[counted]) - {""}) - np.sum(row[~present] != ""), np.sum(kinds == WORD))
        for row, kinds in zip(rows, kinds_of(rows), strict=True)
    ]
    best = merits.index(max(merits))
    names = grid.iloc[header[best]].tolist()
    if len(header) > 1 and has_repeats(rows[best, used]):  # one name above another
        pair = rows[[best, best + 1] if best == 0 else [best - 1, best]]
        upper = pd.Series(pair[0]).mask(pair[0] == "").ffill().fillna("")
        joined = np.array(["_".join(filter(None, x)) for x in zip(upper, pair[1], strict=True)])
        if not has_repeats(joined[used]):
            names = np.where(used, joined, "").tolist()
    last = text_of(grid, [first - 1])[0]
    if first - 1 > header[best] and len(last) > 1 and last[0] and not any(last[1:]):
        names[0] = last[0]  # where pandas puts the index's name, below stacked names
    return names


def _aligned(names: list, body: pd.DataFrame) -> list[str]:
    """A header that ends early has nulls for names."""
    if all(isinstance(name, str) for name in names):
        return names
    one_short = len(names) > 1 and pd.notna(names[-2]) and body.iloc[:, -1].notna().all()
    if one_short and body.iloc[:, 0].is_unique and body.iloc[:, 0].str.fullmatch(r"\d+").all():
        return ["", *names[:-1]]  # R writes row numbers with no name
    extra = body.iloc[:, pd.isna(names)].fillna("").ne("").any(axis=1)
    raise InputError(
        f"Data row {extra.argmax() + 1} has more fields than the header has names. "
        "Name every column, and put quotation marks around values that hold the separator."
    )


def distinct_names(names: list[str]) -> list[str]:
    """Tidy names: an empty one becomes c0, c1, ..., and a repeated one gains .1, .2, ..."""
    found: dict[str, None] = {}
    for i, name in enumerate(names):
        stem = re.sub(GUARDED, r"\1", " ".join(name.removeprefix("# ").split())) or f"c{i}"
        name, repeat = stem, 0
        while name in found:
            name = f"{stem}.{(repeat := repeat + 1)}"
        found[name] = None
    return list(found)
