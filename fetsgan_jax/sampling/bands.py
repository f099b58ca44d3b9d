"""Turns paths that share their times into quantiles at each time."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import stats

from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.output import Part
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import bounds_of, owners, positions

USUAL_PATHS = 200  # for each band, where the user names no count
MOST_CELLS = 200_000_000  # of all paths, which are held in memory


def parse_levels(levels: Any) -> list[float]:
    """From numbers, or from text such as 0.1,0.5,0.9."""
    try:
        parts = levels.split(",") if isinstance(levels, str) else levels
        found = [float(x) for x in ([parts] if isinstance(parts, numbers.Real) else parts)]
    except TypeError, ValueError:
        found = []
    if not found or not all(0 <= x <= 1 for x in found):
        raise InputError(
            f"Cannot read the quantiles {levels!r}. Give shares from 0 to 1, as 0.1,0.5,0.9."
        )
    return found


def check_size(schema: Schema, paths: int, longest: int) -> None:
    if paths * longest * len(schema.columns) > MOST_CELLS:
        raise InputError(
            f"Quantiles need all paths in memory, which has room for {MOST_CELLS:,} cells. "
            "Ask for a smaller --count or --length."
        )


def bands(schema: Schema, parts: Iterable[Part], sources: int, levels: list[float]) -> Part:
    """A series for each source and level. Path i belongs to source i, and so on in turn.

    A number's quantile is one that some path has. A label's place takes the commonest label.
    """
    parts = list(parts)
    source = np.concatenate([(x.numbers % sources)[owners(x.rows.bounds)] for x in parts])
    times = np.concatenate([x.rows.timestamps for x in parts])
    path = np.concatenate([x.numbers[owners(x.rows.bounds)] for x in parts])
    repeat = pd.Series(0, range(len(path))).groupby([path, times]).cumcount().to_numpy()
    order = np.lexsort((repeat, times, source))
    keys = np.stack([source, times, repeat])[:, order]
    bounds = np.r_[0, np.flatnonzero(np.diff(keys).any(0)) + 1, len(order)]
    paths = len(np.unique(path)) / sources
    if np.diff(bounds).max() < paths or np.diff(bounds).mean() < paths / 2:
        raise InputError(
            "These paths do not share their times, so they have no quantiles at a time. Give the "
            "times with --known or, on a fixed beat, a common --start."
        )
    group, place, firsts = owners(bounds), positions(bounds), order[bounds[:-1]]

    def at_levels(name: str) -> np.ndarray:
        table = np.full((len(firsts), place.max() + 1), np.nan)
        table[group, place] = np.concatenate([x.rows[name] for x in parts])[order]
        if schema.by_name[name].labels:
            return np.tile(stats.mode(table, 1, nan_policy="omit").mode, (len(levels), 1))
        table.sort(1)
        ranks = np.rint(np.outer(levels, (~np.isnan(table)).sum(1) - 1).clip(0)).astype(int)
        return table[np.arange(len(table)), ranks]

    series = (source[firsts] * len(levels) + np.arange(len(levels))[:, None]).ravel()
    by_series, (found, lengths) = (
        np.argsort(series, kind="stable"),
        np.unique(series, return_counts=True),
    )
    values = {name: at_levels(name).ravel()[by_series] for name in parts[0].rows.values}
    rows = Rows(
        values, bounds_of(lengths), np.tile(times[firsts], len(levels))[by_series], schema.time_grid
    )
    ids = {
        n % sources: id
        for x in parts
        if x.continues is not None
        for n, id in zip(x.numbers, x.continues, strict=True)
    }
    continues = np.array([ids[x] for x in found // len(levels)]) if ids else None
    return Part(found, rows, continues, np.array(levels)[found % len(levels)])
