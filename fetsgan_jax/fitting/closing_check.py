"""The check with which `fit` closes, and what is done about a model that copies."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation.samples import MAX_ROWS
from fetsgan_jax.model import Model
from fetsgan_jax.sampling.row_synthesizer import RowSynthesizer
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.segments import bounds_of

CHECKED_ROWS, CHECKED_CELLS, LONGEST_CHECKED = 60_000, 600_000, 30_000
CHECKED_SERIES, CHECKED_ENTITIES = 32, 2000  # at most
NETWORK_SHARES = (0.5, 0.0)  # of the filter's network that a model that copies may keep
CODE_NOISES = (1.0, 2.0, 4.0)  # that shapes may be given, where a code's own spread is 1


def sample_to_check(model: Model, lengths: np.ndarray, seed: int) -> Rows:
    """Series of the real `lengths`, as many as a check of a few seconds has room for."""
    s, longest, length = model.synthesizer, int(lengths.max()), None
    rows = min(CHECKED_ROWS, CHECKED_CELLS // s.codec.channels)
    if s.entities and longest <= (LONGEST_CHECKED if s.goes_on else s.window):
        count = int(
            np.clip(rows / lengths.mean(), min(len(lengths), CHECKED_SERIES), CHECKED_ENTITIES)
        )
    elif s.goes_on:
        length = min(longest, LONGEST_CHECKED, rows // 2)
        count = min(rows // length, CHECKED_SERIES)
    else:
        count, length = MAX_ROWS // s.window, s.window
    parts = [part.rows for part in model.stream(count, length, seed=seed % 2**32).parts]
    return Rows(
        {name: np.concatenate([rows[name] for rows in parts]) for name in parts[0].values},
        bounds_of(np.concatenate([np.diff(rows.bounds) for rows in parts])),
        np.concatenate([rows.timestamps for rows in parts]),
        model.schema.time_grid,
    )


def _regularised(model: Model) -> Iterator[Model]:
    """Ever less able to copy: a filter falls back on its linear part, and shapes are blurred."""
    s = model.synthesizer
    if isinstance(s, RowSynthesizer):
        network = s.params["network"]
        outputs = [name for name in network if name.endswith(("out", "coupling"))]
        changes = [
            {"network": network | {name: np.float32(share) * network[name] for name in outputs}}
            for share in NETWORK_SHARES
        ]
    else:
        changes = [{"spacing": np.float32(x)} for x in CODE_NOISES if x > s.params["spacing"]]
    return (dataclasses.replace(model, synthesizer=s.with_params(s.params | x)) for x in changes)


def without_copying(model: Model, copies: Callable[[Model, int], bool]) -> Model:
    """The model itself if a second sample clears it, or else the least changed one that is clear.

    `copies(model, n)` says whether a model's nth sample has copies, as this one's first had.
    """
    if not copies(model, 1):
        return model
    for candidate in _regularised(model):
        if not copies(candidate, 0) and not copies(candidate, 1):
            return candidate
    raise InputError(
        "There are too few series to learn from: the model copies them, even when it is "
        "regularised, so it was not saved. Its checkpoints are kept. Add more series, or give the "
        "ones that you have more variety."
    )
