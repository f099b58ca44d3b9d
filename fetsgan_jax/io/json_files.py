"""JSON and JSON Lines to a table."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.arrays import ID, frame_of_array, frame_of_entities
from fetsgan_jax.io.dates import DATE_LIKE

PADDING = -2  # fills the rows past a series' end in the FETSGAN authors' files
_ROW_KEY = re.compile(rf"-?[\d.]+|{DATE_LIKE}", re.IGNORECASE)


def read_json(text: str, notes: list[str]) -> pd.DataFrame:
    """Records, columns, any layout of `DataFrame.to_json`, or nested lists of numbers.

    The table may lie inside other objects, as in the answer of a web service.
    """
    content, path = _parsed(text), []
    while (frame := _as_table(content)) is None:
        if not isinstance(content, dict | list) or not content:
            raise InputError("The JSON holds no table. Give a list of records, or of numbers.")
        if isinstance(content, list):
            content = {str(i): part for i, part in enumerate(content)}
        path.append(max(content, key=lambda key: len(str(content[key]))))
        content = content[path[-1]]
    if path:
        notes.append(f"Read the largest part of the JSON, {'.'.join(path)!r}.")
    return frame


def _parsed(text: str) -> Any:
    """The one value, or a list of those on separate lines."""
    decoder, spaces, values, at = json.JSONDecoder(), re.compile(r"\s*"), [], 0
    try:
        while (at := spaces.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = decoder.raw_decode(text, at)
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(f"The JSON is broken ({error}). Check that it is whole.") from error
    return values[0] if len(values) == 1 else values


def _as_table(content: Any) -> pd.DataFrame | None:
    """None where it is no table itself. Cells stay objects, so that large integers stay exact."""
    if not content or not isinstance(content, list | dict):
        return None
    if isinstance(content, list):
        if all(isinstance(record, dict) for record in content):
            return pd.DataFrame([_flat(record) for record in content], dtype=object)
        return None if any(isinstance(x, dict) for x in content) else _of_lists(content)
    if {"columns", "data"} <= set(content) <= {"columns", "data", "index"}:
        frame = pd.DataFrame(content["data"], columns=content["columns"], dtype=object)
        return _indexed(frame, content["index"]) if "index" in content else frame
    if all(map(_ROW_KEY.fullmatch, content)) and not _has_rows(next(iter(content.values()))):
        rows = [x if isinstance(x, dict) else {"value": x} for x in content.values()]
        return _indexed(pd.DataFrame(rows, dtype=object), list(content))
    if all(map(_has_rows, content.values())):
        frame = pd.DataFrame(content, dtype=object)
        return _indexed(frame, list(frame.index))
    lists = {name: x for name, x in content.items() if isinstance(x, list)}
    nested = any(x and isinstance(x[0], list | dict) for x in lists.values())
    if len(set(map(len, lists.values()))) == 1 and not nested:
        rest = [x for name, x in content.items() if name not in lists]
        if not any(isinstance(x, dict) for x in rest):
            return pd.DataFrame(content, dtype=object)
    return None


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """As `json_normalize`, which would pass integers beside nulls through floats."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _has_rows(content: Any) -> bool:
    """Whether it is a column whose keys are row numbers or times."""
    if not isinstance(content, dict) or not content:
        return False
    key, cell = next(iter(content.items()))
    return bool(_ROW_KEY.fullmatch(key)) and not isinstance(cell, dict)


def _indexed(frame: pd.DataFrame, keys: list[Any]) -> pd.DataFrame:
    """Keys that are times become the first column. pandas writes them as milliseconds."""
    index = pd.Series(keys, dtype="str")
    if index.str.fullmatch(r"-?\d{1,18}").all():
        numbers = index.astype("int64")
        if numbers.abs().max() < 10**8 and not numbers.between(1700, 2200).all():  # row numbers
            return frame.reset_index(drop=True)
        in_milliseconds = 10**10 < numbers.abs().max() < 10**13
        index = pd.to_datetime(numbers, unit="ms") if in_milliseconds else numbers
    frame = frame.reset_index(drop=True)
    frame.insert(0, "index" if "time" in frame else "time", index, allow_duplicates=True)
    return frame


def _of_lists(content: list[Any]) -> pd.DataFrame:
    first = content[0]
    if not isinstance(first, list):
        return pd.DataFrame({"c0": content}, dtype=object)
    if first and isinstance(first[0], list):
        frame = frame_of_entities(content)
        padding = (frame.drop(columns=ID) == PADDING).all(axis=1)[::-1]
        return frame[~padding.groupby(frame[ID]).cummin()[::-1]].reset_index(drop=True)
    if len(set(map(len, content))) > 1:
        return frame_of_entities(content)
    if not any(isinstance(cell, str) for cell in first):
        return frame_of_array(np.array(content, np.float64))
    if all(isinstance(cell, str) and not _ROW_KEY.fullmatch(cell) for cell in first):
        return pd.DataFrame(content[1:], columns=first, dtype=object)
    return pd.DataFrame(content, dtype=object).add_prefix("c")
