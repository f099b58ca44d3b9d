"""Opens any stored model."""

from pathlib import Path
from typing import Any

from cattrs import errors

from fetsgan_jax.errors import InputError
from fetsgan_jax.runtime import own_settings
from fetsgan_jax.storage.folder import read_description

USES = {"generator": "`fetsgan sample`", "augmenter": "`fetsgan augment apply`"}


@own_settings()
def load(path: Path, classes: dict[str, Any]) -> Any:
    """The model in the folder at `path`. `classes` has the class of each kind that is wanted."""
    stored = read_description(path)
    if (kind := stored.get("kind")) in USES and kind not in classes:
        raise InputError(f"The model in {path} is of the kind {kind!r}. Use it with {USES[kind]}.")
    try:
        return classes[str(kind)].from_stored(path, stored)
    except (KeyError, TypeError, AttributeError, errors.ForbiddenExtraKeysError) as error:
        raise InputError(f"{path} is not a model. Name the folder that `fit` wrote.") from error
