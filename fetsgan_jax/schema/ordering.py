"""Puts rows in order, by entity and then by time."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.arrays import ID
from fetsgan_jax.io.cells import refuse_any
from fetsgan_jax.io.options import Options, find_column
from fetsgan_jax.schema.columns import named_as_id
from fetsgan_jax.schema.segments import bounds_of, positions
from fetsgan_jax.schema.time_columns import Time, find_time

MAX_REPEATED_SHARE, MAX_UNTIMED_SHARE = 0.3, 0.1
CYCLE_NAME = re.compile(r"(?i)hour|^hr$|minute|second|day|week|month|quarter|season|^dow$")


class Arranged(NamedTuple):
    frame: pd.DataFrame
    bounds: np.ndarray
    id: str  # empty for one long series
    time: Time  # with no columns where the table has none; timestamps then count the rows

    @property
    def ids(self) -> np.ndarray | None:
        """[entities], each one's id as text. None for one long series."""
        if not self.id:
            return None
        return self.frame[self.id].iloc[self.bounds[:-1]].astype("str").to_numpy(object)


def arrange(frame: pd.DataFrame, options: Options, notes: list[str]) -> Arranged:
    named = tuple(find_column(name, frame.columns) for name in options.time)
    id = find_column(options.id, frame.columns) if options.id else ID * (ID in frame)
    entities = np.zeros(len(frame), int)
    if id:
        refuse_any(frame[id], frame[id].isna(), "an id", "Fill it in, or remove the row.")
        entities = pd.factorize(frame[id])[0]
    taken = [find_column(name, frame.columns) for name in (*options.static, *options.columns)]
    free = frame.drop(columns=[*taken, *filter(None, [id])], errors="ignore")
    listed = [name for name in taken[len(options.static) :] if frame[name].dtype.kind in "Mm"]
    time = find_time(pd.concat([free, frame[listed]], axis=1), named, entities)
    if time is None:
        if not id:
            _refuse_restarting_counter(frame)
            _refuse_blocks_of_ids(free)
        order = np.argsort(entities, kind="stable")
    else:
        order = _in_time_order(frame, entities, time, id, notes)
    lengths = np.bincount(entities[order])
    bounds = bounds_of(lengths[lengths > 0])
    if time is None:
        time = Time((), positions(bounds).astype(np.float64), dated=False)
    else:
        time = time._replace(timestamps=time.timestamps[order])
    as_it_was = len(order) == len(frame) and (np.diff(order) > 0).all()
    return Arranged(frame if as_it_was else frame.iloc[order], bounds, id, time)


def _in_time_order(
    frame: pd.DataFrame, entities: np.ndarray, time: Time, id: str, notes: list[str]
) -> np.ndarray:
    """Of rows with one timestamp, the one that was written first is kept."""
    untimed, name = np.isnan(time.timestamps), time.columns[0]
    if untimed.mean() > MAX_UNTIMED_SHARE:
        refuse_any(frame[name], untimed, "a time", "Fill it in, or name another --time.")
    if untimed.any():
        notes.append(f"Left out {untimed.sum():,} rows that have no time.")
    rows = np.flatnonzero(~untimed)
    steps = np.diff(time.timestamps[rows])[np.diff(entities[rows]) == 0]
    if np.sum(steps < 0) > 0.9 * np.count_nonzero(steps):
        notes.append("The rows were newest first.")
        rows = rows[::-1]
    if not (steps > 0).all() or (np.diff(entities) < 0).any():
        rows = rows[np.lexsort((time.timestamps[rows], entities[rows]))]
    repeats = np.r_[False, (np.diff(time.timestamps[rows]) == 0) & (np.diff(entities[rows]) == 0)]
    if not id and repeats.any():
        _refuse_hidden_entities(
            frame[~untimed], time.timestamps[~untimed], name, int(repeats.sum())
        )
    if repeats.mean() > MAX_REPEATED_SHARE:
        distinct = len(frame) - frame.duplicated().sum()
        if 1 - np.sum(~repeats) / distinct > MAX_REPEATED_SHARE:
            raise InputError(
                f"{repeats.sum():,} of {len(rows):,} rows repeat a time in {name!r}. If the table "
                "holds several series, name one column that tells them apart with --id. "
                "Otherwise give finer times, or one row for each."
            )
    if repeats.any():
        notes.append(f"Left out {repeats.sum():,} rows that repeat a timestamp; the first is kept.")
    return rows[~repeats]


def _groupings(frame: pd.DataFrame) -> dict[str, np.ndarray]:
    """The columns that could be ids, as codes."""
    found = {n: pd.factorize(frame[n])[0] for n in frame if frame[n].dtype.kind not in "fMm"}
    return {
        n: codes for n, codes in found.items() if codes.min() == 0 < codes.max() < len(frame) / 2
    }


def _refuse_hidden_entities(
    frame: pd.DataFrame, timestamps: np.ndarray, name: str, repeats: int
) -> None:
    """An id makes each time unique, and either most times repeat or the rows come in its blocks."""
    steps = np.sign(np.diff(timestamps))
    restarts = steps == (-1 if steps.sum() >= 0 else 1)
    groupings = sorted(_groupings(frame).items(), key=lambda pair: pair[1].max())
    for column, codes in groupings:
        changes = np.diff(codes) != 0
        in_blocks = restarts.any() and changes.sum() == codes.max() and changes[restarts].all()
        if in_blocks or repeats > MAX_REPEATED_SHARE * len(frame):
            pairs = pd.DataFrame({"id": codes, "time": timestamps})
            if pairs.duplicated().sum() <= 0.05 * repeats:
                raise InputError(
                    f"{repeats:,} of {len(frame):,} rows repeat a time in {name!r}, and {column!r} "
                    f"tells them apart. Add --id {column}"
                )


def _refuse_blocks_of_ids(frame: pd.DataFrame) -> None:
    for name, codes in _groupings(frame[list(filter(named_as_id, frame))]).items():
        if np.count_nonzero(np.diff(codes)) == codes.max():
            raise InputError(
                f"The rows come in {codes.max() + 1:,} blocks by {name!r}, so the table holds "
                f"several series. Add --id {name}, or list the columns to use with --columns."
            )


def _refuse_restarting_counter(frame: pd.DataFrame) -> None:
    for name in frame:
        if frame[name].dtype.kind not in "iu" or CYCLE_NAME.search(name) or frame[name].hasnans:
            continue
        counter = frame[name].to_numpy(np.int64)
        restarts = np.diff(counter) != 1
        if not 0 < restarts.mean() < 0.4 or (counter[1:][restarts] != counter[0]).any():
            continue
        ids = [n for n, c in _groupings(frame).items() if ((np.diff(c) != 0) == restarts).all()]
        if ids or len(set(np.diff(np.flatnonzero(restarts)))) > 1:
            fix = (
                f"Add --id {ids[0]}" if ids else "Add a column that names each, and give it as --id"
            )
            raise InputError(
                f"The counter {name!r} starts again {restarts.sum():,} times, so the table holds "
                f"several series. {fix}, or leave the counter out with --columns. If it is a month "
                "or a day, name the year and it with --time."
            )
