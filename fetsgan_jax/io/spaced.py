"""Text whose fields are parted by runs of spaces, or lined up in columns."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fetsgan_jax.errors import InputError

_DATE_THEN_TIME = r"(\d[-/.]\d+[-/.]\d+) (\d\d?:\d\d)"  # one field, in spite of its space
_FIELD = re.compile(r'"[^"]*"|\S+')


def split(line: str) -> list[str]:
    """A line's fields, with any quotation marks still around them."""
    return _FIELD.findall(re.sub(_DATE_THEN_TIME, r"\1T\2", line))


def with_tabs(text: bytes, width: int) -> bytes:
    """The same lines with one tab between fields. Most of them have `width` fields."""
    whole = pa.array([text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")], pa.large_string())
    lines = pc.split_pattern(whole, "\n").flatten()
    lines = pc.replace_substring_regex(lines, _DATE_THEN_TIME, r"\1T\2")
    fields = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    tabbed = pc.binary_join(fields, pa.scalar("\t", pa.large_string()))
    even = np.asarray(pc.list_value_length(fields)) == width
    plain = even & ~np.asarray(pc.match_substring_regex(lines, '^#|"'))
    full = np.flatnonzero(plain & np.asarray(pc.match_substring_regex(lines, r"\d(\s|$)")))
    others = [
        "\t".join(_odd_fields(lines, row, full, width)) for row in np.flatnonzero(~plain).tolist()
    ]
    tabbed = pc.replace_with_mask(tabbed, ~plain, pa.array(others, pa.large_string()))
    return "\n".join(tabbed.to_pylist()).encode()


def _odd_fields(lines: pa.Array, row: int, full: np.ndarray, width: int) -> list[str]:
    """Of a line that is short, long, quoted or a comment. The `full` rows have every field."""
    line = lines[row].as_py()
    fields, earlier = _FIELD.findall(line.lstrip("#")), int(np.searchsorted(full, row))
    if line.startswith("#"):  # above the data, one with a word for each column holds the names
        return fields if len(fields) == width and not earlier else []
    is_data = sum(field[-1].isdigit() for field in fields) > len(fields) / 2
    if not is_data or len(fields) >= width or not len(full):
        return fields
    if aligned := _under(lines[full[max(earlier - 1, 0)]].as_py(), line):
        return aligned
    if 0 < earlier < len(full):
        raise InputError(
            f"Line {row + 1:,} has too few fields, and spaces do not show which are missing. "
            "Write NA in the empty cells, or save the file with commas."
        )
    return fields


def _under(full: str, line: str) -> list[str] | None:
    """The fields of a short `line`, each in the column of the `full` line that it is under."""
    columns = [field.span() for field in _FIELD.finditer(full)]
    if "  " not in full:  # the columns are not lined up
        return None
    fields = [""] * len(columns)
    for field in _FIELD.finditer(line):
        under = [i for i, (a, b) in enumerate(columns) if a == field.start() or b == field.end()]
        if len(under) != 1 or fields[under[0]]:
            return None
        fields[under[0]] = field[0]
    return fields
