"""Delimited text to a grid of cells."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fetsgan_jax.errors import InputError

HEAD_BYTES, HEAD_LINES = 2**20, 300
NO_SEPARATOR = "\x1f"
SEPARATORS = ("\t", ";", "|", ",", NO_SEPARATOR, " ")  # the earlier wins a tie
_NUMBER_WITH_COMMAS = re.compile(
    r"[^\w,]*\d[\d.' \xa0\u202f]*(,\d[\d.]*)+([eE][+-]?\d+)?[^\d,]{0,4}"
)
_SPACED = re.compile(r"(?!-?\d{1,3}( \d{3})+([.,]\d+)?$)\S+ +\S")  # but not as in 1 234
_DATE_THEN_TIME = re.compile(r"(\d[-/.]\d+[-/.]\d+) (\d\d?:\d\d)")


def read_grid(text: bytes) -> pd.DataFrame:
    """Every cell of UTF-8 `text`. Where a row ends early, its other cells are null."""
    head = text[:HEAD_BYTES].decode(errors="ignore").splitlines(keepends=True)[:HEAD_LINES]
    try:
        separator = max(SEPARATORS, key=lambda separator: _fit(head, separator))
        if separator != " " and (grid := _read_even_rows(text, head, separator)) is not None:
            return grid
        lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
        if separator == " ":  # a comment may hold the names, but only with one for each column
            width = _usual_width(list(_rows(head, separator)))
            lines = (x for x in lines if x[0] != "#" or len(x.lstrip("#").split()) == width)
        grid = _padded(_rows(lines, separator))
    except csv.Error as error:
        raise InputError(f"Cannot split the rows ({error}). Check its quotation marks.") from error
    short = grid.iloc[HEAD_LINES:-5, -1:].isna().to_numpy()
    if separator == " " and short.any() and not short.all():
        raise InputError(
            "Rows have unequal numbers of fields, and spaces do not show which are missing. "
            "Write NA in the empty cells, or save the file with commas."
        )
    return grid


def _rows(lines: Iterator[str] | list[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (_DATE_THEN_TIME.sub(r"\1T\2", line.strip().lstrip("# ")) for line in lines)
    return filter(None, csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _padded(rows: Iterator[list[str]]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(itertools.zip_longest(*rows))), dtype="str")


def _usual_width(rows: list[list[str]]) -> int:
    return max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(0, 0))[0]


def _fit(head: list[str], separator: str) -> float:
    """How many lines split evenly, into cells that hold no other separator."""
    others = re.compile("[;|,\t]".replace(separator, ""))

    def clean(row: list[str]) -> float:
        mixed = (others.search(x) and not _NUMBER_WITH_COMMAS.fullmatch(x) for x in row[:30])
        return 1 - 0.9 * sum(map(bool, mixed)) / len(row[:30])

    rows = list(_rows(head, separator))
    if separator == NO_SEPARATOR:
        spaced = sum(bool(_SPACED.match(row[0].strip())) for row in rows)
        whole = all(clean(row) == 1 for row in rows) and spaced <= len(rows) / 2
        return len(rows) if whole else 0.01
    width = _usual_width(rows)
    return sum(clean(row) for row in rows if len(row) == width) if width > 1 else 0


def _read_even_rows(text: bytes, head: list[str], separator: str) -> pd.DataFrame | None:
    """Arrow is ten times as fast as Python, but needs rows of one width below any title."""
    width = _usual_width(list(_rows(head, separator)))
    title = list(itertools.takewhile(lambda line: line.count(separator) + 1 < width, head))
    body = memoryview(text)[len("".join(title).encode()) :]
    if f'{separator} "'.encode() in bytes(body[:HEAD_BYTES]):  # Arrow takes these marks for text
        return None
    names = [str(i) for i in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**22),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    grid = table.to_pandas().set_axis(range(width), axis=1)
    above = _padded(_rows(title, separator)).reindex(columns=range(width))
    return pd.concat([above.astype("str"), grid], ignore_index=True)
