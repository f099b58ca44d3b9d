"""What is known of a row ahead of its values: the calendar, its place in a life, static columns.

These functions take NumPy's arrays or JAX's. A *timing* is [TIMING, examples]:

0 to 3  the phases of the hour, the day, the week and the year, in turns; 0 for an unused cycle
4       whether a day begins
5, 6    the rows of its entity before it, and after it where its length is settled
7, 8    the ticks since its entity began, and until its deadline
"""

from typing import Any, NamedTuple

import numpy as np

from fetsgan_jax.networks.flow.facts import CALENDAR_INPUTS, COURSES, DAY_SLOTS, Facts

TIMING = 9
# The terms of the mean, in groups that held-out time may each support or not. Life and static
# terms follow them.
CONSTANT, HOUR, DAY, DAY_DETAIL = slice(0, 1), slice(1, 5), slice(5, 13), slice(13, 29)
WEEKDAY, WEEKDAY_BY_DAY = slice(29, 35), slice(35, 71)
YEAR, HALF_YEAR = slice(71, 73), slice(73, 75)
YEAR_DETAIL, YEAR_BY_DAY = slice(75, 79), slice(79, 111)
YEAR_INPUTS = slice(CALENDAR_INPUTS - 2, CALENDAR_INPUTS)


class Known(NamedTuple):
    inputs: Any  # [inputs, examples], for the network
    mean_terms: Any  # [terms, examples], of which the mean is a weighted sum
    slot: Any  # [examples], the part of the day
    ticks_left: Any  # [examples], until the deadline


def interpolated(table: Any, share: Any) -> Any:
    """A `table` [knots] that spans shares from 0 to 1, at `share`."""
    xp, place = share.__array_namespace__(), share.clip(0, 1) * (len(table) - 1)
    below = xp.minimum(place.astype("int32"), len(table) - 2)
    return table[below] + (place - below) * (table[below + 1] - table[below])


def later(facts: Facts, timing: Any, ticks: Any) -> Any:
    """The timing of rows that come so many `ticks` [examples] later."""
    xp = timing.__array_namespace__()
    rates = xp.concat([facts.phase_rates, np.array([0, 0, 0, 1, -1], np.float32)])
    return timing + rates[:, None] * ticks


def _harmonics(phase: Any, count: int) -> Any:
    """[2 * count, examples]: the cosine and the sine of each."""
    xp = phase.__array_namespace__()
    angles = 2 * np.pi * np.arange(1, count + 1, dtype=np.float32)[:, None] * phase
    return xp.stack([xp.cos(angles), xp.sin(angles)], 1).reshape(2 * count, -1)


def _products(first: Any, second: Any) -> Any:
    return (first[:, None] * second).reshape(len(first) * len(second), -1)


def _life(facts: Facts, timing: Any) -> Any:
    xp = timing.__array_namespace__()
    before, after, elapsed, left = xp.maximum(timing[5:], 0)
    left = xp.log1p(left / facts.usual_gap)
    return xp.stack(
        [
            xp.log1p(before) / 2,
            before / (before + after + 1),
            xp.log1p(after) / 2,
            1 / (1 + after),
            xp.exp(-after / 30),  # an ending may take as many rows in a short life as in a long
            xp.log1p(elapsed / facts.usual_gap) / 2,
            left / 2,
            2 * xp.exp(-left),
        ]
    )


def known(facts: Facts, timing: Any, static: Any) -> Known:
    """From a timing, and the `static` features [static, examples] of each row's series."""
    xp = timing.__array_namespace__()
    hour, day, week, year = timing[:4] % 1
    paced = facts.week[-1] > 0  # then ticks run unevenly, and only their share of a week is given
    week = xp.where(paced, interpolated(facts.week, week), week)
    day = xp.where(paced, 7 * week % 1, day)
    hours, days, years = _harmonics(hour, 2), _harmonics(day, 12), _harmonics(year, 4)
    weekdays = _harmonics(xp.floor(7 * week + 1e-4) / 7, 3)
    inputs = xp.concat(
        [hours[:2], days[:8], weekdays, timing[4:5], years[:2], _life(facts, timing), static]
    )
    inputs = xp.clip(inputs, facts.input_range[0][:, None], facts.input_range[1][:, None])
    terms = [xp.ones_like(hours[:1]), hours, days, weekdays, _products(weekdays, days[:6])]
    life, static = inputs[CALENDAR_INPUTS : -len(static)], inputs[-len(static) :]
    terms += [years, _products(years[:4], days[:8]), life, static, _products(life[COURSES], static)]
    slot = (day * DAY_SLOTS + 1e-3).astype("int32") % DAY_SLOTS
    return Known(inputs, xp.concat(terms), slot, timing[8])
