"""For a table of many entities: survival, visits, courses and transitions."""

import numpy as np

from fetsgan_jax.evaluation.checks import lives
from fetsgan_jax.evaluation.checks.shares import States
from fetsgan_jax.evaluation.checks.states import transition_counts, varying_states
from fetsgan_jax.evaluation.pairs import GAP, Pair
from fetsgan_jax.evaluation.pictures.charts import (
    COLOURS,
    Axis,
    Line,
    Picture,
    Section,
    Table,
    both_lines,
    chart,
    date_ticks,
    named_ticks,
    percent_ticks,
    titled,
)
from fetsgan_jax.evaluation.samples import Sample, Variable
from fetsgan_jax.evaluation.wording import percent
from fetsgan_jax.schema.privacy import CROWD
from fetsgan_jax.schema.segments import positions

MOST_COHORTS, MOST_COURSES, MOST_TABLES, MOST_STATES, MOST_STEPS = 4, 3, 4, 8, 200
SHARES = np.linspace(0.025, 0.975, 39)
SERIES = Axis("share of the series", percent_ticks, shows=(0, 1))


def section(pair: Pair, variables: list[Variable]) -> Section | None:
    if not pair.crowd or len(pair.synthetic.lengths) < CROWD:
        return None
    pictures = [x for cohort in lives.cohorts(pair)[:MOST_COHORTS] for x in _survival(pair, cohort)]
    pictures += _last_dates(pair) + _gaps(pair)
    few_valued = {states.column for states in varying_states(pair)}
    steady = [x for x in variables if not x.wanders and x.name not in few_valued]
    pictures += [x for variable in steady[:MOST_COURSES] for x in _course(pair, variable)]
    tables = [_transitions(pair, x) for x in varying_states(pair) if len(x.values) <= MOST_STATES]
    tables.sort(key=lambda table: -len(table.rows))
    about = (
        "A survival curve shows the share of the series that last longer than each length. Nothing "
        f"here rests on fewer than {CROWD} real series, so curves stop short of the last few."
    )
    return Section("Entities", about, pictures, tables[:MOST_TABLES])


def _shares_above(values: tuple[np.ndarray, np.ndarray]) -> list[Line]:
    """From [entities] for each side. Nothing is drawn where all are alike."""
    lines = []
    for own, colour in zip(map(lives.of_entities, values), COLOURS, strict=True):
        shares = SHARES[np.minimum(SHARES, 1 - SHARES) * len(own) >= CROWD]
        lines.append(Line(own.quantiles(shares), 1 - shares, colour))
    return lines if any(len(line.x) and np.ptp(line.x) for line in lines) else []


def _survival(pair: Pair, cohort: lives.Cohort) -> list[Picture]:
    unit, size = lives.duration_unit(pair)
    in_time = pair.timed and pair.schema.time_grid.irregular

    def lengths(sample: Sample) -> np.ndarray:
        found = lives.durations(sample) / size if in_time else sample.lengths
        return np.where(cohort.members(sample), found, np.nan)

    x = Axis(f"{unit or pair.schema.time[0]} from the first row to the last" if in_time else "rows")
    return chart(f"Survival of {cohort.name}", _shares_above(pair.both(lengths)), x, SERIES)


def _last_dates(pair: Pair) -> list[Picture]:
    if not pair.dated:
        return []
    lines = _shares_above(pair.both(lambda x: x.local_time[x.rows.bounds[1:] - 1]))
    return chart("Series with a row after each date", lines, Axis("", date_ticks), SERIES)


def _gaps(pair: Pair) -> list[Picture]:
    gap = next((variable for variable in pair.variables if variable.name == GAP), None)
    if gap is None:
        return []
    visits, lines = np.arange(1, lives.VISITS + 1), []
    for sample, colour in zip(pair.sides, COLOURS, strict=True):
        gaps = (lives.of_entities(lives.gaps_before(sample, visit)) for visit in visits.tolist())
        low, middle, high = np.transpose([x.quantiles([0.25, 0.5, 0.75]) for x in gaps])
        lines += [Line(visits, low, colour, high), Line(visits, middle, colour)]
    x = Axis("gap", named_ticks({float(i + 1): name for i, name in enumerate(lives.ORDINALS)}))
    y = Axis(gap.unit or pair.schema.time[0])
    return chart("Gaps: median and middle half", lines, x, y)


def _course(pair: Pair, variable: Variable) -> list[Picture]:
    """The mean at each row of a life."""
    if pair.long and pair.dated:  # its profiles say more
        return []
    steps = int(min(lives.of_entities(pair.real.lengths * 1.0).quantiles([0.9])[0], MOST_STEPS))

    def means(sample: Sample) -> np.ndarray:
        values, row = sample.trimmed(Sample.level, variable), positions(sample.rows.bounds)
        used = ~np.isnan(values) & (row < steps)
        groups = sample.groups[used]
        return groups.ratio(
            *(groups.table(row[used], steps, x) for x in (values[used], None))
        ).value

    lines = both_lines(np.arange(steps) + 1, pair.both(means))
    y = Axis(titled(variable.name, variable.unit))
    return chart(f"{variable.name}: mean at each row", lines, Axis("row of the series"), y)


def _transitions(pair: Pair, states: States) -> Table:
    def shares(sample: Sample) -> list[str]:
        groups, hits, counts = transition_counts(sample, states)
        found = groups.share(hits, counts)
        hidden = np.broadcast_to(found.hidden, found.value.shape)
        return [
            "none" if not size else "few" if few or np.isnan(share) else percent(share)
            for share, size, few in zip(found.value, found.size, hidden, strict=True)
        ]

    cells, count = list(zip(*pair.both(shares), strict=True)), len(states.names)
    return Table(
        f"Transitions of {states.column}: the share of the steps from each state to each.",
        ["", *(f"to {name}" for name in states.names)],
        [[f"from {x}", *cells[i * count : (i + 1) * count]] for i, x in enumerate(states.names)],
    )
