"""From what a user asks of `sample` to the rows that answer it."""

import dataclasses
import operator
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fetsgan_jax.config import check_seed
from fetsgan_jax.data import variables
from fetsgan_jax.data.decoding import finish
from fetsgan_jax.errors import InputError, require_type
from fetsgan_jax.sampling import bands, completions
from fetsgan_jax.sampling.plans import LENGTH, Job, Plan
from fetsgan_jax.sampling.row_synthesizer import RowSynthesizer
from fetsgan_jax.sampling.synthesizer import Synthesizer
from fetsgan_jax.schema.output import Part, check_reach
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.schema import Schema

MAX_SERIES = 10**7
LONGEST_LIFE = 2  # times the longest real ones, for a record that ends by itself


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments of `Model.sample`."""

    count: int | None = None
    length: int | None = None
    given: Mapping[str, Any] | None = None
    after: Any = None
    like: Any = None
    known: Any = None
    start: Any = None
    quantiles: Any = None
    seed: int = 0


class Stream(NamedTuple):
    """Synthetic rows that are made as they are read."""

    series: int
    longest: int  # no series has more rows
    parts: Iterator[Part]


def generator(seed: int) -> np.random.Generator:
    check_seed(seed)
    return np.random.default_rng(seed)


def size(name: str, value: Any, most: int) -> int | None:
    if value is not None and not (
        hasattr(value, "__index__") and 1 <= operator.index(value) <= most
    ):
        raise InputError(f"The {name} is {value!r}. Ask for a whole number from 1 to {most:,}.")
    return None if value is None else operator.index(value)


def attributes(schema: Schema, s: Synthesizer, given: Any) -> dict[int, np.ndarray]:
    """By attribute, the values that `given` allows."""
    require_type("given", given, Mapping | None, "a dict of static columns' values")
    fixed = variables.given_attributes(schema, given or {})
    for index, values in fixed.items():
        levels, (low, high) = s.population.attributes[index].levels, s.population.span(index)
        if not (np.isin(values, levels) if levels else (values >= low) & (values <= high)).all():
            known = ", ".join(f"{x:g}" for x in levels) or f"about {low:.3g} to {high:.3g}"
            slots = variables.slots(schema, static=True)
            name = next((name for name, x in slots.items() if x.start == index), "a static column")
            raise InputError(
                f"No real series had the value {values[0]:g} in {name}. The model allows {known}."
            )
    return fixed


def job_for(schema: Schema, plan: Plan, seed: int, *, open_ended: bool, **more: Any) -> Job:
    """With the limits on each series' time, and what the calendar settles."""
    grid = schema.time_grid
    earliest, latest = variables.time_limits(schema, plan.static, open_ended=open_ended)
    if not plan.done.any():  # no new series begins outside its own limits
        ticks = plan.ticks.copy()
        for limit, keep in ((earliest, np.maximum), (latest, np.minimum)):
            set_ = np.isfinite(limit)
            room = grid.ticks(limit[set_]) - ticks[set_]
            ticks[set_] += keep(np.ceil(room) if keep is np.maximum else np.floor(room), 0)
        plan = plan._replace(ticks=ticks, starts=ticks)
    plan = plan._replace(deadlines=latest)
    return Job(plan, seed, settled=lambda times: variables.calendar_values(schema, times), **more)


def answer(schema: Schema, s: Synthesizer, request: Request) -> Stream:
    """Checks the request at once, and writes its rows as they are read."""
    check_seed(request.seed)
    request = dataclasses.replace(
        request,
        count=size("count", request.count, MAX_SERIES),
        length=size("length", request.length, 2**31),
    )
    levels = None if request.quantiles is None else bands.parse_levels(request.quantiles)
    if request.given and request.after is not None:
        raise InputError("With --after, static values come from that data. Leave out --given.")
    kind = _near if request.like is not None else _completed if request.known is not None else _new
    sources, stream = kind(schema, s, request, bands.USUAL_PATHS if levels else 1)
    if levels is None:
        return stream
    bands.check_size(schema, stream.series, stream.longest)
    part = bands.bands(schema, stream.parts, sources, levels)
    return Stream(len(part.numbers), int(np.diff(part.rows.bounds).max()), iter([part]))


def _near(schema: Schema, s: Synthesizer, request: Request, each: int) -> tuple[int, Stream]:
    others = request.after, request.known, request.start
    if request.length or request.given or any(x is not None for x in others):
        raise InputError("--like sets the length, times and static values. Give it alone.")
    rows = schema.read(request.like)
    flagged = {name for group in schema.missing for name in group}
    for column in schema.modelled(static=False):
        holes = np.isnan(rows.values.get(column.name, 0))
        if holes.any() and not column.labels and (column.name not in flagged or holes.all()):
            raise InputError(
                f"--like has {holes.sum():,} blanks in {column.name!r}, which it cannot use. "
                "To keep the filled cells and draw the blank ones, give the file as --known."
            )
    series, rng = variables.to_dataset(schema, rows), generator(request.seed)
    count = request.count or each * len(series.lengths)
    source = np.arange(count) % len(series.lengths)
    ticks = schema.time_grid.ticks(series.timestamps[series.bounds[:-1]])[source]
    plan = s.fresh(count, series.lengths[source], {}, None, rng).with_static(series.static[source])
    job = job_for(schema, plan, request.seed, open_ended=True)
    job = job._replace(plan=job.plan._replace(ticks=ticks, starts=ticks))
    parts = finish(schema, s.near(series, job), open_ended=True)
    return len(series.lengths), Stream(count, plan.longest, parts)


def _history(schema: Schema, request: Request) -> Rows | None:
    if request.after is None:
        return None
    rows = schema.read(request.after)
    if request.start is None and schema.time and not set(schema.time) <= set(rows.values):
        raise InputError("The rows to continue have no times. Give the next as `start`.")
    return rows


def _completed(schema: Schema, s: Synthesizer, request: Request, each: int) -> tuple[int, Stream]:
    if not isinstance(s, RowSynthesizer):
        raise InputError(
            "This model cannot fill in cells, as it writes whole windows or was stored in "
            "format 1. Fit the default method again, with a --window shorter than the series."
        )
    rows, after = schema.read(request.known, partial=True), _history(schema, request)
    given, count = attributes(schema, s, request.given), request.count or each
    size("count", count * (len(rows.bounds) - 1), MAX_SERIES)
    found = completions.complete(
        schema, s, rows, after, count, request.length, given, request.start, request.seed
    )
    return len(rows.bounds) - 1, Stream(*found)


def _new(schema: Schema, s: Synthesizer, request: Request, each: int) -> tuple[int, Stream]:
    count, length, start, rng = (
        request.count,
        request.length,
        request.start,
        generator(request.seed),
    )
    open_ended, rows = bool(length), _history(schema, request)
    if not length and not s.entities:
        length = s.profile.rows if s.goes_on else s.window
        count = count or (None if s.goes_on else max(schema.rows // s.window, each))
    if rows is None:
        if each > 1 and start is None and not s.entities:  # bands need paths that share their times
            start = schema.time_grid.written(
                schema.time_grid.timestamps(np.array([schema.first_tick]))[0]
            )
        after, sources = None, 1
        plan = s.fresh(
            count or max(s.entities, each), length, attributes(schema, s, request.given), start, rng
        )
    else:
        after, sources = (
            variables.to_dataset(schema, rows, holes=isinstance(s, RowSynthesizer)),
            len(rows.bounds) - 1,
        )
        plan = s.continuing(after, s.fresh(count or each * sources, length, {}, start, rng), start)
    may_end = s.ends_by_itself and not length
    if may_end:
        most = plan.done + int(LONGEST_LIFE * s.population.span(LENGTH)[1])
        plan = plan._replace(stop=most, lengths=most)
    check_reach(schema, s.clock.latest(plan.ticks, plan.longest, s.usual_gap))
    open_ended |= start is not None or after is not None
    job = job_for(
        schema,
        plan,
        request.seed,
        open_ended=open_ended,
        after=after,
        may_end=may_end,
        given_start=start is not None,
    )
    parts = finish(schema, s.write(job), rows, open_ended=open_ended)
    return sources, Stream(len(plan.numbers), plan.longest, parts)
