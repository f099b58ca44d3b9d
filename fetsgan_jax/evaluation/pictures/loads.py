"""For long series with a range of their own: profiles, duration curves and peaks."""

import numpy as np

from fetsgan_jax.evaluation.checks import cycles
from fetsgan_jax.evaluation.checks.extremes import duration_curve, time_counter
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.pictures.charts import (
    COLOURS,
    Axis,
    Line,
    Picture,
    Section,
    Table,
    both_lines,
    chart,
    named_ticks,
    percent_ticks,
    titled,
)
from fetsgan_jax.evaluation.samples import Sample, Variable
from fetsgan_jax.evaluation.wording import number
from fetsgan_jax.schema.time_grid import YEAR

MOST_COLUMNS = 4
FLAT = 0.1  # spreads; a profile that stays so near its mean is not drawn
SHARES = np.r_[0.001, 0.003, 0.01, 0.025, np.linspace(0.05, 0.95, 19), 0.99, 0.999]
AXES = {
    "day": (cycles.DAILY, {hour: f"{hour:02}:00" for hour in range(0, 24, 6)}),
    "week": (cycles.WEEKLY, {i: day[:3] for i, day in enumerate(cycles.WEEKDAYS)}),
    "year": (cycles.YEARLY, {i: cycles.MONTHS[i][:3] for i in range(0, 12, 2)}),
}


def section(pair: Pair, variables: list[Variable]) -> Section | None:
    variables = [variable for variable in variables if not variable.wanders][:MOST_COLUMNS]
    if not variables or not pair.long or not pair.dated:
        return None
    shown = cycles.cycles_of(pair)
    if min(np.ptp(x.rows.timestamps) for x in pair.whole) > 0.9 * YEAR:
        shown.append(cycles.YEARLY)
    pictures = []
    for variable in variables:
        pictures += _duration_curve(pair, variable)
        for name, (cycle, ticks) in AXES.items():
            if cycle in shown:
                axis = Axis("", named_ticks({float(x): text for x, text in ticks.items()}))
                pictures += _profile(
                    pair, variable, cycle, f"{variable.name}: through the {name}", axis
                )
    about = (
        "A duration curve shows for how much of the time a column is above each level. A profile "
        "shows its mean at each hour, weekday or month."
    )
    return Section("Profiles and duration curves", about, pictures, _peaks(pair, variables))


def _profile(
    pair: Pair, variable: Variable, cycle: cycles.Cycle, caption: str, x: Axis
) -> list[Picture]:
    means = [
        cycles.profile(side, side.trimmed(Sample.level, variable), cycle, centred=False).value
        for side in pair.whole
    ]
    if not any(
        np.nanmax(np.abs(x - np.nanmean(x))) > FLAT * variable.spread
        for x in means
        if np.isfinite(x).any()
    ):
        return []
    lines = both_lines(np.arange(len(cycle.parts)), means)
    return chart(caption, lines, x, Axis(titled(variable.name, variable.unit)))


def _duration_curve(pair: Pair, variable: Variable) -> list[Picture]:
    lines = [
        Line(SHARES, side.distribution(Sample.level, variable).quantiles(1 - SHARES), colour)
        for side, colour in zip(pair.whole, COLOURS, strict=True)
    ]
    x, y = Axis("share of the time", percent_ticks), Axis(titled(variable.name, variable.unit))
    return chart(f"{variable.name}: duration curve", lines, x, y)


def _peaks(pair: Pair, variables: list[Variable]) -> list[Table]:
    name, count = time_counter(pair)
    rows: list[list] = []
    for variable in variables:
        levels, found = duration_curve(pair, variable, 1)
        for i, level in enumerate(levels):
            figures = tuple(found.show(x.value[i]) for x in (found.real, found.synthetic))
            if not found.is_hidden(i) and np.isfinite(found.real.value[i]):
                rows.append([variable.name, variable.value_text(level), figures])
    caption = f"Peaks: the {name} above a level, out of {number(round(count), 1)}."
    return [Table(caption, ["", "Above", name.capitalize()], rows)] if rows else []
