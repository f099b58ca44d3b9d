"""Packet traces, from a folder or an archive of SITE-INSTANCE files, as CUMUL series."""

import contextlib
import io
import re
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.formats import parquet_files
from fetsgan_jax.io.limits import MAX_TEXT_BYTES
from fetsgan_jax.io.unpacking import DAMAGE, data_files, is_archive, members, natural_order

POINTS = 100
_NAME = re.compile(r"(?:([^.].*)[-_])?(\d+)(?:\.[A-Za-z]+)?")


class Trace(NamedTuple):
    name: str
    site: str | None
    values: np.ndarray


def cumul(sizes: np.ndarray, points: int = POINTS) -> np.ndarray:
    """The running sum of signed sizes, at even steps in the running sum of their magnitudes."""
    magnitudes = np.r_[0, np.cumsum(np.abs(sizes))]
    at = np.linspace(0, magnitudes[-1], points + 1)[1:]
    return np.interp(at, magnitudes, np.r_[0, np.cumsum(sizes)])


def holds_traces(path: Path) -> bool:
    """Whether it is a folder or an archive, other than one that holds a table."""
    if path.is_dir():
        return not parquet_files(path)
    with contextlib.suppress(*DAMAGE):  # whichever reader is tried will name the damage
        return is_archive(path) and len(data_files(path)) > 1
    return False


def read_traces(path: Path, notes: list[str]) -> list[Trace]:
    """By site, then by instance. Nothing is unpacked to disk."""
    traces, others, unpacked = [], 0, 0
    try:
        for name, size, opened in members(path):
            if (unpacked := unpacked + size) > MAX_TEXT_BYTES:
                raise InputError(f"{path} holds over {MAX_TEXT_BYTES >> 30} GiB. Use fewer traces.")
            if (parts := _NAME.fullmatch(name)) is None:
                others += 1
                continue
            with opened() as file:
                traces.append(Trace(name, parts[1], cumul(_sizes(file, name))))
    except DAMAGE as error:
        raise InputError(f"Cannot read {path} ({error}). Check that it is whole.") from error
    if not traces:
        raise InputError(f"{path} holds no traces. Name each file SITE-INSTANCE, such as 3-17.")
    if others:
        notes.append(f"Skipped {others:,} files that are not named SITE-INSTANCE.")
    return sorted(traces, key=lambda trace: natural_order(trace.name))


def _sizes(file: IO[bytes], name: str) -> np.ndarray:
    """The last field of each line, below any header."""
    try:
        text = file.read().decode("utf-8-sig").replace(",", " ").replace(";", " ").strip()
        if not (text := re.sub(r"\A[A-Za-z#\"].*", "", text).strip()):
            return np.zeros(0)
        table = pd.read_csv(io.StringIO(text), sep=r"\s+", header=None, dtype=float).to_numpy()
        if table.shape[1] > 2 or not np.isfinite(table).all():
            raise ValueError("a line has too many fields or too few")
    except ValueError as error:
        raise InputError(
            f"Cannot read the trace {name} ({str(error).strip()}). Each line needs a time, and a "
            "size or direction that is negative for incoming packets."
        ) from error
    return table[:, -1]
