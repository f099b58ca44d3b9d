"""Prepares a real and a synthetic table for the checks: which columns, which rows, what groups."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from fetsgan_jax.data.trend import has_trend
from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation import wording
from fetsgan_jax.evaluation.disclosure import Distribution
from fetsgan_jax.evaluation.estimates import Groups
from fetsgan_jax.evaluation.samples import (
    ENTITY_SETS,
    MAX_ROWS,
    Sample,
    Variable,
    remembered,
    shared_moves,
    spread_out,
)
from fetsgan_jax.evaluation.scores import NotJudged
from fetsgan_jax.schema.columns import NUMBERS, Column
from fetsgan_jax.schema.privacy import CROWD
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import filled, owners, within
from fetsgan_jax.schema.time_grid import DAY, WEEK, YEAR

MAX_COLUMNS, MAX_CELLS = 40, 1_000_000  # cells are rows times columns
TIME_BLOCKS = 24
USUAL_WINDOW, SHORTEST_WINDOW, LONGEST_WINDOW = 24, 4, 128
FEWEST_ROWS = 18  # of a table that is not a crowd of entities
LONG_SERIES = 100  # rows, from which an entity can be told to wander or to move with others
GAP = "the gap between rows"


class Identifier(NamedTuple):
    """The cells of an id or a withheld column, which `Rows` do not hold."""

    real: pd.Series
    holders: np.ndarray  # [real cells], whose each is
    synthetic: pd.Series


@dataclasses.dataclass(frozen=True, eq=False)
class Pair:
    """What every check is given."""

    schema: Schema
    variables: list[Variable]
    window: int  # rows in the windows that are searched and classified
    real: Sample  # of a large table, evenly spread entities or stretches
    synthetic: Sample
    whole: tuple[Sample, Sample]  # the same with several times the rows, for long stretches
    tables: tuple[Rows, Rows]  # every row
    unseen: Sample | None  # real data that the generator never saw
    identifiers: Mapping[str, Identifier] = dataclasses.field(default_factory=dict)
    fitting: bool = False
    cache: dict = dataclasses.field(default_factory=dict)

    @property
    def sides(self) -> tuple[Sample, Sample]:
        return self.real, self.synthetic

    @property
    def crowd(self) -> bool:
        """Whether the real table has enough entities that none of them may be shown."""
        return self.real.groups.crowd

    @property
    def timed(self) -> bool:
        """Whether both sides have times of their own."""
        return _timed(self.schema, self.tables[1])

    @property
    def dated(self) -> bool:
        return self.timed and self.schema.time_grid.dated

    @property
    def long(self) -> bool:
        """Whether the real series have a course to judge that is longer than a window."""
        return bool(np.median(self.whole[0].lengths) >= LONG_SERIES)

    def too_short(self) -> NotJudged:
        """For a check of windows to raise, where a side has too few."""
        return NotJudged(f"too few series have {self.window} rows without a gap")

    @functools.cached_property
    def measured(self) -> list[Variable]:
        """The variables that are columns of the table."""
        return [variable for variable in self.variables if variable.name != GAP]

    def columns(self, *, static: bool) -> list[Column]:
        """The columns on both sides that no rule computes."""
        return _shared_columns(self.schema, self.tables[1], static)

    def both[Result](self, measure: Callable[[Sample], Result]) -> tuple[Result, Result]:
        return measure(self.real), measure(self.synthetic)

    def span(self, rows: float) -> str:
        return wording.span(rows, self.schema.time_grid)

    @remembered
    def matrix(self, sample: Sample) -> np.ndarray:
        """[rows, variables] of `Sample.filled`."""
        return np.column_stack([sample.filled(x) for x in self.variables]).astype(np.float32)

    def windows(self, sample: Sample, starts: np.ndarray, steps: int | None = None) -> np.ndarray:
        """[windows, steps, variables] of `matrix`."""
        return self.matrix(sample)[starts[:, None] + np.arange(steps or self.window)]


def prepare(
    schema: Schema,
    real: Rows,
    synthetic: Rows,
    unseen: Rows | None = None,
) -> Pair:
    """The arguments are those of `assessment.assess`."""
    columns = _shared_columns(schema, synthetic, static=False)
    if not columns and not _shared_columns(schema, synthetic, static=True):
        raise InputError("No column is left to compare. See `fetsgan inspect` of the real data.")
    crowd = len(real.bounds) > CROWD and not schema.panel
    if not crowd and len(real.timestamps) < FEWEST_ROWS:
        raise InputError(f"The real data has too few rows to judge by. Give {FEWEST_ROWS} or more.")
    columns = [c for c in columns if c.kind in NUMBERS] or columns
    if schema.time_grid.irregular and _timed(schema, synthetic) and within(real.bounds).any():
        usual = float(np.mean(np.diff(real.timestamps)[within(real.bounds)]))
        unit, size = wording.time_unit(usual) if schema.time_grid.dated else ("", 1.0)
        columns.append(Column(GAP, "real", "float64", unit=unit))
        real, synthetic = _with_gaps(real, size), _with_gaps(synthetic, size)
        unseen = None if unseen is None else _with_gaps(unseen, size)

    most = int(np.clip(MAX_CELLS // max(len(columns), 1), MAX_ROWS // 3, MAX_ROWS))
    # More synthetic rows than this would hardly narrow the errors, which the real rows then set.
    enough = min(4 * most, max(20 * len(real.timestamps), most))
    wholes = _some_entities(real, 4 * most), _some_entities(synthetic, enough)
    variables = _variables(columns, *wholes, crowd)
    window = _window(real, synthetic, crowd)

    def samples(most: int) -> tuple[Sample, Sample]:
        a, b = (_sample(rows, most, variables, window, crowd) for rows in wholes)
        return _with_calendar(a, b, variables, schema)

    whole = samples(8 * most)
    parts = samples(most) if max(map(len, whole)) > most else whole
    held = None if unseen is None else _sample(unseen, most, variables, window, False)
    tables = real, synthetic
    return Pair(schema, variables, window, *parts, whole, tables, held)


def _timed(schema: Schema, rows: Rows) -> bool:
    return bool(schema.time) and set(schema.time) <= set(rows.values)


def _shared_columns(schema: Schema, synthetic: Rows, static: bool) -> list[Column]:
    columns = schema.modelled(static=static)
    columns = [c for c in columns if c.name in synthetic.values and c.name not in schema.time]
    return [columns[i] for i in spread_out(len(columns), MAX_COLUMNS)]


def _with_gaps(rows: Rows, unit: float) -> Rows:
    gaps = (rows.timestamps - rows.previous("@time")) / unit
    return rows.changed({GAP: gaps})


def _some_entities(rows: Rows, most: int) -> Rows:
    """Whole entities from all over, of about `most` rows. Five or more stay five or more."""
    count = len(rows.bounds) - 1
    wanted = max(count * most // len(rows.timestamps), CROWD)
    if wanted >= count:
        return rows
    # A stride could fall in step with classes that take turns.
    chosen = np.random.default_rng(0).permutation(count) < wanted
    return rows.where(chosen[owners(rows.bounds)])


def _window(real: Rows, synthetic: Rows, crowd: bool) -> int:
    lengths = np.diff(real.bounds), np.diff(synthetic.bounds)
    longest = LONGEST_WINDOW if crowd else min(USUAL_WINDOW, len(real.timestamps) // 12)
    if np.median(lengths[0]) > 4 * LONGEST_WINDOW:
        longest = USUAL_WINDOW
    window = min(longest, *(np.quantile(x, 0.25 if crowd else 0.5) for x in lengths))
    return int(max(window, min(8, *map(np.median, lengths)), SHORTEST_WINDOW))


def _variables(columns: list[Column], real: Rows, synthetic: Rows, crowd: bool) -> list[Variable]:
    real, synthetic = (
        x.changed({c.name: c.ordinary(x[c.name]) for c in columns}) for x in (real, synthetic)
    )
    follows = within(real.bounds)
    long = not crowd or np.median(np.diff(real.bounds)) >= LONG_SERIES
    totals = {c.name for c in columns if _never_falls(filled(real[c.name], real.bounds), follows)}
    names = [c.name for c in columns if long and c.name != GAP]
    walks = [name for name in names if name in totals or has_trend(real[name], follows)]
    positive = [name for name in walks if name not in totals and np.nanmin(real[name]) > 0]
    logs = [name for name in positive if _moves_by_ratios(name, real, synthetic)]
    if len(logs) >= 0.75 * len(positive):  # in a table of prices, the few others are prices too
        logs = positive
    return [
        _variable(
            c, real, crowd, wanders=c.name in walks, log=c.name in logs, total=c.name in totals
        )
        for c in columns
    ]


def _never_falls(values: np.ndarray, follows: np.ndarray) -> bool:
    steps = np.diff(values)[follows]
    return bool(np.sum(steps > 0) >= 20 and not (steps < 0).any())


def _variable(
    column: Column, real: Rows, crowd: bool, *, wanders: bool, log: bool, total: bool
) -> Variable:
    name = column.name
    values, follows = filled(real[name], real.bounds), within(real.bounds)
    level = np.log(values) if log else values
    entities = owners(real.bounds) if crowd else None
    levels = Distribution(level, entities)
    changes = Distribution(
        np.diff(level)[follows], None if entities is None else entities[1:][follows]
    )
    centre = float(levels.quantiles([0.5])[0])
    spread = _spread(levels) or abs(centre) or 1.0
    return Variable(
        column, name, wanders, log, total, centre, spread, _spread(changes) or spread / 100
    )


def _spread(distribution: Distribution) -> float:
    """A standard deviation that neither a few spikes nor one entity can set."""
    values = distribution.values
    return float(values.clip(*distribution.fences).std()) if len(values) else 0.0


def _moves_by_ratios(name: str, real: Rows, synthetic: Rows) -> bool:
    """Whether relative changes are more alike than absolute ones, as a price's are.

    They are compared between the real data's low and high levels, and between the two sides.
    """
    high, floor = real[name][1:] > np.nanmedian(real[name]), 1e-3 * np.nanmin(real[name])

    def sizes(rows: Rows, among: np.ndarray | bool = True) -> np.ndarray:
        """The logarithms of the usual absolute change and of the usual relative one."""
        found = []
        for level in (rows[name], np.log(rows[name].clip(floor, 1e100))):
            steps = np.abs(np.diff(level))[within(rows.bounds) & among]
            found.append(np.median(steps[steps > 0]) if (steps > 0).any() else 1.0)
        return np.log(found)

    by_level = np.abs(sizes(real, high) - sizes(real, ~high))
    by_side = np.abs(sizes(real) - sizes(synthetic))
    return bool(by_level[1] < by_level[0] - 0.3 or by_side[1] < by_side[0] + 0.15)


def _sample(rows: Rows, most: int, variables: list[Variable], window: int, crowd: bool) -> Sample:
    """Of about `most` rows: fewer entities where they are short, or else stretches of each."""
    rows = _some_entities(rows, most)
    total = len(rows.timestamps)
    runs = np.union1d(rows.bounds, rows.time_grid.find_cuts(rows.timestamps, within(rows.bounds)))
    if total > 1.5 * most:
        kept = np.arange(total) * TIME_BLOCKS / total % 1 < most / total
        kept[rows.bounds[:-1]] = True
        runs = np.union1d(runs, np.flatnonzero(np.diff(kept)) + 1)
        rows, runs = rows.where(kept), np.unique(np.r_[0, np.cumsum(kept)][runs])
        total = len(rows.timestamps)

    count, entity = len(rows.bounds) - 1, owners(rows.bounds)
    if count < CROWD or (not crowd and count < TIME_BLOCKS and total >= count * LONG_SERIES):
        return Sample(rows, runs, _time_blocks(rows, window))
    sets = min(count, ENTITY_SETS)
    sample = Sample(rows, runs, Groups(entity % sets, (sets, 1), crowd))
    if not _move_together(sample, variables):
        return sample
    # Entities that move together share their luck, so time is divided too.
    blocks = TIME_BLOCKS // 2
    moment = np.unique(rows.timestamps, return_inverse=True)[1]
    index = entity % sets * blocks + moment * blocks // (moment.max() + 1)
    return dataclasses.replace(sample, groups=Groups(index, (sets, blocks), crowd))


def _time_blocks(rows: Rows, window: int) -> Groups:
    """Of whole weeks or days where there are enough, so that no cycle passes for chance."""
    total = len(rows.timestamps)
    period, most = np.arange(total), max(total // (3 * window), min(4, total))
    elapsed = rows.timestamps - rows.spread(rows.timestamps[rows.bounds[:-1]])
    for seconds in (WEEK, DAY) if rows.time_grid.dated else ():
        begins = np.diff(elapsed // seconds, prepend=-1) != 0
        if min(most, TIME_BLOCKS // 2) <= begins.sum():
            period = np.cumsum(begins) - 1
            break
    blocks = int(min(most, TIME_BLOCKS, period[-1] + 1))
    return Groups(period * blocks // (period[-1] + 1), (1, blocks))


def _move_together(sample: Sample, variables: list[Variable]) -> bool:
    if np.median(sample.lengths) < LONG_SERIES:
        return False
    for variable in variables[:8]:
        if variable.wanders:
            moves = shared_moves(sample.change(variable), sample.entity, sample.rows.timestamps)
        else:  # a daily or weekly cycle is shared, and is no luck
            moves = shared_moves(_off_cycle(sample, variable), sample.entity, sample.local_time)
        if moves[0].sum() > 0.1 * len(sample):
            return True
    return False


def _off_cycle(sample: Sample, variable: Variable) -> np.ndarray:
    """The change, less the mean change at that time of the week or, without dates, that row."""
    grid, change = sample.rows.time_grid, sample.change(variable)
    times = sample.local_time % WEEK if grid.dated else sample.rows.timestamps
    codes = np.unique(times, return_inverse=True)[1]
    return change - (np.bincount(codes, np.nan_to_num(change)) / np.bincount(codes))[codes]


def _with_calendar(
    real: Sample, synthetic: Sample, variables: list[Variable], schema: Schema
) -> tuple[Sample, Sample]:
    """Tells the groups what the two sides' dates mean for the errors of a comparison."""
    if not (schema.time_grid.dated and _timed(schema, synthetic.rows)) or real.groups.crowd:
        return real, synthetic
    sides = real, synthetic
    real_span, span = (np.ptp(x.rows.timestamps) for x in sides)
    waves = [_year_harmonics(x.rows.timestamps) for x in sides]
    if real_span > 1.95 * YEAR and np.abs(waves[0].mean(0) - waves[1].mean(0)).max() < 0.05:
        # Both sides hold the same mix of seasons, so seasons do not make them differ by chance.
        return _without_seasons(real, waves[0]), _without_seasons(synthetic, waves[1])
    if span < min(0.9 * YEAR, real_span / 2) and any(_varies_slowly(real, x) for x in variables):
        # Many paths through one fortnight say no more about the year than one path does.
        repeats = len(synthetic) / len(np.unique(synthetic.rows.timestamps))
        groups = dataclasses.replace(synthetic.groups, one_season=True, repeats=repeats)
        return real, dataclasses.replace(synthetic, groups=groups)
    return sides


def _year_harmonics(timestamps: np.ndarray) -> np.ndarray:
    angles = 2 * np.pi * (timestamps / YEAR % 1)[:, None] * [1, 2]
    return np.hstack([np.cos(angles), np.sin(angles)])


def _without_seasons(sample: Sample, waves: np.ndarray) -> Sample:
    groups = sample.groups
    if groups.shape[0] > 1 or groups.shape[1] < 12:
        return sample
    means = np.hstack([groups.sums(x) for x in waves.T]) / groups.sums()
    axes, strengths, _ = np.linalg.svd(means - means.mean(0), full_matrices=False)
    seasons = axes[:, strengths > 0.2 * np.sqrt(len(means))]  # blocks of a year or more have none
    return dataclasses.replace(sample, groups=dataclasses.replace(groups, seasons=seasons))


def _varies_slowly(sample: Sample, variable: Variable) -> bool:
    if variable.wanders:
        return False
    means = sample.groups.sums(sample.filled(variable)) / sample.groups.sums()
    return bool(means.std() > 0.3)
