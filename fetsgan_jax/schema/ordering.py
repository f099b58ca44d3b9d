"""Puts rows in order, by entity and then by time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fetsgan_jax.io.arrays import ID
from fetsgan_jax.io.cells import refuse_any
from fetsgan_jax.io.options import Options, find_column
from fetsgan_jax.schema import hidden_series
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.segments import bounds_of, positions
from fetsgan_jax.schema.thresholds import (
    MAX_CONFLICTING_SHARE,
    MAX_RESTATED_SHARE,
    MAX_UNTIMED_SHARE,
)
from fetsgan_jax.schema.time_columns import Time, find_time


class Arranged(NamedTuple):
    frame: pd.DataFrame
    bounds: np.ndarray  # [entities + 1]
    id: str  # one column, or several as A,B; empty for one long series
    time: Time  # with no columns where the table has none; timestamps then count the rows

    @property
    def ids(self) -> np.ndarray | None:
        """[entities], each one's id as text, as A,B from two columns. None for one long series."""
        if not self.id:
            return None
        firsts = self.frame.iloc[self.bounds[:-1]]
        first, *others = (firsts[name].astype("str") for name in id_columns(self.id, firsts))
        return (first.str.cat(others, sep=",") if others else first).to_numpy(object)


def id_columns(text: str, columns: Iterable[str]) -> list[str]:
    """The columns that `--id` or `--panel` names: one, or several as A,B."""
    columns = list(columns)
    whole = text.strip().casefold() in (name.strip().casefold() for name in columns)
    names = [text] if whole else [name for name in text.split(",") if name.strip()]
    return [find_column(name, columns) for name in names]


def arrange(
    frame: pd.DataFrame, options: Options, notes: list[str], *, events: bool = False
) -> Arranged:
    """Finds a table's time and entities, and sorts its rows by them.

    Args:
        options: its `id`, `time` and the columns that have other roles. A column in `categories`
            is never taken for a forgotten id.
        notes: gains a line for each thing that was left out.
        events: whether rows that share a time are known to be data, and are never merged.
    """
    named = tuple(find_column(name, frame.columns) for name in options.time)
    keys = id_columns(options.id or (ID if ID in frame else ""), frame.columns)
    for key in keys:
        refuse_any(frame[key], frame[key].isna(), "an id", "Fill it in, or remove the row.")
    entities = np.zeros(len(frame), int)
    for codes in (pd.factorize(frame[key])[0] for key in keys):
        entities = pd.factorize(entities * (codes.max() + 1) + codes)[0]
    taken = [find_column(name, frame.columns) for name in (*options.static, *options.columns)]
    free = frame.drop(columns=[*taken, *keys], errors="ignore")
    listed = [name for name in taken[len(options.static) :] if frame[name].dtype.kind in "Mm"]
    time = find_time(pd.concat([free, frame[listed]], axis=1), named, entities)
    if time is None:
        if not keys:
            hidden_series.refuse_untimed(frame, free)
        order = np.argsort(entities, kind="stable")
    else:
        order = _in_time_order(frame, entities, time, notes)
        order = _settle_repeats(frame, order, entities, time, keys, options, notes, events=events)
    lengths = np.bincount(entities[order])
    bounds = bounds_of(lengths[lengths > 0])
    if time is None:
        time = Time((), positions(bounds).astype(np.float64), dated=False)
    else:
        time = time._replace(timestamps=time.timestamps[order])
    as_it_was = len(order) == len(frame) and (np.diff(order) > 0).all()
    return Arranged(frame if as_it_was else frame.iloc[order], bounds, ",".join(keys), time)


def _in_time_order(
    frame: pd.DataFrame, entities: np.ndarray, time: Time, notes: list[str]
) -> np.ndarray:
    """The rows that have a time. Those that share one stay in the order of their writing."""
    untimed = np.isnan(time.timestamps)
    if untimed.mean() > MAX_UNTIMED_SHARE:
        refuse_any(frame[time.columns[0]], untimed, "a time", "Fill it in, or name another --time.")
    if untimed.any():
        notes.append(f"Left out {_counted(untimed, entities)} that have no time.")
    rows = np.flatnonzero(~untimed)
    steps = np.diff(time.timestamps[rows])[np.diff(entities[rows]) == 0]
    if np.sum(steps < 0) > 0.9 * np.count_nonzero(steps):
        notes.append("The rows were newest first.")
        rows = rows[::-1]
    if (steps < 0).any() or (np.diff(entities) < 0).any():
        rows = rows[np.lexsort((time.timestamps[rows], entities[rows]))]
    return rows


def _counted(marked: np.ndarray, entities: np.ndarray) -> str:
    """The number of `marked` rows in words, for rows in any order."""
    crowd = Crowd.of(bounds_of(np.unique(entities, return_counts=True)[1]))
    shared = crowd.holds(marked[np.argsort(entities, kind="stable")])
    return f"{marked.sum():,} rows" if shared else "a few rows"


def _settle_repeats(
    frame: pd.DataFrame,
    rows: np.ndarray,
    entities: np.ndarray,
    time: Time,
    keys: list[str],
    options: Options,
    notes: list[str],
    *,
    events: bool,
) -> np.ndarray:
    """Of the ordered `rows`, those to keep: all, unless a few repeat a time on a fixed beat."""
    categories = {name.casefold() for name in options.categories}
    others = frame.drop(columns=[*keys, *time.columns])
    candidates = others[[name for name in others if name.casefold() not in categories]]
    if not keys:
        timed = ~np.isnan(time.timestamps)
        in_file_order = time._replace(timestamps=time.timestamps[timed])
        hidden_series.refuse_blocks(candidates if timed.all() else candidates[timed], in_file_order)
    time, entities = time._replace(timestamps=time.timestamps[rows]), entities[rows]
    repeats = np.r_[False, (np.diff(time.timestamps) == 0) & (np.diff(entities) == 0)]
    if not repeats.any():
        return rows
    if not _few(repeats):
        id = options.panel or ",".join(keys)
        hidden_series.refuse_repeats(
            candidates.iloc[rows], entities, time, id, panel=bool(options.panel)
        )
    if events or not _merely_restate(others.iloc[rows], repeats):
        return rows
    inside = np.diff(entities[~repeats]) == 0
    if not inside.any() or hidden_series.grid_of(time, time.timestamps[~repeats], inside).irregular:
        return rows
    notes.append(
        f"Left out {_counted(repeats, entities)} that repeat a time. The rows are on a fixed "
        "beat, so the first at each time is kept."
    )
    return rows[~repeats]


def _few(marked: np.ndarray) -> bool:
    return bool(marked.sum() <= max(MAX_CONFLICTING_SHARE * len(marked), 1))


def _merely_restate(frame: pd.DataFrame, repeats: np.ndarray) -> bool:
    """Whether nearly all `repeats` [rows] give the measurements of the row before once more.

    Measurements are the numbers that mostly change from one time to the next. If there are none,
    or many rows repeat, every column must agree.
    """
    codes = {name: pd.factorize(frame[name])[0] for name in frame}
    changes = {name: np.r_[False, np.diff(x) != 0] for name, x in codes.items()}
    measurements = [
        name
        for name in frame
        if frame[name].dtype.kind in "iuf" and changes[name][~repeats].mean() > 0.5
    ]
    if not measurements or repeats.mean() > MAX_RESTATED_SHARE:
        measurements = list(frame)
    return _few(repeats & np.any([changes[name] for name in measurements], axis=0))
