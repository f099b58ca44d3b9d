"""A stored folder: `description.json`, and the Orbax arrays that it names."""

import contextlib
import json
import logging
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from filelock import FileLock
lazy import orbax.checkpoint

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.files import check_replaceable
from fetsgan_jax.runtime import hosts
from fetsgan_jax.storage.migrations import FORMAT_VERSION, migrated

METADATA_BYTES = 2**20  # more than Orbax adds to the arrays
_OWN_FILE = re.compile(r"description\.json|arrays(-\d+)?|\.lock|\.DS_Store")


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def check_model_target(directory: Path, force: bool, inputs: Iterable[Any] = ()) -> None:
    """Only a model is ever replaced, and only while it holds nothing else."""
    empty = directory.is_dir() and not any(directory.iterdir())
    check_replaceable(directory, force or empty, inputs)
    if directory.exists() and not empty:
        names = {path.name for path in directory.iterdir()} if directory.is_dir() else set()
        others = {name for name in names if not _OWN_FILE.fullmatch(name)}
        if others or "description.json" not in names:
            raise InputError(
                f"{directory} is not a model, or holds other files too. Choose another path."
            )


def write_stored(
    directory: Path, description: dict[str, Any], arrays: Any, *, replace: bool = False
) -> None:
    """Saves a description and a tree of arrays. Every host calls this.

    Whenever it is killed, and whoever else writes, `directory` is the old folder or a new one.
    """
    directory = directory.resolve()  # Orbax needs absolute paths
    (token,) = hosts.largest(secrets.randbelow(2**31))
    partial = directory.with_name(f".{directory.name}.{token}.partial")
    name = f"arrays-{token}"
    description = {"format_version": FORMAT_VERSION, "arrays": name} | description
    # Orbax refuses empty arrays, and ties a device's arrays to that device.
    named = {_name(path): np.asarray(x) for path, x in jax.tree.leaves_with_path(arrays) if x.size}
    try:
        if hosts.leads():
            partial.mkdir(parents=True)
            write_json(partial / "description.json", description)
            _try_room(partial, sum(x.nbytes for x in named.values()))
        hosts.wait_for_all()
        with _orbax() as checkpointer:
            checkpointer.save(partial / name, named)
        if hosts.leads():
            _publish(partial, directory, name, replace)
    except InputError:
        raise
    except (OSError, ValueError) as error:  # TensorStore raises ValueError
        cause = getattr(error, "strerror", None) or str(error)[:200]
        raise OSError(
            f"Cannot write {directory} ({cause}). What was saved before is kept. Check the disk's "
            "space and permissions, and run this again."
        ) from error
    finally:
        if hosts.leads():
            shutil.rmtree(partial, ignore_errors=True)
    hosts.wait_for_all()


def _publish(partial: Path, directory: Path, arrays: str, replace: bool) -> None:
    """One rename gives a new folder its name, or puts a new description over an old one."""
    for marker in partial.glob("*/commit_success.txt"):
        marker.write_text("")  # Orbax puts the path there, which may name its owner
    try:
        partial.rename(directory)
    except OSError:
        check_model_target(directory, replace)
        with FileLock(directory / ".lock"):
            (partial / arrays).rename(directory / arrays)
            (partial / "description.json").replace(directory / "description.json")
            for old in set(directory.glob("arrays*")) - {directory / arrays}:
                shutil.rmtree(old)


@contextlib.contextmanager
def _orbax() -> Iterator[Any]:
    """Orbax logs through absl, which would install a handler on a root logger that has none."""
    logging.root.addHandler(placeholder := logging.NullHandler())
    try:
        yield orbax.checkpoint.PyTreeCheckpointer()
    finally:
        logging.root.removeHandler(placeholder)


def _try_room(directory: Path, size: int) -> None:
    """Orbax fails on a full disk with a traceback from each of its threads, so we fail first."""
    with tempfile.TemporaryFile(dir=directory) as file:
        file.write(bytes(size + METADATA_BYTES))


def read_description(directory: Path) -> dict[str, Any]:
    """A stored folder's description, migrated to this release's format."""
    try:
        description = json.loads((directory / "description.json").read_text(encoding="utf-8"))
        if (version := description["format_version"]) <= FORMAT_VERSION:
            return migrated(description)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{directory} is not a whole model or checkpoint ({error}). Check the path."
        ) from error
    raise InputError(
        f"{directory} is stored in format {version}, and this release reads formats up to "
        f"{FORMAT_VERSION}. Upgrade fetsgan_jax."
    )


def read_arrays(directory: Path, description: dict[str, Any], like: Any) -> Any:
    """A tree shaped as `like`. Orbax would silently cast to a target, so it is given none."""
    try:
        with _orbax() as checkpointer:
            stored = checkpointer.restore(directory.resolve() / Path(description["arrays"]).name)
    except Exception as error:  # Orbax and TensorStore raise many kinds, plain Exception too
        raise InputError(
            f"The arrays in {directory} are damaged. Restore it from a copy, or delete it."
        ) from error

    def restored(path: tuple, wanted: Any) -> np.ndarray:
        found = stored.get(_name(path)) if wanted.size else np.zeros(wanted.shape, wanted.dtype)
        if found is None or (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
            raise InputError(
                f"{directory} does not hold {_name(path)} as its description implies. "
                "Restore it from a copy, or delete it."
            )
        return np.asarray(found)

    return jax.tree.map_with_path(restored, like)


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="-")
