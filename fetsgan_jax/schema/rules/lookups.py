"""Finds columns that one other column determines."""

from collections.abc import Collection

import numpy as np

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.precision import roundest
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.evidence import agrees, episodes
from fetsgan_jax.schema.rules.formulas import Lookup
from fetsgan_jax.schema.thresholds import (
    MAX_BANDS,
    MAX_EXCEPTION_SHARE,
    MAX_LOOKUP_KEYS,
    MAX_LOOKUP_VALUES,
    MIN_EPISODES,
    MIN_RECURRENCES,
    PROBE_ROWS,
)


def lookup(rows: Rows, column: str, source: str, returns: int) -> Lookup | None:
    """`column` as a step function of `source`, if it is one in every row.

    The source must come back to each of its values `returns` times on average, or else be cut into
    a few bands. A band's edge may go either way, as the source may have been rounded since.
    """
    x, y = rows[source], rows[column]
    known = ~np.isnan(x) & ~np.isnan(y)
    (keys, key_of), (levels, level_of) = (np.unique(v[known], return_inverse=True) for v in (x, y))
    if not 0 < len(levels) <= min(len(keys), MAX_LOOKUP_KEYS):
        return None
    pairs, counts = np.unique(key_of * len(levels) + level_of, return_counts=True)
    by_count = np.argsort(counts, kind="stable")
    usual = np.empty(len(keys))
    usual[pairs[by_count] // len(levels)] = levels[pairs[by_count] % len(levels)]  # the last stays
    begins = np.r_[True, np.diff(usual) != 0]
    by_label = len(keys) <= MAX_LOOKUP_KEYS and episodes(x[known]) >= returns * len(keys)
    by_band = begins.sum() <= MAX_BANDS and episodes(y) >= MIN_EPISODES * begins.sum()
    found = Lookup(column, source, keys[begins].tolist(), usual[begins].tolist())
    edges = np.r_[False, begins[1:]] | np.r_[begins[1:], False]
    missed = usual[key_of] != y[known]
    at_edges = len(keys) > 2 * MAX_BANDS and by_band and edges[key_of[missed]].all()
    complete = np.isin(y[~np.isnan(y)], usual).all()  # no value of it would be lost
    if (by_label or by_band) and complete and (at_edges or not missed.any()):
        return found if agrees(found.apply(rows), y) else None
    return None


def shared(rule: Lookup, rows: Rows, crowd: Crowd) -> Lookup | None:
    """The same lookup with no key or value that rests on a few entities, if there is one."""
    if not crowd.hides:
        return rule
    source = np.where(np.isnan(rows[rule.column]), np.nan, rows[rule.source])
    known = ~np.isnan(source)
    if not crowd.shares(np.where(known, rule.steps(source), np.nan))[known].all():
        return None
    common, levels = set(source[crowd.shares(source)]), np.unique(source[known])
    keys = [
        key if key in common else roundest(levels[np.searchsorted(levels, key) - 1], key)
        for key in rule.keys[1:]
    ]
    first = min([0.0, *keys]) - 1  # any number below the second serves
    return Lookup(rule.column, rule.source, [first, *map(float, keys)], rule.values)


def find_lookups(
    rows: Rows, columns: list[Column], sources_only: Collection[str], crowd: Crowd
) -> list[Lookup]:
    """Lookups among `columns`, of which those in `sources_only` are not to be computed.

    Later columns are tried first, and a column that is found serves as no further source.
    """
    picks = np.random.default_rng(0).permutation(len(rows.timestamps))[:PROBE_ROWS]
    table = np.stack([rows[column.name][picks] for column in columns])
    levels = np.array([len(np.unique(values[~np.isnan(values)])) for values in table])
    free = np.array([column.name not in sources_only for column in columns])
    targets = np.flatnonzero(
        free & (levels > 1) & (levels <= min(MAX_LOOKUP_VALUES, len(picks) / 4))
    )
    targets = np.union1d(targets, np.flatnonzero(free & [bool(c.labels) for c in columns]))
    candidates = []
    for source, values in enumerate(table if len(targets) else ()):
        order = np.argsort(values)[: np.sum(~np.isnan(values))]
        changes = (np.abs(np.diff(table[targets][:, order])) > 0).sum(1)
        steps = levels[source] if levels[source] <= MAX_LOOKUP_KEYS else MAX_BANDS
        candidates += [
            (t, source)
            for t in targets[changes <= steps + 2 * MAX_EXCEPTION_SHARE * len(order)]
            if t != source
        ]
    found: dict[str, Lookup] = {}
    sample = Rows.loose({column.name: x for column, x in zip(columns, table, strict=True)})
    # A label follows its number, and not the other way round.
    candidates.sort(key=lambda pair: (not columns[pair[0]].labels, -pair[0], levels[pair[1]]))
    for target, by in ((columns[a], columns[b]) for a, b in candidates):
        if target.name in found or by.name in found or (target.static and not by.static):
            continue
        if by.name in sources_only and not (target.labels or target.kind == "integer"):
            continue
        rule = lookup(sample, target.name, by.name, returns=0)
        rule = rule and lookup(rows, target.name, by.name, returns=MIN_RECURRENCES)
        if rule := rule and shared(rule, rows, crowd):
            found[target.name] = rule
    return list(found.values())
