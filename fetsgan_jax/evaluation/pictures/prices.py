"""For columns whose level wanders: fans of paths from a common start, and value at risk."""

import numpy as np

from fetsgan_jax.evaluation import wording
from fetsgan_jax.evaluation.checks.horizon import longest_span
from fetsgan_jax.evaluation.disclosure import Distribution
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.pictures.charts import (
    COLOURS,
    Axis,
    Line,
    Picture,
    Section,
    Table,
    chart,
    log_ticks,
    titled,
)
from fetsgan_jax.evaluation.samples import Sample, Variable, spread_out
from fetsgan_jax.schema.time_grid import YEAR

MOST_FANS, MOST_ROWS, MANY_PATHS = 6, 12, 20


def section(
    pair: Pair, variables: list[Variable], draw_series: bool, show_real: bool
) -> Section | None:
    """`draw_series` allows single synthetic paths, and `show_real` real ones."""
    variables = [variable for variable in variables if variable.wanders]
    rows = longest_span(pair)
    if seconds := wording.row_seconds(pair.schema.time_grid):
        rows = min(rows, max(round(YEAR / seconds), 12))
    if not variables or rows < 2:
        return None
    about = (
        "Each path is moved to a common start, as its level is an accident of its history. A band "
        "holds 90% of the paths, and its line is their median. The real paths are all the "
        "stretches of that length in the real data."
    )
    shown = variables[:MOST_FANS]
    pictures = [
        x for variable in shown for x in _fan(pair, variable, rows, (show_real, draw_series))
    ]
    return Section("Paths", about, pictures, [_risks(pair, variables[:MOST_ROWS], rows)])


def _starts(sample: Sample, rows: int) -> np.ndarray:
    """Many scenarios are followed from their own first rows, and a few from all over."""
    firsts = sample.runs[:-1][np.diff(sample.runs) > rows]
    return firsts if len(firsts) >= MANY_PATHS else sample.starts(rows + 1, most=2000)


def _moves(sample: Sample, variable: Variable, starts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """[starts, rows]: the change of the level over so many rows."""
    level = sample.path(variable)
    return level[starts[:, None] + rows] - level[starts, None]


def _outcomes(sample: Sample, variable: Variable, rows: int) -> Distribution:
    starts = _starts(sample, rows)
    return sample.distribution_of(_moves(sample, variable, starts, np.array([rows]))[:, 0], starts)


def _fan(pair: Pair, variable: Variable, rows: int, paths: tuple[bool, bool]) -> list[Picture]:
    seconds = wording.row_seconds(pair.schema.time_grid)
    unit, size = wording.time_unit(rows * seconds / 5) if seconds else ("rows", 1.0)
    pace, origin = (seconds or 1) / size, np.log(100) if variable.log else 0.0
    steps = np.unique((np.linspace(0, 1, 25) ** 1.5 * rows).round().astype(int))
    lines = []
    for sample, colour, drawn in zip(pair.whole, COLOURS, paths, strict=True):
        starts = _starts(sample, rows)
        moves = _moves(sample, variable, starts, steps).T
        low, middle, high = origin + np.transpose(
            [sample.distribution_of(x, starts).quantiles([0.05, 0.5, 0.95]) for x in moves]
        )
        lines += [Line(pace * steps, low, colour, high), Line(pace * steps, middle, colour)]
        every = spread_out(rows + 1, 260)
        for path in _moves(
            sample, variable, starts[spread_out(len(starts), 3 if drawn else 0)], every
        ):
            lines.append(Line(pace * every, origin + path, colour, width=0.5))
    y = Axis("start = 100", log_ticks) if variable.log else Axis(titled("change", variable.unit))
    return chart(variable.name, lines, Axis(f"{unit} from the start"), y)


def _risks(pair: Pair, variables: list[Variable], rows: int) -> Table:
    def figures(sample: Sample, variable: Variable) -> list[str]:
        step = sample.distribution(Sample.change, variable).quantiles([0.01, 0.05])
        whole = _outcomes(sample, variable, rows).quantiles([0.05, 0.5, 0.95])
        return [variable.change_text(x) for x in (*step, *whole)]

    one, whole = pair.span(1), pair.span(rows)
    return Table(
        "Value at risk: the change that so many of the outcomes fall short of.",
        ["", f"1% in {one}", f"5% in {one}", *(f"{x}% in {whole}" for x in (5, 50, 95))],
        [
            [x.name, *zip(*(figures(side, x) for side in pair.whole), strict=True)]
            for x in variables
        ],
    )
