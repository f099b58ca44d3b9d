"""Writing that loses nothing: no file is replaced unasked, or by half of a new one."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from fetsgan_jax.errors import InputError


def check_replaceable(path: Path, force: bool, inputs: Iterable[Any] = ()) -> None:
    """`inputs` may hold anything; the paths among them are never replaced."""
    target = path.resolve()
    for source in (
        Path(x).expanduser().resolve() for x in inputs if isinstance(x, str | os.PathLike)
    ):
        same = target.exists() and source.exists() and target.samefile(source)
        if same or source.is_relative_to(target):
            raise InputError(
                f"Writing {path} would replace the input {source}. Choose another --out."
            )
    if path.exists() and not force:
        raise InputError(f"{path} exists already. Choose another path, or replace it with --force.")


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes its name only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
