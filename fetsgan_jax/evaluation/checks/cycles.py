"""Whether values keep to the day, the week and the year as the real ones do."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fetsgan_jax.evaluation.checks.shares import share_comparison, states_of
from fetsgan_jax.evaluation.estimates import Estimate
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.samples import Sample, Variable, View, remembered
from fetsgan_jax.evaluation.scores import (
    FALSE_ALARMS,
    Comparison,
    NotJudged,
    Score,
    excess,
    judge,
    small_effect,
    with_figure,
    worst,
)
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.evaluation.wording import counted, percent
from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.time_grid import DAY, HOUR, WEEK, YEAR

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
QUIET = 0.05  # of a column's range; an hour whose values span less is settled by the clock


class Cycle(NamedTuple):
    seconds: float
    parts: list[str]  # as a sentence names them
    part_of: Callable[[np.ndarray], np.ndarray]  # from local times; -1 for none


def _hour(times: np.ndarray) -> np.ndarray:
    return (times % DAY // HOUR).astype(int)


def _weekday(times: np.ndarray) -> np.ndarray:
    return ((times // DAY + 3) % 7).astype(int)  # 1970 began on a Thursday


def _weekend_hour(times: np.ndarray) -> np.ndarray:
    return np.where(_weekday(times) >= 5, _hour(times), -1)


def _months(times: np.ndarray) -> np.ndarray:
    """Since 1970."""
    return np.floor(times).astype("M8[s]").astype("M8[M]").astype(int)


DAILY = Cycle(DAY, [f"at {hour:02}:00" for hour in range(24)], _hour)
WEEKLY = Cycle(WEEK, [f"on {day}s" for day in WEEKDAYS], _weekday)
WEEKENDS = Cycle(WEEK, [f"{hour} on weekends" for hour in DAILY.parts], _weekend_hour)
YEARLY = Cycle(YEAR, [f"in {month}" for month in MONTHS], lambda times: _months(times) % 12)


@remembered
def _parts(sample: Sample, part_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return part_of(sample.local_time)


def cycles_of(pair: Pair, turns: float = 0.9) -> list[Cycle]:
    """The short cycles that the rows resolve, and of which both sides hold so many `turns`."""
    if not pair.dated or pair.schema.time_grid.months:
        return []
    span = min(np.ptp(x.rows.timestamps) for x in pair.sides)
    hourly, daily = (len(np.unique(_parts(pair.real, x))) > 2 for x in (_hour, _weekday))
    resolved = [(DAILY, hourly), (WEEKLY, daily), (WEEKENDS, hourly and daily)]
    return [cycle for cycle, seen in resolved if seen and span >= turns * cycle.seconds]


def profile(sample: Sample, values: np.ndarray, cycle: Cycle, *, centred: bool) -> Estimate:
    """[parts]: the mean of `values` [rows] in each part, less the overall mean if `centred`."""
    parts, known = _parts(sample, cycle.part_of), ~np.isnan(values)
    used, count = known & (parts >= 0), len(cycle.parts)
    groups, values = sample.groups, np.nan_to_num(values)
    counts, sums = (groups[used].table(parts[used], count, x) for x in (None, values[used]))
    if not centred:
        return groups.ratio(sums, counts)
    overall = groups.sums(known), groups.sums(values)
    return groups.estimate(lambda n, x, rows, total: x / n - total / rows, counts, sums, *overall)


def _needs_times(pair: Pair) -> None:
    if pair.schema.time_grid.dated and not pair.timed:
        raise NotJudged("the synthetic data has no times")


@check(
    "calendar,horizon",
    "Daily and weekly profiles",
    "largest error of an hour's or a weekday's mean, in real spreads",
    "Anything that depends on the hour or the weekday will be off.",
    if_gross="Check that the generator was given the time, and in the real time zone.",
)
def calendar(pair: Pair) -> Score | None:
    def compare(variable: Variable, cycle: Cycle, view: View) -> Comparison:
        sizes = view is Sample.change_size
        name = f"the size of a change in {variable.name}" if sizes else variable.signal_name
        return Comparison(
            variable.name,
            *pair.both(lambda x: profile(x, x.trimmed(view, variable), cycle, centred=True)),
            0.2,
            lambda i, x: f"{name} {cycle.parts[i]} differs from its average by {x}",
            variable.change_text,
            variable.signal_spread,
        )

    _needs_times(pair)
    return judge(
        compare(variable, cycle, view)
        for variable in pair.measured
        for cycle in cycles_of(pair)
        for view in ([Sample.signal, Sample.change_size] if variable.wanders else [Sample.signal])
    )


@check(
    "calendar,horizon",
    "Opening hours",
    "largest error in an hour's or a weekday's share of the rows",
    "It has rows at the wrong times.",
)
def opening_hours(pair: Pair) -> Score | None:
    def compare(cycle: Cycle) -> Comparison:
        tables = pair.both(
            lambda x: (
                x.groups,
                x.groups.table(_parts(x, cycle.part_of), len(cycle.parts)),
                x.groups.sums(),
            )
        )
        found = share_comparison(
            pair.schema.time[0],
            tables,
            small_effect,
            lambda i, x: f"the share of rows {cycle.parts[i]} is {x}",
            words=("too low", "too high"),
            rare=False,
        )
        # On a fixed beat, a closed hour is closed by rule and not by chance.
        return dataclasses.replace(found, share=pair.schema.time_grid.irregular)

    _needs_times(pair)
    return judge(compare(cycle) for cycle in cycles_of(pair, turns=4) if cycle is not WEEKENDS)


@check(
    "calendar,horizon",
    "Quiet hours",
    "share of days with a large value in an hour that has none, such as solar power at night",
    "It has values that are impossible at their time of day.",
)
def quiet_hours(pair: Pair) -> Score | None:
    if pair.crowd or DAILY not in cycles_of(pair):  # among many, the largest value is one person's
        return None
    steady = [variable for variable in pair.measured if not variable.wanders]
    found = [x for variable in steady if (x := _quiet_hours(pair, variable, len(steady)))]
    return worst(found) if found else None


def _quiet_hours(pair: Pair, variable: Variable, tests: int) -> Score | None:
    values, hours = pair.real.level(variable), _parts(pair.real, _hour)
    low, high = pair.real.distribution(Sample.level, variable).quantiles([0.01, 0.99])
    by_hour = pd.Series(values).groupby(hours)
    tops = by_hour.max()[by_hour.count() >= 28]
    quiet = tops[tops < low + QUIET * (high - low)]
    # Hours can be called quiet only after many days, and beside hours that are usually busy.
    busy = by_hour.median().max() > low + 4 * QUIET * (high - low)
    if not len(quiet) or not busy or np.ptp(pair.real.rows.timestamps) < 2 * WEEK:
        return None
    # The hours at dawn and dusk are quiet only just, and must not set the level for the night.
    margin = 0.02 * (high - low)
    limits = (2 * quiet - low + margin).reindex(range(24), fill_value=np.inf).to_numpy()

    def days_over(sample: Sample) -> np.ndarray:
        over = sample.level(variable) > limits[_parts(sample, _hour)]
        days = np.unique(sample.entity * 2**32 + sample.local_time // DAY, return_inverse=True)[1]
        return np.bincount(days, over) > 0

    real, synthetic = pair.both(days_over)
    # A level this far above the real ones is passed much more seldom than the largest real one.
    score = excess(synthetic, real, tests=tests, weight=10)
    inside = np.isfinite(limits[_parts(pair.synthetic, _hour)])
    largest = np.nanmax(pair.synthetic.level(variable)[inside], initial=low)
    text = (
        f"{variable.name} reaches {variable.value_text(largest)} in the quietest "
        f"{counted(len(quiet), 'hours')} of the day, and is too high then on "
        f"{percent(score.value)} of the days; the real data reaches "
        f"{variable.value_text(quiet.max())}."
    )
    return with_figure(score, variable.name, text)


def monthly_means(sample: Sample, values: np.ndarray) -> pd.DataFrame:
    """[years of each series, 12]: the means of `values` [rows]. A month begun or cut off is NaN."""
    months = _parts(sample, _months)
    series = np.zeros_like(months) if sample.groups.crowd else sample.entity
    cells = pd.Series(values).groupby([series, months]).agg(["mean", "count"])
    means = cells["mean"][cells["count"] >= cells["count"].median() / 2]
    series, months = (means.index.get_level_values(i) for i in (0, 1))
    by_year = means.set_axis(pd.MultiIndex.from_arrays([series, months // 12, months % 12]))
    return by_year.unstack().reindex(columns=range(12))


@check(
    "horizon",
    "Yearly profile",
    "largest error of a month's mean, in real spreads",
    "Its seasons are wrong, so do not use it for a month's or a year's totals.",
)
def seasons(pair: Pair) -> Score | None:
    if not pair.dated or np.ptp(pair.tables[0].timestamps) < YEAR / 4 or not pair.long:
        return None
    if np.ptp(pair.tables[0].timestamps) < 1.95 * YEAR:
        raise NotJudged("the real data holds under two years")
    if np.ptp(pair.tables[1].timestamps) < YEAR / 2:
        raise NotJudged("the synthetic data covers under half a year")
    # The months' errors are taken at their widest, which leaves room for a looser test.
    found = (x for variable in pair.measured for x in _seasons(pair, variable))
    return judge(found, 10 * FALSE_ALARMS)


def _seasons(pair: Pair, variable: Variable) -> Iterator[Comparison]:
    """A month's mean is as uncertain as it differs from one real year to the next."""
    tables = [monthly_means(x, x.trimmed(Sample.signal, variable)) for x in pair.whole]
    shared = (tables[0].count() > 0) & (tables[1].count() > 0)
    freedoms = [(table.count() - 1).clip(lower=0).sum() for table in tables]
    if freedoms[0] < 6 or shared.sum() < 3:
        return
    real, synthetic = (table.var().mean() for table in tables)
    usual = np.fmax(real, min(synthetic, 4 * real))  # few real years may have been calm by chance

    def compare(weights: np.ndarray, variances: np.ndarray, claim: Callable) -> Comparison:
        """Of sums of the months' means with `weights` [months, features]."""
        found = []
        for table, freedom in zip(tables, freedoms, strict=True):
            means, years = table.mean().where(shared), table.count().clip(lower=1).to_numpy()
            value = np.nan_to_num(means - means.mean()) @ weights
            value[(weights[~shared] != 0).any(0)] = np.nan
            error = np.sqrt((variances / years) @ np.square(weights))
            size = np.full(len(value), years.mean())
            found.append(Estimate(value, error[None], size, min(freedom, freedoms[0]) * 0.75))
        unit = variable.signal_spread
        return Comparison(
            variable.name, found[0], found[1], 0.25, claim, variable.change_text, unit
        )

    name = variable.signal_name
    yield compare(
        np.eye(12),
        np.fmax(tables[0].var().to_numpy(), usual),
        lambda i, x: f"{name} {YEARLY.parts[i]} differs from its average by {x}",
    )
    # The year's main wave shows a fault that no single month does. Its error is wider where
    # neighbouring months are alike.
    departures = np.nan_to_num((tables[0] - tables[0].mean()).to_numpy()).ravel()
    alike = np.clip(departures[1:] @ departures[:-1] / (departures @ departures or 1), 0, 1)
    yield compare(
        np.cos(2 * np.pi * (np.arange(12)[:, None] - [0, 3]) / 12) / 3,
        np.full(12, usual * (1.1 + 2 * alike)),
        lambda i, x: f"{name} swings by {x} from {MONTHS[3 * i + 6]} to {MONTHS[3 * i]}",
    )


@check(
    "calendar,horizon",
    "Fixed dates",
    "share of the dates that have a rare label in every real year, and lack it",
    "Its holidays fall on the wrong days.",
)
def fixed_dates(pair: Pair) -> Score | None:
    if not pair.dated or pair.crowd or np.ptp(pair.tables[0].timestamps) < 1.95 * YEAR:
        return None
    columns = [c for c in pair.schema.columns if c.labels and c.name in pair.synthetic.rows.values]
    found = [x for column in columns for x in _fixed_dates(pair, column)]
    return worst(found) if found else None


def _fixed_dates(pair: Pair, column: Column) -> Iterator[Score]:
    def marked_days(sample: Sample, code: float) -> pd.Series:
        """For each day of each series, by month and day: whether it has the label."""
        marked = pd.Series(sample.rows[column.name] == code)
        days = marked.groupby([sample.entity, sample.local_time // DAY]).mean() > 0
        dates = pd.to_datetime(days.index.get_level_values(1), unit="D")
        return days.set_axis(100 * dates.month + dates.day)

    states = states_of(pair, column)
    for code, name in zip(states.values, states.names, strict=True) if states else ():
        if np.mean(pair.whole[0].rows[column.name] == code) > 0.1:
            continue
        real = marked_days(pair.whole[0], code)
        years = real.groupby(level=0).agg(["all", "count"])
        dates = years.index[years["all"] & (years["count"] >= 2)]
        # A run of dates is one coincidence. The bound on their chance is a Poisson one.
        runs, expected = (
            np.sum(np.diff(dates, prepend=-9) > 1),
            np.sum(real.mean() ** years["count"][years["count"] >= 2]),
        )
        if not runs or np.prod(expected / np.arange(1, runs + 1)) > FALSE_ALARMS:
            continue
        kept = marked_days(pair.whole[1], code)
        if len(kept := kept[kept.index.isin(dates)]) < 3:
            continue
        date = kept.groupby(level=0).mean().idxmin()
        text = (
            f"{column.name} is {name} on {date % 100} {MONTHS[date // 100 - 1]} in "
            f"{percent(kept[[date]].mean())} of the years; in the real data it is in every year."
        )
        yield Score.of(column.name, text, value=float(1 - kept.mean()), limit=0.5)
