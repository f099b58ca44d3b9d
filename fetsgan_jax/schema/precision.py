"""The grid that a column's values lie on, such as cents or lots of 100."""

import dataclasses
import math

import numpy as np

from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.thresholds import MAX_DECIMALS

_EXACT_POWERS = 22  # of ten, that a float64 holds
_MOST_STEPS = 2e14  # from zero; on a finer grid, a float64 cannot tell on it from off it


@dataclasses.dataclass(frozen=True)
class Precision:
    """Values are whole multiples of `multiple` * 10 ** -`decimals`. With no decimals, any value."""

    decimals: int | None = None
    multiple: int = 1

    @classmethod
    def fit(cls, values: np.ndarray, crowd: Crowd | None = None) -> Precision:
        """The coarsest decimal grid of `values` [rows], where NaN is ignored.

        With a `crowd`, digits that only a few entities have do not count.
        """
        found = cls._of_all(values[~np.isnan(values)])
        return found._shared(values, crowd) if crowd is not None and crowd.hides else found

    @classmethod
    def _of_all(cls, values: np.ndarray) -> Precision:
        largest, few = np.abs(values).max(initial=0), values[:: 1 + len(values) // 1000]
        if not np.isfinite(largest) or largest >= 2**62:
            return cls()
        if all((x == np.rint(x)).all() for x in (few, values)):
            return cls(0, int(np.gcd.reduce(values.astype(np.int64))) or 1)
        single = np.array_equal(values, values.astype(np.float32))  # float32 holds 0.1 less well
        tolerance, most_steps = (1e-7, 1e6) if single else (1e-14, _MOST_STEPS)
        first = -math.floor(math.log10(largest))  # negative where the grid is tens or coarser
        for decimals in range(first, min(max(first - 1, 0) + MAX_DECIMALS, _EXACT_POWERS) + 1):
            scale = 10.0**decimals
            if largest * scale > most_steps:
                break
            if all(_whole(x * scale, tolerance).all() for x in (few, values)):
                multiple = int(np.gcd.reduce(np.rint(values * scale).astype(np.int64))) or 1
                return cls(max(decimals, 0), multiple * 10 ** max(-decimals, 0))
        return cls()

    def _shared(self, values: np.ndarray, crowd: Crowd) -> Precision:
        found, nonzero = self, np.abs(values) > 0
        while found.decimals != 0:
            coarser = MAX_DECIMALS if found.decimals is None else found.decimals - 1
            on_grid = _whole(values * 10.0**coarser, 1e-14)
            if crowd.holds(nonzero & ~on_grid) or not crowd.holds(nonzero & on_grid):
                break
            if (refitted := self._of_all(values[on_grid])) == found:
                break
            found = refitted
        # Among zeros, the multiple would be the one other value itself.
        return found if crowd.holds(nonzero) else Precision(found.decimals)

    @property
    def unit(self) -> float:
        """The distance between neighbouring values, or 0 where there is no grid."""
        return 0.0 if self.decimals is None else self.multiple / 10.0**self.decimals

    def round(self, values: np.ndarray) -> np.ndarray:
        """The nearest values on the grid."""
        if self.decimals is None:
            return values
        scale = 10.0**self.decimals
        return np.rint(values * (scale / self.multiple)) * self.multiple / scale + 0.0  # no -0


def _whole(values: np.ndarray, tolerance: float) -> np.ndarray:
    return np.abs(values - np.rint(values)) <= np.minimum(tolerance * np.abs(values), 0.1)


def significant(value: float, digits: int) -> float:
    """`value` rounded to so many significant digits."""
    return float(f"{value:.{digits}g}") + 0.0


def roundest(above: float, at_most: float) -> float:
    """The number with the fewest digits in the interval (`above`, `at_most`]."""
    if above < 0 <= at_most:
        return 0.0
    first = -math.floor(math.log10(max(abs(above), abs(at_most))))
    for decimals in range(first, first + 15):
        candidate = round(math.floor(at_most * 10.0**decimals) * 10.0**-decimals, decimals)
        if above < candidate <= at_most:
            return candidate
    return at_most
