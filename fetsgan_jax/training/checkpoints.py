"""A run's checkpoints: the last two states, and what the run is a function of."""

import contextlib
import dataclasses
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from fetsgan_jax import hosts, storage
from fetsgan_jax.errors import InputError
from fetsgan_jax.training.step import State

KEPT = 2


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

    def _saved(self) -> list[Path]:
        return sorted(self.directory.glob("step-*"))

    def latest(self) -> dict[str, Any] | None:
        """The newest checkpoint's `phase`, `step`, `budget` of steps and training `seconds`."""
        if not (saved := self._saved()):
            return None
        description = storage.read_description(saved[-1])
        before = description["identity"]
        changes = [
            f"{name} was {before.get(name)!r} and is now {now!r}"
            for name, now in self.identity.items()
            if before.get(name) != now
        ]
        if changes:
            raise InputError(
                f"{self.directory.parent} holds a different run: {'; '.join(changes[:3])}. "
                "Write to another folder, or delete that one to start again."
            )
        return {name: description[name] for name in ("phase", "step", "budget", "seconds")}

    def restore(self, like: State) -> State:
        return storage.read_arrays(self._saved()[-1], like)

    def save(self, state: State, progress: dict[str, Any]) -> None:
        path = self.directory / f"step-{progress['step']:09d}"
        storage.write_stored(path, progress | {"identity": self.identity}, state)
        for old in self._saved()[:-KEPT] if hosts.leads() else ():
            shutil.rmtree(old)
