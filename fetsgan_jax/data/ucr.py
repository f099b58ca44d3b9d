"""Reads the `.ts` files of the UCR and UEA archives."""

from pathlib import Path

import numpy as np

from fetsgan_jax.data.series import Series, bounds_of
from fetsgan_jax.errors import InputError


def read_ts(path: Path) -> Series:
    """Each line is an entity; its class, where it has one, is the static column `label`."""
    lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    labelled = any(line.lower().split()[:2] == ["@classlabel", "true"] for line in lines)
    entities, labels = [], []
    for number, line in enumerate(lines, 1):
        if not line or line[0] in "@#%":
            continue
        fields = line.split(":")
        labels += [fields.pop().strip()] if labelled else []
        try:
            entities.append(np.array([field.split(",") for field in fields], np.float64).T)
            usable = entities[-1].ndim == 2 and entities[-1].shape[1] == entities[0].shape[1]
        except ValueError:
            usable = False
        if not usable or not np.isfinite(entities[-1]).all():
            raise InputError(
                f"Cannot read line {number} of {path}. Every series needs the same channels, "
                "as equally long lists of numbers with no missing values or timestamps."
            )
    if not entities:
        raise InputError(f"{path} holds no series. Check config.data.path.")
    return Series(
        values=np.concatenate(entities),
        columns=tuple(f"c{i}" for i in range(entities[0].shape[1])),
        bounds=bounds_of(np.array([len(entity) for entity in entities])),
        entities=True,
        static={"label": np.array(labels)} if labelled else {},
    )
