"""Line charts as small SVG images, and the parts that a page is made of."""

import base64
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from fetsgan_jax.evaluation import wording
from fetsgan_jax.evaluation.plots import REAL, SYNTHETIC
from fetsgan_jax.schema.time_grid import DAY, TimeGrid, to_seconds, to_times

COLOURS = REAL, SYNTHETIC
WIDTH, HEIGHT = 340, 210
TOP, RIGHT, BOTTOM = 8, 16, 36  # margins; the left one depends on its labels
# From so many days drawn, ticks are multiples of this unit, which has so many days.
CALENDAR_TICKS = (
    (730, "YS", 365, "%Y"),
    (80, "MS", 30, "%b %Y"),
    (2, "D", 1, "%d %b"),
    (0.15, "h", 1 / 24, "%H:%M"),
)
Ticks = Callable[[float, float], dict[float, str]]  # from the least and the most that is drawn


class Line(NamedTuple):
    """A line through `x` and `y`, or with `upper` the band between `y` and that. NaN is skipped."""

    x: np.ndarray
    y: np.ndarray
    colour: str
    upper: np.ndarray | None = None
    width: float = 1.8


class Picture(NamedTuple):
    caption: str
    address: str


class Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str | tuple[str, str]]]  # a pair is a real figure and a synthetic one


class Section(NamedTuple):
    title: str
    about: str
    pictures: list[Picture]
    tables: Sequence[Table] = ()


def round_ticks(low: float, high: float, show: Callable | None = None) -> dict[float, str]:
    rough = (high - low) / 5
    size = 10 ** np.floor(np.log10(rough))
    step = next(size * x for x in (1, 2, 5, 10) if size * x >= rough)
    ticks = np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) * step
    if show is None and step >= 1e5:
        size, letter = (1e9, "B") if step >= 1e8 else (1e6, "M")
        return {
            x: f"{wording.number(x / size, step / size / 2)}{letter}" if x else "0" for x in ticks
        }
    return {x: show(x) if show else wording.number(x, step / 2) for x in ticks}


def percent_ticks(low: float, high: float) -> dict[float, str]:
    return round_ticks(low, high, wording.percent)


def log_ticks(low: float, high: float, show: Callable = wording.number) -> dict[float, str]:
    """For an axis on which natural logarithms are drawn."""
    low, high = np.clip([low, high], -700, 700)
    if high - low < 2:
        return {np.log(x): show(x) for x in round_ticks(np.exp(low), np.exp(high))}
    decades = 10.0 ** np.arange(np.floor(low / np.log(10)), np.ceil(high / np.log(10)))
    ticks = np.outer(decades, [1, 2, 5] if high - low < 4.7 else [1]).ravel()
    ticks = ticks[(np.log(ticks) >= low) & (np.log(ticks) <= high)]
    return {np.log(x): show(x) for x in ticks[:: 1 + len(ticks) // 7]}


def date_ticks(low: float, high: float) -> dict[float, str]:
    """For seconds on the local clock."""
    first, last = to_times(np.array([low, high]))
    days = (high - low) / DAY
    times, pattern = pd.date_range(first, last, periods=3), "%H:%M:%S"
    for shortest, unit, size, spelling in CALENDAR_TICKS:
        if days > shortest:
            every = f"{int(np.ceil(days / size / 4.5))}{unit}"
            times, pattern = pd.date_range(first.normalize(), last, freq=every), spelling
            break
    times = times[times >= first]
    return dict(zip(to_seconds(times), times.strftime(pattern), strict=True))


def named_ticks(names: dict[float, str]) -> Ticks:
    return lambda low, high: {x: name for x, name in names.items() if low <= x <= high}


class Axis(NamedTuple):
    label: str
    ticks: Ticks = round_ticks
    shows: tuple[float, ...] = ()  # values that it reaches, whatever is drawn


def time_axis(grid: TimeGrid, names: Sequence[str]) -> Axis:
    return Axis(", ".join(names) or "row", date_ticks if grid.dated else round_ticks)


@functools.cache
def templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("fetsgan_jax.evaluation", "pages")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def _limits(values: np.ndarray, margin: float) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-12 * max(abs(low), abs(high)):
        return low - max(abs(low) / 10, 0.5), high + max(abs(high) / 10, 0.5)
    return low - margin * (high - low), high + margin * (high - low)


def _outline(line: Line) -> np.ndarray:
    """[2, points]."""
    points = np.array([line.x, line.y, line.y if line.upper is None else line.upper], float)
    x, y, upper = points[:, np.isfinite(points).all(0)]
    return np.array([x, y] if line.upper is None else [np.r_[x, x[::-1]], np.r_[y, upper[::-1]]])


def chart(caption: str, lines: Sequence[Line], x: Axis, y: Axis) -> list[Picture]:
    """One picture, or none where there is nothing to draw."""
    drawn = [(line, points) for line in lines if (points := _outline(line)).shape[1] > 1]
    if not drawn:
        return []
    xs, ys = np.hstack([points for _, points in drawn])
    x_range, y_range = _limits(np.r_[xs, x.shows], 0), _limits(np.r_[ys, y.shows], 0.04)
    y_ticks = y.ticks(*y_range)
    left = 24 + 6 * max(map(len, y_ticks.values()), default=0)

    def across(values: Any) -> np.ndarray:
        return np.interp(values, x_range, [left, WIDTH - RIGHT]).round(1)

    def down(values: Any) -> np.ndarray:
        return np.interp(values, y_range, [HEIGHT - BOTTOM, TOP]).round(1)

    def path(outline: np.ndarray) -> str:
        return " ".join(
            f"{a:g},{b:g}" for a, b in zip(across(outline[0]), down(outline[1]), strict=True)
        )

    image = (
        templates()
        .get_template("chart.html")
        .render(
            width=WIDTH,
            height=HEIGHT,
            left=left,
            right=WIDTH - RIGHT,
            top=TOP,
            bottom=HEIGHT - BOTTOM,
            lines=[(line, path(outline)) for line, outline in drawn],
            x_ticks=[(across(value), text) for value, text in x.ticks(*x_range).items()],
            y_ticks=[(down(value), text) for value, text in y_ticks.items()],
            x_label=_printable(x.label, 48),
            y_label=_printable(y.label, 30),
        )
    )
    address = "data:image/svg+xml;base64," + base64.b64encode(image.encode()).decode()
    return [Picture(caption, address)]


def _printable(text: str, most: int) -> str:
    text = "".join(filter(str.isprintable, text))  # XML refuses control characters
    return text if len(text) <= most else text[: most - 1] + "…"


def both_lines(x: np.ndarray, ys: Sequence[np.ndarray]) -> list[Line]:
    """A real line and a synthetic one."""
    return [Line(x, y, colour) for y, colour in zip(ys, COLOURS, strict=True)]


def titled(name: str, unit: str) -> str:
    """An axis's label."""
    return f"{name} ({unit})" if unit and unit not in name else name
