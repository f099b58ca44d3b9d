"""For each column: example series, its distribution and its autocorrelation."""

import numpy as np

from fetsgan_jax.evaluation import copies
from fetsgan_jax.evaluation.checks.horizon import spans
from fetsgan_jax.evaluation.checks.movement import autocorrelations, short_lags
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.pictures.charts import (
    COLOURS,
    Axis,
    Line,
    Picture,
    Section,
    both_lines,
    chart,
    log_ticks,
    percent_ticks,
    round_ticks,
    time_axis,
    titled,
)
from fetsgan_jax.evaluation.plots import REAL
from fetsgan_jax.evaluation.samples import Sample, Variable, spread_out
from fetsgan_jax.evaluation.scores import NotJudged

MOST_COLUMNS, EXAMPLES, EXAMPLE_ROWS, BINS = 12, 3, 336, 30


def section(pair: Pair, variables: list[Variable], draw_series: bool, show_real: bool) -> Section:
    """`draw_series` allows single synthetic series, and `show_real` real ones."""
    pictures = []
    for variable in variables[:MOST_COLUMNS]:
        pictures += _examples(pair, variable, (show_real, draw_series))
        pictures += _histogram(pair, variable) + _autocorrelation(pair, variable)
    about = "Behind the examples, a band holds the middle 90% of the real values"
    about += ", or less where few series lie outside it." if pair.crowd else "."
    if any(variable.wanders for variable in variables[:MOST_COLUMNS]):
        about += " A column that wanders may leave it by right, and is judged by its changes."
    if not draw_series:
        about = "No synthetic series is drawn, as it may be a real one."
    if len(variables) > MOST_COLUMNS:
        about += f" These are {MOST_COLUMNS} of the {len(variables)} columns."
    return Section("Columns", about, pictures)


def _level_axis(variable: Variable) -> Axis:
    return Axis(titled(variable.name, variable.unit), log_ticks if variable.log else round_ticks)


def _examples(pair: Pair, variable: Variable, drawn: tuple[bool, bool]) -> list[Picture]:
    """Series that wander are drawn whole. Those of a crowd are drawn from their own first rows."""
    by_row, lines = pair.crowd or not pair.timed, []
    for sample, colour, wanted in zip(pair.whole, COLOURS, drawn, strict=True):
        long = np.flatnonzero(sample.lengths >= np.quantile(sample.lengths, 0.75, method="lower"))
        for entity in long[spread_out(len(long), EXAMPLES if wanted else 0)]:
            length = sample.lengths[entity]
            steps = spread_out(length if variable.wanders else min(length, EXAMPLE_ROWS), 600)
            rows = sample.rows.bounds[entity] + steps
            x = steps + 1 if by_row else sample.local_time[rows]
            lines.append(Line(x, sample.level(variable)[rows], colour, width=0.9))
    if not lines:
        return []
    ends = np.array([min(line.x[0] for line in lines), max(line.x[-1] for line in lines)])
    low, high = pair.real.distribution(Sample.level, variable).quantiles([0.05, 0.95])
    lines.append(Line(ends, np.full(2, low), REAL, np.full(2, high)))
    x_axis = Axis("row") if by_row else time_axis(pair.schema.time_grid, pair.schema.time)
    return chart(f"{variable.name}: examples", lines, x_axis, _level_axis(variable))


def _histogram(pair: Pair, variable: Variable) -> list[Picture]:
    """A bin that too few entities reach is drawn empty."""
    distributions = pair.both(lambda x: x.distribution(Sample.signal, variable))
    ends = np.concatenate([x.levels([0.003, 0.997]) for x in distributions])
    if not len(ends) or not np.ptp(ends):
        return []
    edges = np.linspace(ends.min(), ends.max(), BINS + 1)
    # Bins that hold unequal numbers of a coarse grid's values would look like a comb.
    if (unit := variable.column.precision.unit) and not variable.log:
        step = unit * np.ceil((edges[1] - edges[0]) / unit)
        edges = np.arange(np.floor(edges[0] / unit) * unit - unit / 2, edges[-1] + step, step)
    lines = []
    for sample, colour in zip(pair.sides, COLOURS, strict=True):
        values = sample.signal(variable)
        inside = (values >= edges[0]) & (values <= edges[-1])
        bins = np.searchsorted(edges[1:-1], values[inside])
        counts = sample.groups[inside].table(bins, len(edges) - 1)
        found = sample.groups.share(counts, sample.groups.sums(~np.isnan(values)))
        x, y = edges.repeat(2)[1:-1], np.where(found.hidden, 0, found.value).repeat(2)
        lines.append(Line(x, 0 * y, colour, y) if colour == REAL else Line(x, y, colour, width=1.3))
    x_axis = Axis(titled(variable.signal_name.removeprefix("the "), variable.unit))
    if variable.log:
        x_axis = Axis(variable.signal_name.removeprefix("the "), percent_ticks)
    y_axis = Axis("share of the rows", percent_ticks)
    return chart(f"{variable.name}: distribution", lines, x_axis, y_axis)


def _autocorrelation(pair: Pair, variable: Variable) -> list[Picture]:
    """Of a price, the changes have none to see, so their sizes are taken."""
    longest = min(min(x.usual_run for x in pair.sides) // 2, len(pair.real) // 20)
    lags = sorted({*short_lags(pair), *spans(pair, longest)})
    view = Sample.change_size if variable.log else Sample.signal
    curves = pair.both(lambda x: autocorrelations(x, view, variable, lags).value)
    what = "sizes of changes" if variable.log else "changes" if variable.wanders else "values"
    x = Axis("lag in rows", log_ticks)
    caption = f"{variable.name}: autocorrelation of {what}"
    return chart(
        caption, both_lines(np.log(lags), curves), x, Axis("rank correlation", shows=(0, 0.3))
    )


def closest_pair(pair: Pair) -> Section | None:
    """It draws a real window."""
    try:
        synthetic, real = copies.closest_windows(pair)
    except NotJudged:
        return None
    variable, steps = pair.variables[0], np.arange(pair.window)
    levels = [
        x.level(variable)[first + steps]
        for x, first in zip(pair.sides, (real, synthetic), strict=True)
    ]
    pictures = chart(
        variable.name, both_lines(steps + 1, levels), Axis("row"), _level_axis(variable)
    )
    about = "The synthetic window whose shape is most like a real one's, and that real window."
    return Section("The closest pair", about, pictures)
