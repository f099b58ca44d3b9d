"""Finds columns that one other determines."""

import numpy as np

from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.evidence import DIRTY_SHARE, PROBE_ROWS, agrees, episodes
from fetsgan_jax.schema.rules.formulas import Lookup

MAX_LEVELS = 1500
MAX_BANDS = 12


def lookup(rows: Rows, column: str, source: str, returns: int) -> Lookup | None:
    """The source must take each of its values `returns` times, on average."""
    x, y = rows[source], rows[column]
    known = ~np.isnan(x) & ~np.isnan(y)
    (keys, key_of), (levels, level_of) = (np.unique(v[known], return_inverse=True) for v in (x, y))
    if not 0 < len(levels) <= min(len(keys), MAX_LEVELS):
        return None
    pairs, counts = np.unique(key_of * len(levels) + level_of, return_counts=True)
    by_count = np.argsort(counts, kind="stable")
    usual = np.empty(len(keys))
    usual[pairs[by_count] // len(levels)] = levels[pairs[by_count] % len(levels)]  # the last stays
    begins = np.r_[True, np.diff(usual) != 0]
    by_label = len(keys) <= MAX_LEVELS and episodes(x[known]) >= returns * len(keys)
    by_band = begins.sum() <= MAX_BANDS and episodes(y) >= 5 * begins.sum()
    found = Lookup(column, source, keys[begins].tolist(), usual[begins].tolist())
    return found if (by_label or by_band) and agrees(found.apply(rows), y) else None


def find_lookups(
    rows: Rows, names: list[str], static: set[str], labelled: set[str]
) -> list[Lookup]:
    """Later columns are tried first, and a column that is found serves as no further source."""
    picks = np.random.default_rng(0).permutation(len(rows.timestamps))[:PROBE_ROWS]
    table = np.stack([rows[name][picks] for name in names])
    levels = np.array([len(np.unique(column[~np.isnan(column)])) for column in table])
    targets = np.flatnonzero((levels > 1) & (levels <= min(200, len(picks) / 4)))
    candidates = []
    for source, column in enumerate(table if len(targets) else ()):
        order = np.argsort(column)[: np.sum(~np.isnan(column))]
        changes = (np.abs(np.diff(table[targets][:, order])) > 0).sum(1)
        allowed = (levels[source] if levels[source] <= 200 else MAX_BANDS) + 2 * DIRTY_SHARE * len(
            order
        )
        candidates += [(t, source) for t in targets[changes <= allowed] if t != source]
    found: dict[str, Lookup] = {}
    sample = Rows(
        dict(zip(names, table, strict=True)), np.array([0, len(picks)]), picks, rows.time_grid
    )
    # A label follows its number, and not the other way round.
    for target, source in sorted(
        candidates, key=lambda pair: (names[pair[0]] not in labelled, -pair[0], levels[pair[1]])
    ):
        column, by = names[target], names[source]
        if column in found or by in found or (column in static and by not in static):
            continue
        if lookup(sample, column, by, returns=0) and (rule := lookup(rows, column, by, returns=3)):
            found[column] = rule
    return list(found.values())
