"""Packet traces, from a folder or an archive of SITE-INSTANCE files, as CUMUL series."""

import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.source import MAX_TEXT_BYTES

POINTS = 100
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_NAME = re.compile(r"(?:([^.].*)[-_])?(\d+)(?:\.[A-Za-z]+)?")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError)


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
    return path.is_dir() or path.name.lower().endswith(ARCHIVES)


def read_traces(path: Path, notes: list[str]) -> list[Trace]:
    """By site, then by instance. Nothing is unpacked to disk."""
    traces, others, unpacked = [], 0, 0
    try:
        for name, size, opened in _files(path):
            if (unpacked := unpacked + size) > MAX_TEXT_BYTES:
                raise InputError(f"{path} holds over {MAX_TEXT_BYTES >> 30} GiB. Use fewer traces.")
            if (parts := _NAME.fullmatch(name)) is None:
                others += 1
                continue
            with opened() as file:
                traces.append(Trace(name, parts[1], cumul(_sizes(file, name))))
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path} ({error}). Check that it is whole.") from error
    if not traces:
        raise InputError(f"{path} holds no traces. Name each file SITE-INSTANCE, such as 3-17.")
    if others:
        notes.append(f"Skipped {others:,} files that are not named SITE-INSTANCE.")
    return sorted(traces, key=lambda trace: re.sub(r"\d+", lambda x: x[0].zfill(20), trace.name))


def _files(path: Path) -> Iterator[tuple[str, int, Callable[[], Any]]]:
    if path.is_dir():
        for file in filter(Path.is_file, sorted(path.rglob("*"))):
            yield file.name, file.stat().st_size, partial(file.open, "rb")
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in (entry for entry in zipped.infolist() if not entry.is_dir()):
                yield Path(entry.filename).name, entry.file_size, partial(zipped.open, entry)
    else:
        with tarfile.open(path) as tar:
            for member in filter(tarfile.TarInfo.isfile, tar):
                yield Path(member.name).name, member.size, partial(tar.extractfile, member)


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
