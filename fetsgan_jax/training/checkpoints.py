"""A run's checkpoints: the last two states, and what the run is a function of."""

import contextlib
import copy
import dataclasses
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from ml_collections import ConfigDict

from fetsgan_jax.errors import InputError
from fetsgan_jax.runtime import hosts
from fetsgan_jax.storage import folder
from fetsgan_jax.storage.migrations import FORMAT_VERSION
from fetsgan_jax.training.step import State

KEPT = 2
PROGRESS = ("phase", "step", "budget", "seconds", "began_in", "pinned")
RESULT_FILES = ("model", "samples.npy", "report.html", "metrics.json", "losses.csv")
RUN_FILES = (*RESULT_FILES, "tensorboard", "checkpoints")
CHANGED_RECIPE = (
    "An earlier release began this run, and its recipe or its reading of the data has changed "
    "since, so training starts again."
)


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    directory: Path
    identity: dict[str, Any]  # the settings and data; a resumed run must have the same

    @contextlib.contextmanager
    def locked(self) -> Iterator[Self]:
        """The system drops the lock when its process dies, however it dies."""
        with contextlib.ExitStack() as stack:
            try:
                if hosts.leads():
                    self.directory.parent.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(FileLock(self.directory.parent / ".lock", blocking=False))
                busy = False
            except Timeout:
                busy = True
            if hosts.largest(busy)[0]:
                raise InputError(
                    f"Another run is training in {self.directory.parent}. Wait for it, or stop it."
                )
            yield self

    def latest(self, say: Callable[[str], None]) -> dict[str, Any] | None:
        """The newest checkpoint's `phase`, `step`, `budget` of steps and training `seconds`."""
        workdir = self.directory.parent
        if (description := newest(workdir)) is None:
            return None
        if not (changes := differences(description, self.identity)):
            return {name: description[name] for name in PROGRESS}
        if description["began_in"] == FORMAT_VERSION:
            raise InputError(
                f"{workdir} holds a different run: {'; '.join(changes[:3])}. "
                "Write to another folder, or delete that one to start again."
            )
        # Weights that were trained on another representation of the data cannot be continued.
        aside = workdir / f"format-{description['began_in']}"
        hosts.wait_for_all()
        if hosts.leads():
            aside.mkdir(exist_ok=True)
            for path in (workdir / name for name in RUN_FILES):
                if path.exists():
                    path.rename(aside / path.name)
        say(f"{CHANGED_RECIPE} Its files are kept in {aside}.")
        return None

    def restore(self, like: State) -> State:
        path = _saved(self.directory.parent)[-1]
        return folder.read_arrays(path, folder.read_description(path), like)

    def save(self, state: State, progress: dict[str, Any]) -> None:
        path = self.directory / f"step-{progress['step']:09d}"
        description = {"kind": "checkpoint", **progress, "identity": self.identity}
        folder.write_stored(path, description, state, replace=True)
        if hosts.leads():
            unfinished = self.directory.glob(".*.partial")  # of a save that was killed
            for old in (*_saved(self.directory.parent)[:-KEPT], *unfinished):
                shutil.rmtree(old)


def _saved(workdir: Path) -> list[Path]:
    return sorted(workdir.glob("checkpoints/step-*"))


def newest(workdir: Path) -> dict[str, Any] | None:
    """The description of the newest checkpoint in `workdir`, if it has any."""
    return folder.read_description(saved[-1]) if (saved := _saved(workdir)) else None


def differences(description: dict[str, Any], identity: dict[str, Any]) -> list[str]:
    """How the run of a checkpoint differs from one with this `identity`, in words."""
    before = description["identity"]
    return [
        f"{name} was {before[name]!r} and is now {now!r}"
        for name, now in identity.items()
        if before.get(name, now) != now
    ]


def resumed_config(config: ConfigDict, workdir: Path) -> ConfigDict:
    """`config`, but for the defaults that have changed since the run in `workdir` began."""
    config, description = copy.deepcopy(config), newest(workdir)
    if description and description["identity"].get("config.method") == config.method:
        pinned = {name: description["identity"][f"config.{name}"] for name in description["pinned"]}
        config.update_from_flattened_dict(pinned)
    return config
