"""Whether long series have the real peaks and spells, and neither stall nor run away."""

from collections.abc import Callable, Iterator

import numpy as np

from fetsgan_jax.evaluation.checks.horizon import (
    has_long_series,
    longest_span,
    rows_in_day,
    spans,
)
from fetsgan_jax.evaluation.checks.shares import share_comparison, tail_levels, tail_rates
from fetsgan_jax.evaluation.estimates import Estimate, Groups
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.samples import Sample, Variable
from fetsgan_jax.evaluation.scores import ALL_COLUMNS, FALSE_ALARMS, Comparison, Score, judge, worst
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.evaluation.wording import (
    listed,
    number,
    percent,
    row_seconds,
    time_unit,
    which_series,
)
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.segments import owners, within
from fetsgan_jax.schema.time_grid import DAY

PEAK_SHARES = [0.05, 0.02, 0.01, 0.003, 0.001]
TAIL_VALUES = 20  # from which a tail is extrapolated
RUNAWAY, STALL, LEAP = 5, 3, 10  # the least multiples of the real extreme that count


def time_counter(pair: Pair) -> tuple[str, float]:
    """What rows are counted as, such as "hours", and how many of those the real data holds."""
    grid, rows = pair.schema.time_grid, len(pair.tables[0].timestamps)
    if pair.crowd or not row_seconds(grid) or grid.months or grid.step > DAY:
        return "rows", rows
    name, seconds = time_unit(min(rows * grid.step / 1000, max(grid.step, 3600)))
    if grid.step == DAY:
        name, seconds = "days", DAY
    return name, rows * grid.step / seconds


def duration_curve(pair: Pair, variable: Variable, sign: int) -> tuple[np.ndarray, Comparison]:
    """High levels, or low ones, and the time beyond them in a period as long as the real one."""
    name, count = time_counter(pair)
    found = tail_rates(
        pair.whole,
        Sample.level,
        variable,
        PEAK_SHARES,
        sign,
        lambda side, level, x: (
            f"{variable.name} is {side} {variable.value_text(level)} in {x} of "
            f"{number(round(count), 1)} {name}"
        ),
        show=lambda share: number(round(share * count, 0 if share * count >= 10 else 1), 1),
    )
    return sign * tail_levels(pair.whole[0], Sample.level, variable, PEAK_SHARES, sign), found


@check(
    "horizon",
    "Peaks",
    "error in the time spent beyond a level, or in the usual peak of a period",
    "Do not size capacity or estimate the risk of extremes from it.",
)
def peaks(pair: Pair) -> Score | None:
    if not has_long_series(pair):
        return None
    day = rows_in_day(pair)
    wanted = [day, 7 * day] if day > 2 else [16, 128]
    periods = [rows for rows in wanted if rows <= longest_span(pair) / 3]

    def usual_peak(sample: Sample, variable: Variable, rows: int) -> Estimate:
        starts = sample.starts(rows, stride=rows)
        values = sample.trimmed(Sample.level, variable)[starts[:, None] + np.arange(rows)]
        return sample.groups[starts].mean(np.fmax.reduce(values, 1))

    def compare(variable: Variable) -> Iterator[Comparison]:
        yield from (duration_curve(pair, variable, sign)[1] for sign in (1, -1))
        if periods:
            real, synthetic = (
                Estimate.joined([usual_peak(x, variable, rows) for rows in periods])
                for x in pair.whole
            )
            yield Comparison(
                variable.name,
                real,
                synthetic,
                0.25,
                lambda i, x: f"the peak of {variable.name} in {pair.span(periods[i])} averages {x}",
                variable.value_text,
                variable.spread,
            )

    # Neighbouring levels are passed in the same episodes, so they are far from separate tests.
    found = (x for variable in pair.measured if not variable.wanders for x in compare(variable))
    return judge(found, 10 * FALSE_ALARMS)


def find_spells(inside: np.ndarray, continues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row and the length of each spell of rows that are `inside` [rows].

    `continues` [rows] says which rows follow the one before without a break.
    """
    goes_on = inside & continues & np.r_[False, inside[:-1]]
    starts = np.flatnonzero(inside & ~goes_on)
    return starts, np.flatnonzero(inside & ~np.r_[goes_on[1:], False]) + 1 - starts


def _persistence(
    sample: Sample, inside: np.ndarray, lengths: np.ndarray
) -> tuple[Groups, np.ndarray, np.ndarray]:
    """Of the rows in a spell with so many rows left in their series: those whose spell lasts."""
    starts, sizes = find_spells(inside, sample.position > 0)
    groups = sample.groups[starts]
    lasting = (sizes[:, None] - lengths + 1).clip(0)
    possible = (sample.remaining[starts, None] - lengths + 1).clip(0, sizes[:, None])
    hits, counts = (np.hstack([groups.sums(x) for x in table.T]) for table in (lasting, possible))
    return groups, hits, counts


def _conditions(pair: Pair, variable: Variable) -> dict[str, Callable[[Sample], np.ndarray]]:
    """The states whose spells are compared, by how a sentence names them."""
    found: dict[str, Callable] = {"unchanged": lambda x: x.change(variable) == 0}
    found["blank"] = lambda x: np.isnan(x.rows[variable.name])
    if variable.column.special_values:
        name = listed([f"{value:.12g}" for value in variable.column.special_values]).replace(
            " and ", " or "
        )
        found[name] = lambda x: np.isin(x.rows[variable.name], variable.column.special_values)
    distribution = pair.whole[0].distribution(Sample.level, variable)
    if not variable.wanders and len(distribution):
        low, high = (distribution.levels([share])[0] for share in (0.15, 0.85))
        found[f"above {variable.value_text(high)}"] = lambda x: x.level(variable) > high
        found[f"at most {variable.value_text(low)}"] = lambda x: x.level(variable) <= low
    return found


@check(
    "horizon",
    "Spells",
    "error in the chance that a high, low, flat or blank spell goes on",
    "Do not estimate how long heatwaves, lulls or outages last from it.",
)
def spells(pair: Pair) -> Score | None:
    if not has_long_series(pair):
        return None
    lengths = np.array([4, *spans(pair, longest_span(pair, 2) // 4)])

    def compare(variable: Variable) -> Iterator[Comparison]:
        for state, condition in _conditions(pair, variable).items():
            masks = [condition(sample) for sample in pair.whole]
            # A handful of spells says nothing about their lengths.
            if min(np.sum(x[1:] & ~x[:-1]) for x in masks) < 10:
                continue
            tables = (
                _persistence(x, mask, lengths) for x, mask in zip(pair.whole, masks, strict=True)
            )
            yield share_comparison(
                variable.name, tuple(tables), 0.15, claim(f"when {variable.name} is {state}")
            )

    def claim(when: str) -> Callable[[int, str], str]:
        return lambda i, x: f"{when}, it stays so for {pair.span(lengths[i])} in {x} of the cases"

    return judge(x for variable in pair.measured for x in compare(variable))


def _far_beyond(real: np.ndarray, more: float, least: float) -> float:
    """A size that a sample `more` times as large as `real` should still not reach.

    The heavier the tail of the `real` sizes is, by Hill's estimate, the further out it lies.
    """
    top = np.sort(real[real > 0])[-TAIL_VALUES:]
    if not len(top):
        return 0.0
    weight = np.mean(np.log(top[1:] / top[0])) if len(top) > 1 else 0.0
    return float(top[-1] * max(least, (max(more, 1) / FALSE_ALARMS) ** min(weight, 2)))


def _times_larger(pair: Pair) -> float:
    return len(pair.tables[1].timestamps) / len(pair.tables[0].timestamps)


def _real_extreme(pair: Pair, sizes: np.ndarray, rows: np.ndarray, show: Callable) -> str:
    """A clause on the largest of `sizes`, which belong to these real `rows`."""
    if not pair.crowd:
        return f"the real data's most is {show(np.nanmax(sizes) if len(sizes) else 0)}"
    # Among many entities, the largest size is one entity's own.
    levels = pair.whole[0].distribution_of(sizes, rows).levels([1.0])
    return f"real series seldom pass {show(levels[0])}" if len(levels) else "real series do not"


def _share_of_series(rows: Rows, marked: np.ndarray) -> tuple[float, str]:
    """That have one of the `marked` rows; and that share in words, with where to find them."""
    places, count = np.unique(owners(rows.bounds)[marked]), len(rows.bounds) - 1
    words = f" in {percent(len(places) / count)} of the series{which_series(places)}"
    return len(places) / count, words if count > 1 else ""


def _flat_spells(rows: Rows, name: str) -> tuple[np.ndarray, np.ndarray]:
    continues = np.r_[False, within(rows.bounds)]
    return find_spells(continues & (np.diff(rows[name], prepend=np.nan) == 0), continues)


@check(
    "horizon",
    "Stalls",
    "share of series in which a column freezes for far longer than it ever does",
    "Part of it is frozen, and of no use.",
)
def stalls(pair: Pair) -> Score | None:
    def score(variable: Variable) -> Score:
        real = _flat_spells(pair.tables[0], variable.name)[1]
        limit = max(_far_beyond(real, _times_larger(pair), STALL), 24)
        starts, sizes = _flat_spells(pair.tables[1], variable.name)
        share, where = _share_of_series(pair.tables[1], starts[sizes > limit])
        if not share:
            return Score.of(ALL_COLUMNS, "no column stalls.", value=0, limit=0)
        first, usual = _flat_spells(pair.whole[0].rows, variable.name)
        text = (
            f"{variable.name} stalls{where}, and stays unchanged for up to "
            f"{pair.span(sizes.max())}; {_real_extreme(pair, 1.0 * usual, first, pair.span)}."
        )
        return Score.of(variable.name, text, value=share, limit=0)

    return worst([score(x) for x in pair.measured]) if has_long_series(pair) else None


@check(
    "horizon",
    "Runaway paths",
    "share of series that explode or die",
    "Drop those series before any use.",
)
def runaways(pair: Pair) -> Score | None:
    """Every synthetic row is read, as one path in a thousand can ruin a mean."""
    if not has_long_series(pair):
        return None
    found = [(_runaway_paths if x.wanders else _runaway_values)(pair, x) for x in pair.measured]
    found += [_leaps(pair, variable) for variable in pair.measured if variable.log]
    none = Score.of(ALL_COLUMNS, "no path runs away.", value=0, limit=0)
    return worst([x for x in found if x] or [none])


def _runaway_paths(pair: Pair, variable: Variable) -> Score | None:
    """Paths that move from their start many times as far as the real data does in that time."""
    real, rows = pair.whole[0], pair.tables[1]
    length = int(np.diff(rows.bounds).max())
    steps = max(min(length, real.usual_run) - 1, 1)
    starts, path = real.starts(steps + 1), real.path(variable)
    usual = path[starts + steps] - path[starts]
    by_chance = 3 * variable.step * np.sqrt(length)
    limit = RUNAWAY * max(np.abs(usual).max(initial=0) * length / (steps + 1), by_chance)
    level = variable.level(rows[variable.name])
    moves = level - rows.spread(level[rows.bounds[:-1]])
    share, where = _share_of_series(rows, np.abs(moves) > limit)
    if not share:
        return None
    furthest = moves[np.nanargmax(np.abs(moves))]
    sign = np.sign(furthest)
    real_side = _real_extreme(pair, sign * usual, starts, lambda x: variable.change_text(sign * x))
    text = (
        f"{variable.name} runs away{where}, and its change from the "
        f"start reaches {variable.change_text(furthest)}; {real_side}."
    )
    return Score.of(variable.name, text, value=share, limit=0)


def _leaps(pair: Pair, variable: Variable) -> Score | None:
    """Single steps of a price that are many times any real one, as when it dies and comes back."""
    real, synthetic = (
        np.abs(variable.level(x[variable.name]) - variable.level(x.previous(variable.name)))
        for x in pair.tables
    )
    # The largest return of a sample grows about as the cube root of its size.
    limit = LEAP * max(_times_larger(pair), 1) ** (1 / 3) * np.nanmax(real, initial=0)
    share, where = _share_of_series(pair.tables[1], synthetic > limit)
    if not share:
        return None

    def factor(size: float) -> str:
        return number(np.exp(min(size, 700)))

    usual = pair.whole[0].change_size(variable)
    text = (
        f"{variable.name} leaps{where}, by a factor of up to {factor(np.nanmax(synthetic))} in one "
        f"step; {_real_extreme(pair, usual, np.arange(len(usual)), factor)}."
    )
    return Score.of(variable.name, text, value=share, limit=0)


def _runaway_values(pair: Pair, variable: Variable) -> Score | None:
    """Values many times as far from the middle as any real one."""
    real, synthetic = (
        variable.level(rows[variable.name]) - variable.centre for rows in pair.tables
    )
    limit = max(_far_beyond(np.abs(real), _times_larger(pair), RUNAWAY), RUNAWAY * variable.spread)
    share, where = _share_of_series(pair.tables[1], np.abs(synthetic) > limit)
    if not share:
        return None
    furthest = synthetic[np.nanargmax(np.abs(synthetic))]
    sign, values = np.sign(furthest), pair.whole[0].level(variable)
    real_side = _real_extreme(
        pair, sign * values, np.arange(len(values)), lambda x: variable.value_text(sign * x)
    )
    text = (
        f"{variable.name} runs away{where}, and reaches "
        f"{variable.value_text(variable.centre + furthest)}; {real_side}."
    )
    return Score.of(variable.name, text, value=share, limit=0)
