"""Delimited text to a grid of cells."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fetsgan_jax.errors import InputError
from fetsgan_jax.io import spaced
from fetsgan_jax.io.limits import require_memory

HEAD_BYTES, HEAD_LINES = 2**20, 1000
NO_SEPARATOR = "\x1f"
SEPARATORS = ("\t", ";", "|", ",", NO_SEPARATOR, " ")  # the earlier wins a tie
_NUMBER_WITH_COMMAS = re.compile(
    r"[^\w,]*\d[\d.' \xa0\u202f]*(,\d[\d.]*)+([eE][+-]?\d+)?[^\d,]{0,4}"
)
_SPACED = re.compile(r"(?!-?\d{1,3}( \d{3})+([.,]\d+)?$)\S+ +\S")  # but not as in 1 234
_OPEN_QUOTE = "A quotation mark on line {:,} is never closed. Close it, or remove it."


def read_grid(text: bytes) -> pd.DataFrame:
    """Every cell of UTF-8 `text`, as text. Where a row ends early, its other cells are null."""
    head = list(itertools.islice(_lines(text[:HEAD_BYTES]), HEAD_LINES))
    separator = max(SEPARATORS, key=lambda separator: _score(head, separator))
    width = _usual_width(_sniffed(head, separator))
    if separator == " ":
        text, separator = spaced.with_tabs(text, width), "\t"
    try:
        grid = _read_with_arrow(text, separator, width)
        if grid is None:
            grid = _padded(list(_rows(_lines(text), separator)))
    except csv.Error as error:
        _refuse_open_quote(text, separator)
        raise InputError(f"Cannot split the rows ({error}). Check that it is a table.") from error
    if b'"' in text and any(grid[column].str.contains("[\r\n]").any() for column in grid):
        _refuse_open_quote(text, separator)
    return grid


def _padded(rows: list[list[str]]) -> pd.DataFrame:
    """A grid from rows of any widths."""
    require_memory(cells=len(rows) * max(map(len, rows), default=0))
    return pd.DataFrame(dict(enumerate(itertools.zip_longest(*rows))), dtype="str")


def _lines(text: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(text), "utf-8", "ignore", newline="")


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return filter(None, csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _sniffed(head: list[str], separator: str) -> list[list[str]]:
    """The first rows, without comments. `csv.Sniffer` is misled by titles and decimal commas."""
    lines = [line for line in head if not line.startswith("#")] or head
    if separator == " ":
        return [fields for line in lines if (fields := spaced.split(line))]
    try:
        return list(_rows(lines, separator))
    except csv.Error:  # a cell is too long, so a quotation mark is open
        return [line.split(separator) for line in lines]


def _usual_width(rows: list[list[str]]) -> int:
    return max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(1, 0))[0]


def _score(head: list[str], separator: str) -> float:
    """How many lines split evenly, into cells that hold no other separator."""
    others = re.compile("[;|,\t]".replace(separator, ""))

    def clean(row: list[str]) -> float:
        mixed = [x for x in row[:30] if others.search(x) and not _NUMBER_WITH_COMMAS.fullmatch(x)]
        if mixed and separator == " ":  # it splits words, which would thin out the mixed cells
            return 0.1
        return 1 - 0.9 * len(mixed) / len(row[:30])

    rows = _sniffed(head, separator)
    if separator == " ":  # prose has spaces too
        rows = [row for row in rows if any(field[-1].isdigit() for field in row)]
    if separator == NO_SEPARATOR:
        parted = sum(bool(_SPACED.match(row[0].strip())) for row in rows)
        whole = all(clean(row) == 1 for row in rows) and parted <= len(rows) / 2
        return len(rows) if whole else 0.01
    width = _usual_width(rows)
    if width == 1 and separator != " ":  # series of unequal lengths may have no usual width
        return sum(clean(row) for row in rows if len(row) > 1) / 2
    return sum(clean(row) for row in rows if len(row) == width) if width > 1 else 0


def _read_with_arrow(text: bytes, separator: str, width: int) -> pd.DataFrame | None:
    """Arrow is ten times as fast as Python, which splits only the rows of other widths."""
    if f'{separator} "'.encode() in text[:HEAD_BYTES]:  # Arrow takes these marks for text
        return None
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    names = [str(i) for i in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            # With threads, rows have no numbers.
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**22, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    grid = table.to_pandas(use_threads=False).set_axis(range(width), axis=1)
    if not odd:
        return grid
    others = _padded([next(_rows([line], separator), []) for line in odd.values()])
    require_memory(cells=len(grid) * others.shape[1])
    grid.index = np.delete(np.arange(len(grid) + len(odd)), list(odd))
    return pd.concat([grid, others.set_axis(list(odd))]).sort_index().astype("str")


def _refuse_open_quote(text: bytes, separator: str) -> None:
    """A cell may span lines if its quotation marks are in order and it swallows no rows."""
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if reader.line_num > line:
                raise InputError(_OPEN_QUOTE.format(line)) from error
            continue
        inner = [part for cell in row for part in cell.splitlines()[1:]]
        if len(row) > 1 and inner and all(x.count(separator) == len(row) - 1 for x in inner):
            raise InputError(_OPEN_QUOTE.format(line))
