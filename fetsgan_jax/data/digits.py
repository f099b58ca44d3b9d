"""A category of many labels as a few digits, each of which the networks can learn well.

The digits are a label's path in a tree that keeps labels together where the other columns look
alike: the first may tell wet weather from dry, and the last light rain from heavy.
"""

import dataclasses
import math

import numpy as np
import pandas as pd

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.evidence import probe
from fetsgan_jax.schema.schema import Schema

# The bits in a digit: for the default, which chooses among a digit's values, and for the paper's
# methods, which take a digit as a number.
CHOICE_BITS, NUMBER_BITS = 4, 2
BASE = 2**CHOICE_BITS


def grow_paths(
    codes: np.ndarray, labels: int, others: np.ndarray, width: int = CHOICE_BITS
) -> list[list[int]]:
    """Each label's digits, of `width` bits each. `others` is [rows, columns]."""
    known = ~np.isnan(codes)
    ranks = pd.DataFrame(others[known]).rank(pct=True)
    groups = ((ranks - ranks.mean()) / ranks.std()).fillna(0).groupby(codes[known].astype(int))
    means = groups.mean().reindex(range(labels), fill_value=0).to_numpy()
    sizes = groups.size().reindex(range(labels), fill_value=0).to_numpy() + 1
    depth = width * (1 if labels <= 2**width else math.ceil(math.log(1.5 * labels, 2**width)))
    bits = np.zeros((labels, depth), int)

    def split(members: np.ndarray, level: int) -> None:
        if len(members) < 2:
            return
        weights = np.sqrt(sizes[members])  # a rare label counts for more than its rows
        centred = means[members] - np.average(means[members], 0, weights)
        axis = np.linalg.svd(centred * np.sqrt(weights)[:, None], full_matrices=False)[2][0]
        along = centred @ axis * np.sign(axis[np.abs(axis).argmax()])
        order = np.argsort(along, kind="stable")
        left, room = np.cumsum(weights[order])[:-1], 2 ** (depth - level - 1)
        gains = np.cumsum((weights * along)[order])[:-1] ** 2 / (left * (weights.sum() - left))
        taken = np.arange(1, len(members))
        cut = 1 + np.argmax(np.where((taken <= room) & (len(members) - taken <= room), gains, -1))
        bits[members[order[cut:]], level] = 1
        for side in np.split(members[order], [cut]):
            split(side, level + 1)

    split(np.arange(labels), 0)
    digits = bits.reshape(labels, -1, width) @ 2 ** np.arange(width)[::-1]
    for level in range(digits.shape[1]):  # siblings are numbered from 0, the commonest first
        parents = np.unique(digits[:, :level], axis=0, return_inverse=True)[1].ravel()
        rows = pd.Series(sizes).groupby([parents, digits[:, level]]).transform("sum")
        digits[:, level] = (digits[:, level] - BASE * rows).groupby(parents).rank("dense") - 1
    return digits[:, digits.any(0)].tolist()


def to_digits(paths: list[list[int]], codes: np.ndarray) -> list[np.ndarray]:
    return list(np.array(paths, np.float64)[codes.astype(int)].T)


def to_codes(paths: list[list[int]], digits: np.ndarray) -> np.ndarray:
    """From [rows, digits]. A digit that leads to no label counts as 0."""
    known, found = np.zeros(len(paths), int), np.zeros(len(digits), int)
    for ours, given in zip(np.array(paths).T, np.rint(digits).clip(0, BASE - 1).T, strict=True):
        known, found = BASE * known + ours, BASE * found + given.astype(int)
        found = np.where(np.isin(found, known), found, found // BASE * BASE)
    order = np.argsort(known)
    return order[np.searchsorted(known[order], found)].astype(np.float64)


def with_digits(schema: Schema, rows: Rows, width: int = CHOICE_BITS) -> Schema:
    """The schema in which each changing category of many labels has a path of digits."""
    fewest = BASE if width == CHOICE_BITS else 2  # as a number, a label needs its place in a tree
    columns = schema.columns
    values = {name: x for name, x in rows.values.items() if name not in schema.time}
    probes = {c.name: probe(values[c.name], 20_000) for c in columns if c.name in values}
    # Each column as the others' trees see it: a category by its labels, where those are few.
    seen = {
        c.name: probes[c.name][:, None] == np.arange(len(c.labels))
        if c.labels
        else probes[c.name][:, None]
        for c in columns
        if c.name in probes and len(c.labels) <= 12
    }

    def paths(column: Column) -> list[list[int]]:
        codes = probes[column.name]
        others = [x for name, x in seen.items() if name != column.name][:50]
        return grow_paths(
            codes, len(column.labels), np.hstack([0 * codes[:, None], *others]), width
        )

    with_paths = [
        dataclasses.replace(c, paths=paths(c)) if len(c.labels) > fewest and not c.static else c
        for c in columns
    ]
    return dataclasses.replace(schema, columns=with_paths)
