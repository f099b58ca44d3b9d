"""Frames and arrays to files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.files import atomic, check_replaceable

SEPARATORS = {".csv": ",", ".tsv": "\t"}
FORMATS = (*SEPARATORS, ".parquet", ".npy")
_FORMULA = r"^([=+\-@\t\r].)"  # what a spreadsheet would run


def check_target(path: Path, force: bool, inputs: Iterable[Any]) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot tell a format from {path.name}. End it in {', '.join(FORMATS)}.")
    check_replaceable(path, force, inputs)


def write_whole(path: Path, content: np.ndarray | pd.DataFrame) -> None:
    """For what is in memory already."""
    with atomic(path) as file:
        if isinstance(content, np.ndarray):
            np.save(file, content)
        elif path.suffix.lower() == ".parquet":
            content.to_parquet(file, index=False)
        else:
            words = [name for name in content if content[name].dtype.kind == "O"]
            safe = content.assign(**{name: guarded(content[name]) for name in words})
            separator = SEPARATORS[path.suffix.lower()]
            header = guarded(pd.Series(content.columns)).tolist()
            safe.to_csv(file, sep=separator, header=header, index=False, lineterminator="\n")


def guarded(cells: pd.Series) -> pd.Series:
    return cells.astype("str").str.replace(_FORMULA, r"'\1", regex=True)


def write_parquet(file: IO[bytes], frames: Iterator[pd.DataFrame]) -> None:
    first = pa.Table.from_pandas(next(frames), preserve_index=False)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(pa.Table.from_pandas(frame, first.schema, preserve_index=False))
