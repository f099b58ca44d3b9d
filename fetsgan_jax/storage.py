"""What checkpoints and models share: a format version, and strict restores from Orbax."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from fetsgan_jax import hosts
from fetsgan_jax.errors import InputError
from fetsgan_jax.files import check_replaceable

FORMAT_VERSION = 1
METADATA_BYTES = 2**20  # more than Orbax adds to the arrays


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def check_model_target(directory: Path, force: bool, inputs: Iterable[Any] = ()) -> None:
    """Only a model is ever replaced, and only while it holds nothing else."""
    empty = directory.is_dir() and not any(directory.iterdir())
    check_replaceable(directory, force or empty, inputs)
    if directory.exists() and not empty:
        names = {path.name for path in directory.iterdir()} if directory.is_dir() else set()
        if names - {".DS_Store"} != {"description.json", "arrays"}:
            raise InputError(
                f"{directory} is not a model, or holds other files too. Choose another path."
            )


def write_stored(directory: Path, description: dict[str, Any], arrays: Any) -> None:
    """Fills a new directory. It takes its name, and any older one's place, once it is whole.

    Every host calls this.
    """
    directory = directory.resolve()  # Orbax needs absolute paths
    partial, replaced = (directory.with_name(f".{directory.name}.{x}") for x in ("partial", "old"))
    # Orbax refuses empty arrays, and ties a device's arrays to that device.
    named = {_name(path): np.asarray(x) for path, x in jax.tree.leaves_with_path(arrays) if x.size}
    try:
        if hosts.leads():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            write_json(
                partial / "description.json", {"format_version": FORMAT_VERSION} | description
            )
            _try_room(partial, sum(x.nbytes for x in named.values()))
        hosts.wait_for_all()
        ocp.PyTreeCheckpointer().save(partial / "arrays", named)
    except (OSError, ValueError) as error:  # TensorStore raises ValueError
        shutil.rmtree(partial, ignore_errors=True)
        cause = getattr(error, "strerror", None) or str(error)[:200]
        raise OSError(
            f"Cannot write {directory} ({cause}). What was saved before is kept. Check the disk's "
            "space and permissions, and run this again."
        ) from error
    if hosts.leads():
        for marker in partial.glob("arrays/commit_success.txt"):
            marker.write_text("")  # Orbax puts the path there, which may name its owner
        if directory.exists():
            shutil.rmtree(replaced, ignore_errors=True)
            directory.rename(replaced)
        partial.rename(directory)
        shutil.rmtree(replaced, ignore_errors=True)
    hosts.wait_for_all()


def _try_room(directory: Path, size: int) -> None:
    """Orbax fails on a full disk with a traceback from each of its threads, so we fail first."""
    with tempfile.TemporaryFile(dir=directory) as file:
        file.write(bytes(size + METADATA_BYTES))


def read_description(directory: Path) -> dict[str, Any]:
    try:
        description = json.loads((directory / "description.json").read_text(encoding="utf-8"))
        version = description["format_version"]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"{directory} is not a whole model or checkpoint ({error}). Check the path."
        ) from error
    if version != FORMAT_VERSION:
        raise InputError(
            f"{directory} is stored in format {version}, and this release reads format "
            f"{FORMAT_VERSION}. Upgrade fetsgan_jax."
        )
    return description


def read_arrays(directory: Path, like: Any) -> Any:
    """A tree shaped as `like`. Orbax would silently cast to a target, so it is given none."""
    try:
        stored = ocp.PyTreeCheckpointer().restore(directory.resolve() / "arrays")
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
