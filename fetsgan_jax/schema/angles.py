"""Directions, whose two ends meet: 359 degrees lies next to 0."""

import dataclasses
import math

import numpy as np

from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.thresholds import MIN_EVIDENCE, PROBE_ROWS, SEAM_GAIN

_CIRCLES = ((0.0, 360.0), (-180.0, 180.0), (0.0, 2 * math.pi), (-math.pi, math.pi))
_SEAMS = 36  # are tried around the circle


@dataclasses.dataclass(frozen=True)
class Angle:
    """A direction as a plain number, with the seam moved to where the data seldom crosses."""

    seam: float  # values below it are moved up by a turn
    turn: (
        float  # with one step of the grid more where both ends occur, so that 0 and 360 stay apart
    )
    top: float  # the highest value as it is written

    def unwrapped(self, values: np.ndarray) -> np.ndarray:
        return np.where(values < self.seam, values + self.turn, values)

    def wrapped(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `unwrapped`."""
        return np.where(values > self.top + 1e-9, values - self.turn, values)


def find_angle(values: np.ndarray, precision: Precision) -> Angle | None:
    """The best seam for a column in degrees or radians. None for any other, or where none helps."""
    values = values[~np.isnan(values)]
    low, high, unit = values.min(), values.max(), precision.unit
    for first, last in _CIRCLES:
        full = last - first
        if first - unit <= low and high <= last + unit and high - low > 0.9 * full:
            break
    else:
        return None
    head = values[: 4 * PROBE_ROWS]
    if len(np.unique(head)) < MIN_EVIDENCE:
        return None
    first, last, *seams = precision.round(
        np.r_[first, last, np.linspace(first, last, _SEAMS + 1)[1:-1]]
    ).tolist()
    both_ends = low <= first and high >= last
    turn = last - first + (unit if both_ends else 0)
    top = last if high >= last else last - unit
    angles = [Angle(seam, turn, top) for seam in seams]
    travel = np.array([np.abs(np.diff(angle.unwrapped(head))).sum() for angle in angles])
    if travel.min() > SEAM_GAIN * np.abs(np.diff(head)).sum():
        return None
    best = np.flatnonzero(travel <= travel.min() * (1 + 1e-9))
    return angles[best[len(best) // 2]]  # the middle of an unused sector
