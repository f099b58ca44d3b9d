"""Whether synthetic series replay what happened on each date of the real ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.samples import Sample, ranks, spread_out
from fetsgan_jax.evaluation.scores import FALSE_ALARMS, Score, with_figure, worst
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.evaluation.wording import decimal
from fetsgan_jax.schema.time_grid import DAY, YEAR

FEWEST_DAYS, MOST_PATHS = 60, 8
SEASON = 91  # days; what changes more slowly than this is not an event
MATTERS = 0.25


@check(
    "copied",
    "Replay of the calendar",
    "correlation of each date's departure from its season with the real one",
    "It repeats real events on their dates, so it is no new scenario and may disclose them.",
)
def replayed_calendar(pair: Pair) -> Score | None:
    # A fresh crowd on the same dates would meet the same events.
    if not pair.dated or pair.crowd or not pair.measured or pair.schema.time_grid.months:
        return None
    real, synthetic = (
        [x for i in spread_out(len(side.lengths), MOST_PATHS) if (x := _departures(pair, side, i))]
        for side in pair.whole
    )
    found = [x for series in real for x in _replays(pair, series, synthetic, len(real))]
    return worst(found) if found else None


class Departures(NamedTuple):
    """One series' daily means, less what the season and the weekday explain.

    Each variable comes twice: as ranks, which show a likeness of ordinary days, and then
    standardised, which shows a single large event.
    """

    first: int  # day since 1970
    values: np.ndarray  # [days, 2 * variables]; NaN where there is none


def _departures(pair: Pair, sample: Sample, entity: int) -> Departures | None:
    rows = slice(*sample.rows.bounds[entity : entity + 2])
    table = pd.DataFrame({x.name: sample.signal(x)[rows] for x in pair.measured})
    means = table.groupby((sample.local_time[rows] // DAY).astype(int)).mean()
    if len(means) < FEWEST_DAYS:
        return None
    days = means.index.to_numpy()
    angles = 2 * np.pi * days[:, None] * DAY / YEAR * np.array([1, 2, 3])
    design = np.hstack([days[:, None] % 7 == np.arange(7), np.cos(angles), np.sin(angles)])
    targets = means.fillna(means.mean()).fillna(0).to_numpy()
    inverse = np.linalg.pinv(np.einsum("ni,nj", design, design), 1e-8, hermitian=True)
    rest = means - np.einsum("ni,ij->nj", design, inverse @ np.einsum("ni,nj", design, targets))
    rest -= rest.rolling(SEASON, center=True, min_periods=1).median()
    # The calendar settles such a column, as it does the length of the day.
    rest.loc[:, ~(rest.std() > 0.1 * means.std()) | (means.nunique() < 3)] = np.nan
    values = np.full((days[-1] - days[0] + 1, 2 * rest.shape[1]), np.nan)
    standard = (rest - rest.mean()) / rest.std()
    values[days - days[0]] = np.column_stack([*map(ranks, rest.to_numpy().T), standard])
    return Departures(int(days[0]), values)


def _overlap(a: Departures, b: Departures, shift: int) -> tuple[np.ndarray, np.ndarray]:
    """The days of `a` that `b` has so many days before, and those of `b`."""
    lead = a.first - shift - b.first
    x, y = a.values[max(-lead, 0) :], b.values[max(lead, 0) :]
    return x[: len(y)], y[: len(x)]


def _likeness(a: Departures, b: Departures, shift: int) -> tuple[np.ndarray, np.ndarray]:
    """[2 * variables] each: the correlation over the `_overlap`, and the days behind it."""
    x, y = _overlap(a, b, shift)
    sizes = np.sqrt(np.nansum(x * x, 0) * np.nansum(y * y, 0))
    return np.nansum(x * y, 0) / np.maximum(sizes, 1e-9), np.sum(~np.isnan(x * y), 0)


def _aligned(path: Departures, real: Departures) -> np.ndarray | None:
    """On the same dates, or else on the same days of the nearest real year.

    Returns:
        [3, 2 * variables]: the `_likeness`, its days, and the most that wrong dates give.
    """
    apart = path.first - real.first + (len(path.values) - len(real.values)) / 2
    years = round(apart * DAY / YEAR)
    for shift in (round(x * YEAR / DAY) for x in (0, years, years - 1, years + 1)):
        value, days = _likeness(path, real, shift)
        if days.max() >= max(FEWEST_DAYS, min(len(path.values), len(real.values)) / 3):
            x, y = (np.nan_to_num(side) for side in _overlap(path, real, shift))
            turned = np.fft.irfft(np.fft.rfft(x, axis=0) * np.fft.rfft(y, axis=0).conj(), len(x), 0)
            sizes = np.linalg.norm(x, axis=0) * np.linalg.norm(y, axis=0)
            return np.array([value, days, turned[2:-1].max(0) / np.maximum(sizes, 1e-9)])
    return None


def _replays(pair: Pair, real: Departures, paths: list[Departures], tests: int) -> Iterator[Score]:
    if not (found := [x for path in paths if (x := _aligned(path, real)) is not None]):
        return
    values, days, on_wrong_dates = np.mean(found, 0)
    # Holidays and pay days return by right, and show in the real data's likeness to its past.
    echoes = (_likeness(real, real, shift) for shift in (30, 31, 61, 91, 364, 365))
    references = np.max([np.where(overlap >= FEWEST_DAYS, x, 0) for x, overlap in echoes], 0).clip(
        0
    )
    # Bartlett's formula, for the correlation of two unrelated series that have memory.
    memory = sum(
        _likeness(real, real, k)[0] * _likeness(paths[0], paths[0], k)[0] for k in range(1, 21)
    )
    errors = np.sqrt(np.maximum(1 + 2 * memory, 1) / np.maximum(days, 1))
    chance = -ndtri(FALSE_ALARMS / tests / len(values)) * errors / np.sqrt(min(len(found), 4))
    # That formula fails for a few large events, which must also meet better than on other dates.
    limits = np.maximum(references + np.maximum(np.tanh(chance), MATTERS), on_wrong_dates)
    for i in np.flatnonzero(days >= FEWEST_DAYS):
        name = pair.measured[i % len(pair.measured)].name
        value, error, reference, limit = (float(x[i]) for x in (values, errors, references, limits))
        text = (
            f"{name} departs from its season as the real one did on the same dates, with a "
            f"correlation of {decimal(value)}; real data has {decimal(reference)}."
        )
        yield with_figure(Score(value, error, reference, error, limit, value > limit), name, text)
