"""From a table with some cells filled to whole tables that agree with them."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from fetsgan_jax.data import known, variables
from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.data.decoding import Piece, finish, lone_rows
from fetsgan_jax.data.pinning import Cells, weights_of
from fetsgan_jax.data.timing import with_absent_rows
from fetsgan_jax.errors import InputError
from fetsgan_jax.sampling import guided, static_values
from fetsgan_jax.sampling.history import Encoded
from fetsgan_jax.sampling.plans import Given, Job
from fetsgan_jax.sampling.row_synthesizer import RowSynthesizer
from fetsgan_jax.schema.output import Part
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import owners, positions

HISTORY_ROWS = 2048  # of one long series
FAR_RANGES = 1.0  # a known value may lie this many of its column's ranges outside that range
FAR_CHANGES = 25.0  # and a trend may change by this many times what is usual in the time
TOLERANCE = 0.05  # of a cell that only bears on channels, in one row's errors


def complete(
    schema: Schema,
    s: RowSynthesizer,
    rows: Rows,
    after: Rows | None,
    count: int,
    length: int | None,
    given: Given,
    start: Any,
    seed: int,
) -> tuple[int, int, Iterator[Part]]:
    """`count` completions of each series in `rows`. Also gives their number and greatest length."""
    entities, rng = len(rows.bounds) - 1, np.random.default_rng(seed)
    firsts = None if start is None else np.broadcast_to(s.clock.tick_of(start), entities)
    history, source = None, np.zeros(entities, int)
    if after is not None:
        history, source = (
            with_absent_rows(variables.to_dataset(schema, after)),
            _sources(after, rows),
        )
        if not s.entities:
            ends = history.bounds[1:][owners(history.bounds)]
            history = history.take(ends - np.arange(len(ends)) <= HISTORY_ROWS)
        lasts = schema.time_grid.ticks(history.timestamps[history.bounds[1:] - 1])[source]
        firsts = lasts + (not schema.time_grid.irregular) if firsts is None else firsts
    if firsts is not None and not set(schema.time) & set(rows.values):  # they have no times
        ticks = rows.spread(firsts) + positions(rows.bounds)
        rows = dataclasses.replace(rows, timestamps=schema.time_grid.timestamps(ticks))
    rows = known.with_all_rows(schema, known.without_blanks(schema, rows), firsts, length)
    known.check_rules(schema, rows)
    series = known.to_partial_dataset(schema, rows)
    for index, allowed in given.items():
        if not np.isin(own := series.static[:, index], allowed)[~np.isnan(own)].all():
            raise InputError("--given and the known cells differ in a static value. Give just one.")
    lengths, done = series.lengths, np.zeros(entities, int)
    if history is not None:
        if (np.abs(history.static[source] - series.static) > 0).any():
            raise InputError(
                "The known cells give a series another static value than --after does. Correct "
                "it, or leave that column out."
            )
        series, done = known.following(history, series, source), history.lengths[source]

    # One draw of the static values that are not known serves all of an entity's completions.
    plan = static_values.plan_for(s, series, given, rng)
    series = dataclasses.replace(series, static=plan.static[:, : series.static.shape[1]])
    ticks = schema.time_grid.ticks(series.timestamps)
    plan = plan._replace(
        done=done,
        stop=done + lengths,
        lengths=done + lengths,
        ticks=ticks[series.bounds[:-1] + done],
        starts=ticks[series.bounds[:-1]],
        deadlines=plan.deadlines if series.deadlines is None else series.deadlines,
    )
    numbers = np.arange(entities * count)
    plan = plan.take(numbers % entities)._replace(numbers=numbers)
    encoded, is_new = s.encoded(series), positions(series.bounds) >= done.repeat(series.lengths)
    _check_range(schema, s, rows, series, encoded, is_new)
    job = Job(plan, seed, settled=lambda times: variables.calendar_values(schema, times))
    pieces = guided.write(
        s, series, encoded, done, job, _observer(schema, s, rows, series, encoded, is_new)
    )

    def cells(piece: Piece, inside: np.ndarray) -> Cells:
        own = piece.numbers % entities
        places = (rows.bounds[own] + piece.done - done[own])[:, None] + np.arange(inside.shape[1])
        return {name: values[places[inside]] for name, values in rows.values.items()}

    def named(parts: Iterator[Part]) -> Iterator[Part]:
        ids = (
            rows.ids
            if rows.ids is not None or after is None or after.ids is None
            else after.ids[source]
        )
        return (
            x._replace(continues=None if ids is None else ids[x.numbers % entities]) for x in parts
        )

    before = None if after is None else _last_rows(after, source)
    return (
        len(numbers),
        int(lengths.max()),
        named(finish(schema, pieces, before, open_ended=True, known=cells)),
    )


def _sources(after: Rows, rows: Rows) -> np.ndarray:
    """For each known series, the one of `after` that it continues."""
    count, wanted = len(after.bounds) - 1, len(rows.bounds) - 1
    if count == 1:
        return np.zeros(wanted, int)
    if after.ids is not None and rows.ids is not None:
        index = {id: i for i, id in enumerate(after.ids)}
        if absent := [id for id in rows.ids if id not in index]:
            raise InputError(
                f"--after has no rows of {absent[0]!r}. Add them, or leave that series out."
            )
        return np.array([index[id] for id in rows.ids])
    if count != wanted:
        raise InputError(
            f"--after has {count:,} series and --known {wanted:,}. Give both their ids."
        )
    return np.arange(count)


def _last_rows(after: Rows, source: np.ndarray) -> Rows:
    lasts = after.bounds[1:][source] - 1
    values = {name: x[lasts] for name, x in after.values.items()}
    return Rows(values, np.arange(len(lasts) + 1), after.timestamps[lasts], after.time_grid)


def _channels(schema: Schema, s: RowSynthesizer) -> dict[str, int]:
    """The channel of each varying column that is modelled as a number."""
    channel_of = {link.column: i for i, link in enumerate(s.codec.links)}
    slots = variables.slots(schema, static=False)
    return {
        name: channel_of[x.start]
        for name, x in slots.items()
        if not s.codec.variables[x.start].levels
    }


def _check_range(
    schema: Schema,
    s: RowSynthesizer,
    rows: Rows,
    series: Dataset,
    encoded: Encoded,
    is_new: np.ndarray,
) -> None:
    fix = "Check its unit, or mark a code as a hole with --missing."
    for name, channel in _channels(schema, s).items():
        warp, levels = s.warps[channel], encoded.levels[:, channel]
        value, far = series.values[:, s.codec.links[channel].column], np.zeros(len(levels), bool)
        if name not in rows.values or warp.knots[0] == warp.knots[-1]:
            continue
        if warp.trending:
            seen = np.flatnonzero(~np.isnan(levels))
            usual = s.facts.channels.step[channel] * np.sqrt(np.diff(seen))
            moves = (
                np.diff(levels[seen])
                - np.diff(seen) * s.facts.channels.step[channel] * s.facts.mean[channel, 0]
            )
            far[seen[1:]] = (np.abs(moves) > FAR_CHANGES * usual) & (
                np.diff(encoded.owners[seen]) == 0
            )
            far |= np.isnan(levels) & (value <= 0) & warp.log
            problem = f"That is a far greater change than any that the model learned. {fix}"
        else:
            low, high = warp.decode(np.array(warp.range))
            plain = warp.decode(levels)
            far = np.abs(plain - (low + high) / 2) > (0.5 + FAR_RANGES) * (high - low)
            far |= np.isnan(levels) & (value < low - FAR_RANGES * (high - low)) & warp.log
            problem = f"That is far outside what the model learned. {fix}"
        known.refuse(schema, rows, name, far[is_new], problem)


def _observer(
    schema: Schema,
    s: RowSynthesizer,
    rows: Rows,
    series: Dataset,
    encoded: Encoded,
    is_new: np.ndarray,
) -> guided.Observe | None:
    """For known cells that fix no channel: a sum of drawn columns, or a high over a drawn close."""
    channels, width, wanted = _channels(schema, s), s.codec.channels, {}
    for name in rows.values:
        roots = [channels[x] for x in weights_of(schema, name) or () if x in channels]
        values = np.full(len(is_new), np.nan)
        values[is_new] = schema.by_name[name].ordinary(rows[name])
        values[~np.isnan(encoded.levels[:, roots]).any(1)] = np.nan
        if not np.isnan(values).all():
            wanted[name] = values
    if not wanted:
        return None
    errors = (s.facts.channels.spread * s.facts.channels.step)[:width]

    def observe(numbers: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precision, pull = np.zeros((*levels.shape, levels.shape[1])), np.zeros(levels.shape)
        targets = np.column_stack([x[numbers] for x in wanted.values()])
        if not len(some := np.flatnonzero(~np.isnan(targets).all(1))):
            return precision, pull
        own = numbers[some]

        def table(levels: np.ndarray) -> np.ndarray:
            values, static = s.codec.decode(levels), series.static[encoded.owners[own]]
            found = lone_rows(schema, values, series.timestamps[own], static)
            return np.column_stack([found[name] for name in wanted])

        here = levels[some, :width]
        nudges = np.diag(errors * (s.facts.channels.codes[:width] == 0))
        changes = np.stack([(table(here + x) - table(here - x)) / 2 for x in nudges], -1)
        sizes = TOLERANCE * np.linalg.norm(changes, axis=-1)
        scales = np.divide(~np.isnan(targets[some]), sizes, out=0 * sizes, where=sizes > 0)
        slopes = changes / errors * scales[..., None]
        precision[some, :width, :width] = slopes.swapaxes(1, 2) @ slopes
        pull[some, :width] = np.einsum(
            "rkc,rk->rc", slopes, scales * np.nan_to_num(targets[some] - table(here))
        )
        return precision, pull

    return observe
