"""A file's bytes, out of any compression or archive. Nothing is unpacked to disk."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.limits import require_memory

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
# What a damaged or locked file raises. A zip's unknown method and password are RuntimeErrors.
DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError),
)
_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": partial(pa.input_stream, compression="zstd"),
}
_NOT_DATA = re.compile(r"(?i)^[._]|readme|licen[cs]e|metadat|\.(md|pdf|html?|xml|names)$")
CHUNK_BYTES = 2**24


class Member(NamedTuple):
    """A file in a folder or an archive."""

    name: str
    size: int
    open: Callable[[], Any]


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES)


def members(path: Path) -> Iterator[Member]:
    """The files of a folder or an archive. Each can be opened until the next is asked for."""
    if path.is_dir():
        for file in filter(Path.is_file, sorted(path.rglob("*"))):
            yield Member(file.name, file.stat().st_size, partial(file.open, "rb"))
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in (entry for entry in zipped.infolist() if not entry.is_dir()):
                name = PurePath(entry.filename).name
                yield Member(name, entry.file_size, partial(zipped.open, entry))
    else:
        with tarfile.open(path) as tar:
            for info in filter(tarfile.TarInfo.isfile, tar):
                yield Member(PurePath(info.name).name, info.size, partial(tar.extractfile, info))


def data_files(path: Path) -> list[str]:
    """The names in a folder or an archive, without hidden files and those that describe others."""
    return [member.name for member in members(path) if not _NOT_DATA.search(member.name)]


def unpacked(path: Path, chosen: str = "") -> tuple[bytes, str]:
    """The content of a file, or of the one table in an archive; and the suffix of its format.

    `chosen` names the file to read from an archive that holds several.
    """
    if not is_archive(path):
        with path.open("rb") as file:
            return _decompressed(file), format_suffix(path.name)
    names = [PurePath(chosen).name] if chosen else data_files(path)
    for member in members(path) if len(names) == 1 else ():
        if member.name == names[0]:
            require_memory(text_bytes=member.size)
            with member.open() as file:
                return _decompressed(file), format_suffix(member.name)
    names = data_files(path)
    if not names:
        raise InputError("The archive holds no table. Check the path.")
    shown = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
    raise InputError(f"The archive holds {shown}. Name the one to read with --sheet.")


def format_suffix(name: str) -> str:
    """.csv for data.CSV.gz."""
    return PurePath(re.sub(r"\.(gz|bz2|xz|zst)$", "", name.lower())).suffix


def _decompressed(file: Any) -> bytes:
    """In chunks, so that what would not fit in memory is refused early."""
    start = file.peek(8)
    opener = next((f for magic, f in _COMPRESSIONS.items() if start.startswith(magic)), None)
    stream: IO[bytes] = file if opener is None else opener(file)
    content, cells = io.BytesIO(), 0
    while chunk := stream.read(CHUNK_BYTES):
        codes = np.frombuffer(chunk, np.uint8)
        cells += sum(int(np.count_nonzero(codes == mark)) for mark in b",;\t\n")
        require_memory(text_bytes=content.tell() + len(chunk), cells=cells)
        content.write(chunk)
    return content.getvalue()


def natural_order(name: str) -> str:
    """A key that sorts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
