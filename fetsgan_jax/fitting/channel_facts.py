"""Measures what the filter must know of each channel, and the limits of its values."""

import numpy as np
import pandas as pd

from fetsgan_jax.data.crowd import extremes
from fetsgan_jax.data.timing import Timing
from fetsgan_jax.data.trend import is_random_walk
from fetsgan_jax.data.warps import Warp
from fetsgan_jax.networks.flow.facts import (
    DAY_SLOTS,
    GAP_KNOTS,
    MEAN_ROWS,
    MOST_CODES,
    WEEK_KNOTS,
    Facts,
    Sizes,
)
from fetsgan_jax.networks.flow.predictor import first_outputs
from fetsgan_jax.schema.privacy import CROWD
from fetsgan_jax.schema.segments import owners as owners_of
from fetsgan_jax.schema.segments import positions

MARGIN = 0.15  # a value may pass the extremes seen by this share of their distance
STEP_MARGIN = 2.0  # a trend's change may be this many times the largest seen
LEAST_REPEATS = 0.002  # a share of the rows
SLOT_ROWS = 200  # in a part of the day and its neighbours, for it to have limits of its own
STRETCH, WIDE_SWINGS = 512, 0.4  # in rows, and as a share of the deviations' spread
OFTEN = 0.01  # a share of the rows
FAR = 1e3


def codes_of(warp: Warp, levels: np.ndarray) -> int:
    """How many values a channel chooses among, or 0 for a number. `levels` is [rows]."""
    known, centres = levels[~np.isnan(levels)], warp.cells.mean(1)
    if not 0 < len(centres) <= MOST_CODES or not len(known):
        return 0
    nearest = centres[np.searchsorted(warp.cells[:-1, 1], known)]
    return len(centres) if np.allclose(known, nearest, rtol=0, atol=1e-9) else 0


def is_price(warp: Warp, levels: np.ndarray, follows: np.ndarray) -> bool:
    """Whether a channel is a random walk that goes both ways. Arguments are as for `measure`."""
    changes = np.diff(levels)[follows]
    both_ways = (changes < 0).any() and (changes > 0).any()
    return bool(warp.trending and both_ways and is_random_walk(warp.decode(levels), follows))


def measure(
    facts: Facts,
    sizes: Sizes,
    channel: int,
    warp: Warp,
    levels: np.ndarray,
    follows: np.ndarray,
    codes: int,
    unit: float,
) -> None:
    """Writes one channel's facts into `facts`.

    Args:
        levels: [rows], encoded, with NaN for holes.
        follows: [rows - 1], whether the next row continues each.
        codes: as `codes_of` gives them.
        unit: the distance between the column's neighbouring values.
    """
    own, cells = facts.channels, warp.cells
    pairs = follows & ~np.isnan(np.diff(levels))
    changes = np.diff(levels)[pairs]
    own.active[channel], own.codes[channel] = True, codes
    own.cells[channel, : len(cells)] = np.column_stack([cells, cells.mean(1)])
    for side, cell in enumerate((0, len(cells) - 1) if len(cells) else ()):
        if cells[cell, side] == warp.range[side]:  # what overshoots a value that it rests on is it
            own.cells[channel, cell, side] += (-FAR, FAR)[side]
    repeats = (np.sum(changes == 0) + 0.5) / (len(changes) + 1)
    own.repeats[channel] = (changes == 0).any() and repeats > LEAST_REPEATS
    shares = np.zeros(0)
    if codes:
        counts = np.bincount(
            np.searchsorted(cells[:-1, 1], levels[~np.isnan(levels)]), minlength=codes
        )
        shares = (counts + 1e-3) / counts.sum()
    own.bias[channel] = first_outputs(sizes, shares, repeats / 2)
    if warp.trending and changes.any():
        own.differenced[channel], own.step[channel] = True, np.sqrt(np.mean(changes**2))
        own.centred[channel] = is_price(warp, levels, follows)
        if not warp.log:  # changes on a coarse grid are no finer than it
            slope = np.ptp(warp.range) / (warp.knots[-2] - warp.knots[1])
            own.least_scale[channel] = max(1e-3, 0.3 * unit * slope / own.step[channel])


def wandering(facts: Facts, deviations: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """[channels]: those whose mean over a stretch of rows swings widely within their series.

    `deviations` [rows, channels] have NaN for holes, and `bounds` are those of the runs.
    """
    frame, runs = pd.DataFrame(deviations), owners_of(bounds)
    slow = frame.groupby([runs, positions(bounds) // STRETCH]).transform("mean")
    swings = (slow - frame.groupby(runs).transform("mean")).std() / frame.std()
    return (swings.to_numpy() > WIDE_SWINGS) & (facts.channels.codes == 0)


def prior_rows(deviations: np.ndarray) -> np.ndarray:
    """[means, channels], from `deviations` [rows, channels] of long runs, with NaN for holes.

    A running mean then starts at the share of a first deviation that such a mean usually has.
    Taken whole, one row's noise would pass for a lasting level, and new series would start wildly.
    """
    frame = pd.DataFrame(deviations)
    shares = [(frame * frame.ewm(alpha=1 / rows).mean()).sum() for rows in MEAN_ROWS]
    shares = np.array(shares) / (np.square(frame).sum().to_numpy() + 1e-12)
    return 1 / shares.clip(1 / MEAN_ROWS[:, None], 1) - 1


def often_at_an_end(values: np.ndarray) -> np.ndarray:
    """[channels]: those of `values` [rows, channels] that often have their least or greatest."""
    frame = pd.DataFrame(values)
    return ((frame == frame.min()) | (frame == frame.max())).mean().to_numpy() > OFTEN


def value_limits(
    warp: Warp,
    values: np.ndarray,
    owners: np.ndarray | None,
    slots: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """[2, DAY_SLOTS]: a channel's least and greatest value in each part of the day.

    Args:
        values: [rows], as the filter models them, with NaN for holes.
        slots: [rows], each row's part of the day.
        bounds: [2], which the column's rules set, on the warped scale.
    """
    known = ~np.isnan(values)
    if not known.any() or warp.knots[0] == warp.knots[-1]:
        return np.zeros((2, DAY_SLOTS))

    def seen(rows: np.ndarray) -> np.ndarray:
        return np.array(extremes(values[rows], None if owners is None else owners[rows]), float)

    if warp.trending:  # a total that has never fallen must not, and a price may pass its worst day
        low, high = seen(known)
        reach = STEP_MARGIN * max(-low, high)
        return np.array([[-reach * (low < 0)], [reach * (high > 0)]]).repeat(DAY_SLOTS, 1)

    def widened(ends: np.ndarray) -> np.ndarray:
        plain = np.interp(ends, warp.warped, warp.knots)
        wide = plain + MARGIN * np.ptp(plain) * np.array([-1, 1])
        if warp.log:  # a margin on that scale may be twice the largest value
            wide[1] = np.log(np.exp(plain[1]) + MARGIN * np.ptp(np.exp(plain)))
        return np.clip(np.interp(wide, warp.knots, warp.warped), *bounds)

    whole, cells = widened(np.array(warp.range)), warp.cells
    found = np.repeat(whole[:, None], DAY_SLOTS, 1)
    for slot in np.unique(slots) if np.ptp(slots) else ():
        near = known & ((slots - slot + 1) % DAY_SLOTS <= 2)
        if near.sum() >= SLOT_ROWS:
            found[:, slot] = np.clip(widened(seen(near)), *whole)
    if len(cells):
        found[0, (cells[0, 0] == warp.range[0]) & (found[0] < cells[0, 1])] = -FAR
        found[1, (cells[-1, 1] == warp.range[1]) & (found[1] > cells[-1, 0])] = FAR
    return found


def seen_range(table: np.ndarray, owners: np.ndarray | None) -> np.ndarray:
    """[2, ...]: the least and greatest of `table` [rows, ...], too coarse to be anyone's own."""
    if owners is None:
        return np.stack([table.min(0), table.max(0)]).astype(np.float32)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    place = min(CROWD, (len(firsts) + 1) // 2) - 1
    low = np.partition(np.minimum.reduceat(table, firsts), place, 0)[place]
    high = -np.partition(-np.maximum.reduceat(table, firsts), place, 0)[place]
    return (np.stack([np.floor(4 * low), np.ceil(4 * high)]) / 4).astype(np.float32)


def with_times(facts: Facts, timing: Timing, gap_channel: int) -> Facts:
    """With what the sampler needs to move irregular times on by itself."""
    if timing.gap is None:
        return facts
    ticks = timing.gaps(np.linspace(*timing.gap.range, GAP_KNOTS))
    week = facts.week
    if pace := timing.clock.time_grid.week:
        elapsed, parts = np.r_[0, np.cumsum(pace)] / np.sum(pace), np.linspace(0, 1, len(pace) + 1)
        week = np.interp(np.linspace(0, 1, WEEK_KNOTS), elapsed, parts).astype(np.float32)
    return facts._replace(
        gap_channel=np.array(gap_channel, np.int32),
        gap_range=np.array(timing.gap.range, np.float32),
        gap_ticks=ticks.astype(np.float32),
        usual_gap=np.array(timing.usual_gap, np.float32),
        phase_rates=timing.phase_rates.astype(np.float32),
        week=week,
    )
