"""Writing that loses nothing: no file is replaced unasked, or by half of a new one."""

import contextlib
import os
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from fetsgan_jax.errors import InputError, require_type


def as_path(path: Any) -> Path:
    """A user's path argument, with `~` expanded."""
    require_type("The path", path, str | os.PathLike, "a path as text, or a Path")
    return Path(path).expanduser()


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
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
