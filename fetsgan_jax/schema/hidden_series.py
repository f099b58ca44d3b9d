"""Refuses a table that holds several series which the user has not told apart."""

import itertools
import re
import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.identifiers import named_as_entity, named_as_id
from fetsgan_jax.schema.thresholds import MAX_RESTATED_SHARE, MAX_UNEXPLAINED_REPEATS
from fetsgan_jax.schema.time_columns import Time
from fetsgan_jax.schema.time_grid import TimeGrid

CYCLE_NAME = re.compile(r"(?i)hour|^hr$|minute|second|day|week|month|quarter|season|^dow$")
_ROWS_TO_TRY, _COLUMNS_TO_PAIR = 50_000, 6


def _groupings(frame: pd.DataFrame) -> dict[str, np.ndarray]:
    """The columns that could name series, as codes, those with the fewest values first."""
    found = {}
    for name in (name for name in frame if frame[name].dtype.kind not in "fMm"):
        codes = pd.factorize(frame[name])[0]
        most = len(frame) - 1 if named_as_entity(name) else len(frame) / 2
        if codes.min() == 0 < codes.max() < most:
            found[name] = codes
    return dict(sorted(found.items(), key=lambda pair: pair[1].max()))


def _options(names: list[str], id: str, panel: bool) -> str:
    key, first = shlex.quote(",".join(filter(None, [id, *names]))), shlex.quote(",".join(names))
    events = f"To keep the rows as events of one series, add --categories {first}."
    if id:
        return f"Give {'--panel' if panel else '--id'} {key}. {events}"
    return (
        f"Add --id {key} to get new series like them, or --panel {key} to keep them by name, "
        f"as for sensors or tickers. {events}"
    )


def refuse_blocks(frame: pd.DataFrame, time: Time) -> None:
    """For a table with no id, whose time starts again with each value of a column.

    `frame` has the columns that may be ids, in the file's order of rows.
    """
    steps = np.sign(np.diff(time.timestamps))
    restarts = steps == (-1 if steps.sum() >= 0 else 1)
    if not restarts.any():
        return
    for name, codes in _groupings(frame).items():
        changes = np.diff(codes) != 0
        if changes.sum() > codes.max() or not changes[restarts].all():
            continue
        spans = pd.Series(time.timestamps).groupby(codes).agg(["min", "max"]).sort_values("min")
        # Files that were joined out of order come in blocks too, but their spans lie apart.
        overlaps = spans["min"].to_numpy()[1:] < spans["max"].cummax().to_numpy()[:-1]
        if overlaps.mean() > 0.5:
            raise InputError(
                f"The time in {time.columns[0]!r} starts again with each value of {name!r}, so the "
                f"table holds several series. {_options([name], '', False)}"
            )


def refuse_repeats(
    frame: pd.DataFrame, entities: np.ndarray, time: Time, id: str, *, panel: bool
) -> None:
    """For a table in which columns separate the repeated times into regular series, or people.

    Args:
        frame: the columns that may be ids, in order of entity and then time.
        entities: [rows], each row's entity under the `id` that was given, if any.
        panel: whether `id` was given as --panel.
    """
    new = np.r_[True, (np.diff(time.timestamps) != 0) | (np.diff(entities) != 0)]
    head = slice(max(_ROWS_TO_TRY, 5 * len(new) // new.sum() * 10))
    slots, timestamps = np.cumsum(new[head]), time.timestamps[head]
    repeats = len(slots) - slots[-1]
    for names, codes in _keys(_groupings(frame.iloc[head])):
        left = len(slots) - len(pd.unique(slots * (codes.max() + 1) + codes))
        if not repeats or left > MAX_UNEXPLAINED_REPEATS * repeats:
            continue
        series = entities[head] * (codes.max() + 1) + codes
        order = np.argsort(series, kind="stable")
        moves = (np.diff(series[order]) == 0) & (np.diff(timestamps[order]) > 0)
        people = not id and len(names) == 1 and named_as_entity(names[0])
        people = people and repeats > MAX_RESTATED_SHARE * len(slots)
        lasting = moves.mean() > 0.5  # a column with a new value in most rows names no series
        if people or (lasting and not grid_of(time, timestamps[order], moves).irregular):
            raise InputError(
                f"{np.sum(~new):,} of {len(new):,} rows repeat a time in {time.columns[0]!r}, and "
                f"{' with '.join(map(repr, names))} tells them apart. {_options(names, id, panel)}"
            )


def grid_of(time: Time, timestamps: np.ndarray, within: np.ndarray) -> TimeGrid:
    """The grid of some of the table's `timestamps`."""
    return TimeGrid.fit(timestamps, within, time.dated, time.zone, origin=time.origin)


def _keys(groupings: dict[str, np.ndarray]) -> Iterator[tuple[list[str], np.ndarray]]:
    """Each column, and then each pair and triple of those with the fewest values."""
    yield from (([name], codes) for name, codes in groupings.items())
    for size in (2, 3):
        for names in itertools.combinations(list(groupings)[:_COLUMNS_TO_PAIR], size):
            codes = np.stack([groupings[name] for name in names])
            yield list(names), pd.factorize(np.ravel_multi_index(tuple(codes), codes.max(1) + 1))[0]


def refuse_untimed(frame: pd.DataFrame, free: pd.DataFrame) -> None:
    """For a table with no time and no id. `free` has the columns that no option names."""
    _refuse_restarting_counter(frame)
    for name, codes in _groupings(free[list(filter(named_as_id, free))]).items():
        if np.count_nonzero(np.diff(codes)) == codes.max() < len(free) / 2:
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
        if (
            not 0 < restarts.sum() < 0.4 * len(restarts)
            or (counter[1:][restarts] != counter[0]).any()
        ):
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
