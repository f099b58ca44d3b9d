"""Whether entities start, last and end as the real ones do, overall and in each group."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fetsgan_jax.evaluation import wording
from fetsgan_jax.evaluation.checks.dependence import Table, correlations, pairwise
from fetsgan_jax.evaluation.checks.shares import (
    Items,
    distribution_gap,
    state_shares,
    states_of,
)
from fetsgan_jax.evaluation.disclosure import Distribution
from fetsgan_jax.evaluation.pairs import GAP, Pair
from fetsgan_jax.evaluation.samples import Sample, Variable, ranks, remembered
from fetsgan_jax.evaluation.scores import (
    Comparison,
    Score,
    excess,
    judge,
    small_effect,
    with_figure,
)
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.schema.columns import NUMBERS, Column
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.segments import positions

MOST_COHORTS, SMALLEST_COHORT = 12, 20
VISITS = 6  # whose gaps are compared one by one
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
PerEntity = Callable[[Sample], np.ndarray]  # gives [entities]


class Cohort(NamedTuple):
    """Entities that share a static value."""

    name: str  # as a sentence names them
    members: PerEntity


def first_values(name: str, sample: Sample) -> np.ndarray:
    return sample.rows[name][sample.rows.bounds[:-1]]


def last_values(name: str, sample: Sample) -> np.ndarray:
    return sample.rows[name][sample.rows.bounds[1:] - 1]


def _among(name: str, low: float, high: float, sample: Sample) -> np.ndarray:
    values = first_values(name, sample)
    return (values >= low) & (values <= high)


@remembered
def cohorts(pair: Pair) -> list[Cohort]:
    """All entities, those with each static label, and the upper half by each static number."""
    found, halves = [], []
    for column in pair.columns(static=True):
        name = column.name
        if states := states_of(pair, column, most=6):
            for value, label in zip(states.values, states.names, strict=True):
                members = partial(_among, name, value, value)
                found.append(Cohort(f"the series whose {name} is {label}", members))
        elif column.kind in NUMBERS:
            for middle in of_entities(first_values(name, pair.real)).levels([0.5]):
                text = f"the series whose {name} is {wording.number(middle)} or more"
                halves.append(Cohort(text, partial(_among, name, middle, np.inf)))
    count = len(pair.real.lengths)
    large = [
        x for x in found + halves if SMALLEST_COHORT <= x.members(pair.real).sum() < 0.9 * count
    ]
    everyone = Cohort("the series", lambda sample: np.ones(len(sample.lengths), bool))
    return [everyone, *large[:MOST_COHORTS]]


def of_entities(values: np.ndarray) -> Distribution:
    """Of one value for each entity."""
    return Distribution(values, np.arange(len(values)))


def _by_cohort(
    pair: Pair,
    column: str,
    fact: PerEntity,
    claim: Callable[[float], str],
    among: list[Cohort] | None = None,
) -> Iterator[Comparison]:
    """The distribution of a fact in each cohort. `claim` says that the fact is above a level."""
    facts = pair.both(fact)

    def compare(cohort: Cohort) -> Comparison:
        real, synthetic = (
            Items(np.where(cohort.members(sample), values, np.nan), sample.entity_groups)
            for sample, values in zip(pair.sides, facts, strict=True)
        )
        return distribution_gap(
            column,
            (real, synthetic),
            of_entities(real.values),
            0.1,
            lambda level, x: f"{claim(level)} in {x} of {cohort.name}",
        )

    return map(compare, among or cohorts(pair))


def durations(sample: Sample) -> np.ndarray:
    """[entities]: the time from the first row to the last."""
    return last_values("@time", sample) - first_values("@time", sample)


def duration_unit(pair: Pair) -> tuple[str, float]:
    """The unit in which lives are told, and its size."""
    if not pair.dated:
        return "", 1.0
    return wording.time_unit(float(durations(pair.real).mean()) / 3)


@check(
    "entities",
    "Lengths and survival",
    "largest gap between survival curves, overall or in a group",
    "Do not estimate survival or churn from it. Expect this if a length was asked for.",
)
def lengths(pair: Pair) -> Score | None:
    if not pair.crowd:
        return None
    found = [
        *_by_cohort(
            pair,
            "length",
            lambda x: x.lengths.astype(float),
            lambda level: f"there are more than {wording.counted(np.floor(level), 'rows')}",
        )
    ]
    if pair.timed and pair.schema.time_grid.irregular:
        (unit, size), time = duration_unit(pair), pair.schema.time[0]
        found += _by_cohort(
            pair,
            time,
            lambda x: durations(x) / size,
            lambda level: f"{time} spans more than {wording.number(level)} {unit}".strip(),
        )
    return judge(found)


@check(
    "entities",
    "Static values",
    "largest gap in a static column's distribution, or in a correlation with it",
    "Comparisons between groups will be off. Expect this if a static value was given.",
)
def static(pair: Pair) -> Score | None:
    columns = pair.columns(static=True)
    if not columns or not pair.crowd:
        return None

    def compare(column: Column) -> Iterator[Comparison]:
        name = column.name
        if states := states_of(pair, column):
            yield state_shares(
                states,
                pair.both(lambda x: Items(first_values(name, x), x.entity_groups)),
                small_effect,
                lambda label, x: f"{name} is {label} in {x} of the series",
            )
        elif column.kind in NUMBERS:
            yield from _by_cohort(
                pair,
                name,
                partial(first_values, name),
                lambda level: f"{name} is above {wording.number(level, abs(level) / 1e6)}",
                cohorts(pair)[:1],
            )

    return judge([x for column in columns for x in compare(column)] + _static_links(pair))


def _static_links(pair: Pair) -> list[Comparison]:
    """Correlations of the static numbers with one another, and with each column's mean."""

    def mean_of(name: str, sample: Sample) -> np.ndarray:
        values = sample.rows[name]
        with np.errstate(invalid="ignore"):
            counts = np.bincount(sample.entity, ~np.isnan(values))
            return np.bincount(sample.entity, np.nan_to_num(values)) / counts

    ordered = [c.name for c in pair.columns(static=True) if len(c.labels) <= 2]
    facts: dict[str, PerEntity] = {name: partial(first_values, name) for name in ordered}
    facts |= {f"the mean of {x.name}": partial(mean_of, x.name) for x in pair.measured}
    if not ordered or len(facts) < 2:
        return []
    real, synthetic = pair.both(
        lambda x: correlations(
            Table(np.column_stack([ranks(fact(x)) for fact in facts.values()]), x.entity_groups)
        )
    )
    found = pairwise(
        real,
        synthetic,
        list(facts),
        0.15,
        lambda a, b, x: f"the correlation between {a} and {b} is {x}",
    )
    return list(found)[: len(ordered)]


def _at_one_end(pair: Pair, end: str, values: Callable[[str, Sample], np.ndarray]) -> Score | None:
    def compare(variable: Variable) -> Iterator[Comparison]:
        return _by_cohort(
            pair,
            variable.name,
            partial(values, variable.name),
            lambda level: (
                f"the {end} value of {variable.name} is above {variable.value_text(level)}"
            ),
        )

    if not pair.crowd:
        return None
    found = [x for variable in pair.measured if not variable.wanders for x in compare(variable)]
    if pair.dated and not _continues(pair):
        grid = pair.schema.time_grid
        day = wording.time_unit(float(np.ptp(pair.real.rows.timestamps)) / 20)[1]  # or less
        found += _by_cohort(
            pair,
            pair.schema.time[0],
            lambda x: values("@time", x) // day,
            lambda level: f"the {end} row is after {wording.moment(level * day, grid)}",
            cohorts(pair)[:1],
        )
    return judge(found)


def _continues(pair: Pair) -> bool:
    """Whether the synthetic series were made for another period than the real one."""
    real, firsts = pair.tables[0].timestamps, first_values("@time", pair.synthetic)
    before = last_values("@time", pair.synthetic) < real.min()
    return bool(np.mean((firsts > real.max()) | before) > 0.5)


@check(
    "entities",
    "First rows",
    "largest gap between distribution functions, overall or in a group",
    "Its entities start in the wrong condition or at the wrong time.",
)
def starts(pair: Pair) -> Score | None:
    return _at_one_end(pair, "first", first_values)


@check(
    "entities",
    "Last rows",
    "largest gap between distribution functions, overall or in a group",
    "Do not learn from it what comes before a death, a failure or a departure.",
)
def endings(pair: Pair) -> Score | None:
    return _at_one_end(pair, "last", last_values)


def gaps_before(sample: Sample, visit: int) -> np.ndarray:
    """[entities]: the gap before the row that has `visit` rows before it; NaN if there is none."""
    found = np.full(len(sample.lengths), np.nan)
    rows = np.flatnonzero(positions(sample.rows.bounds) == visit)
    found[sample.entity[rows]] = sample.rows[GAP][rows]
    return found


@check(
    "entities",
    "Gaps by visit",
    "largest gap between distribution functions",
    "Do not use it for schedules or for the time to a next event.",
)
def visit_gaps(pair: Pair) -> Score | None:
    gap = next((variable for variable in pair.variables if variable.name == GAP), None)
    if gap is None or not pair.crowd:
        return None

    def compare(visit: int) -> Iterator[Comparison]:
        subject = f"the {ORDINALS[visit - 1]} gap in {pair.schema.time[0]}"
        return _by_cohort(
            pair,
            GAP,
            partial(gaps_before, visit=visit),
            lambda level: f"{subject} is over {gap.value_text(level)}",
            cohorts(pair)[:1],
        )

    return judge(x for visit in range(1, VISITS + 1) for x in compare(visit))


@check(
    "entities",
    "End date",
    "share of series with rows after the end of the real data",
    "Cut it at the real end before comparing totals.",
)
def end_date(pair: Pair) -> Score | None:
    if not pair.timed or not pair.crowd or _continues(pair):
        return None
    if not (pair.dated or pair.schema.time_grid.irregular):  # `lengths` judges a count of rows
        return None

    def ends(rows: Rows) -> np.ndarray:
        return rows.timestamps[rows.bounds[1:] - 1]

    real, synthetic = map(ends, pair.tables)
    # A little is allowed, as the last real row need not fall on the extract's last day.
    end = real.max() + 0.01 * np.ptp(pair.tables[0].timestamps)
    score = excess(synthetic > end, real > end, matters=0.01)
    shown = wording.moment(of_entities(real).quantiles([1.0])[0], pair.schema.time_grid)
    text = (
        f"{pair.schema.time[0]} passes the end of the real data in {wording.percent(score.value)} "
        f"of the series; the last real series end soon after {shown}."
    )
    return with_figure(score, pair.schema.time[0], text)
