"""Numbers, shares and times as a report writes them."""

from collections.abc import Sequence

import numpy as np

from fetsgan_jax.schema.time_grid import DAY, HOUR, WEEK, YEAR, TimeGrid, to_times

_TIME_UNITS = {"days": DAY, "hours": HOUR, "minutes": 60.0, "seconds": 1.0}


def number(value: float, resolution: float = np.inf) -> str:
    """With three digits, or as many more as show a difference of `resolution`."""
    if value == 0 or not np.isfinite(value):
        return f"{value + 0:g}"
    step = min(abs(value) / 100, resolution if resolution > 0 else np.inf)
    decimals = -int(np.floor(np.log10(step)))
    if not 1e-4 <= abs(value) < 1e12:
        digits = decimals + int(np.floor(np.log10(abs(value)))) + 1
        return f"{value:.{min(digits, 15)}g}"
    text = f"{round(value, decimals):,.{np.clip(decimals, 0, 12)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(share: float) -> str:
    """With two digits, or three where that tells it from 100%."""
    size = abs(100 * share)
    if size < 1e-7:
        return "0%"
    if 99.5 <= size < 99.95:
        return f"{100 * share:.1f}%"
    return f"{number(round(100 * share) if size >= 10 else float(f'{100 * share:.2g}'))}%"


def growth(log_ratio: float) -> str:
    """A change of a logarithm as a signed percentage."""
    change = np.expm1(min(log_ratio, 700))
    if change < -0.99:  # its digits say how little is left
        return f"{number(100 * change, 100 * (1 + change))}%"
    return ("+" if change > 0 else "") + percent(change)


def decimal(value: float) -> str:
    """For a correlation, or another figure without a unit."""
    return f"{round(value, 2) + 0:.2f}"


def counted(count: float, plural: str) -> str:
    """Such as "1 day" and "2.5 days"."""
    text = number(count, 1)
    return f"{text} {plural.removesuffix('s') if text == '1' else plural}"


def time_unit(seconds: float) -> tuple[str, float]:
    """The largest unit that is at most `seconds`, and its own seconds."""
    name = next((name for name, size in _TIME_UNITS.items() if size <= seconds), "seconds")
    return name, _TIME_UNITS[name]


def row_seconds(grid: TimeGrid) -> float | None:
    """How long a row lasts on average, closed hours included. None without a dated beat."""
    if not grid.dated or grid.irregular:
        return None
    if grid.months:
        return grid.step * YEAR / 12
    return grid.step / float(np.mean(grid.week)) if grid.week else grid.step


def span(rows: float, grid: TimeGrid) -> str:
    """So many rows as a length of time, where they have one."""
    seconds = row_seconds(grid)
    if seconds is None:
        return counted(rows, "rows")
    seconds *= rows
    if grid.week and seconds < 8 * WEEK:  # closed hours do not count
        if grid.step == DAY:
            return counted(rows, "business days")
        name, size = time_unit(min(rows * grid.step, HOUR))
        return counted(rows * grid.step / size, name)
    if seconds > 0.95 * YEAR:
        return counted(round(seconds / YEAR, 1), "years")
    if grid.months or grid.week:
        return counted(round(12 * seconds / YEAR), "months")
    name, size = time_unit(seconds)
    return counted(round(seconds / size, 1), name)


def moment(timestamp: float, grid: TimeGrid) -> str:
    """A date, or the number that stands for the time."""
    if not grid.dated:
        return number(timestamp)
    return str(to_times(grid.local(np.array([timestamp])))[0].date())


def listed(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def which_series(places: np.ndarray) -> str:
    """Where to find the synthetic series at these `places`, to end a sentence with."""
    if not len(places):
        return ""
    return f" (number {listed([f'{place + 1:,}' for place in np.sort(places)])} from the top)"
