"""Python objects to plain DataFrames, and back to the kind of object that went in."""

import dataclasses
from typing import Any

import pandas as pd

from fetsgan_jax.io.header import distinct_names


@dataclasses.dataclass(frozen=True)
class Form:
    """The kind of object that went in, so that the same kind can come out."""

    dimensions: int = 0  # of an array; 0 for a table
    index: dict[str, Any] = dataclasses.field(default_factory=dict)  # column to level name
    labels: dict[str, Any] = dataclasses.field(default_factory=dict)  # names that were not text


def flattened(frame: pd.DataFrame) -> tuple[pd.DataFrame, Form]:
    """An index of times, or with names, becomes columns."""
    levels: dict[str, Any] = {}
    timed = isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
    named = timed or any(name is not None for name in frame.index.names)
    if named and not set(frame.index.names) & set(frame.columns):
        names = frame.index.names
        levels = {str(name or f"index{i or ''}"): name for i, name in enumerate(names)}
        frame = frame.rename_axis(list(levels)).reset_index()
    texts = ["_".join(filter(None, map(str, x))) if isinstance(x, tuple) else str(x) for x in frame]
    texts = texts if len(set(texts)) == len(texts) else distinct_names(texts)
    labels = {
        text: int(x) for text, x in zip(texts, frame, strict=True) if pd.api.types.is_integer(x)
    }
    return frame.set_axis(texts, axis=1).reset_index(drop=True), Form(0, levels, labels)


def restored(frame: pd.DataFrame, form: Form) -> Any:
    """The inverse of `flattened`, for a frame of synthetic rows."""
    if levels := {name: level for name, level in form.index.items() if name in frame}:
        frame = frame.set_index(list(levels)).rename_axis(list(levels.values()))
    return frame.rename(columns=form.labels)
