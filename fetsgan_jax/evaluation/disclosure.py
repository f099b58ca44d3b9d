"""Quantiles that a report may show: in a table of many entities, none is one entity's own value."""

import numpy as np

from fetsgan_jax.schema.privacy import CROWD


class Distribution:
    """The sorted values of one quantity.

    Args:
        values: [items]; NaN is left out.
        entities: [items], whose each value is; None where there is no crowd to hide in.
    """

    def __init__(self, values: np.ndarray, entities: np.ndarray | None = None) -> None:
        known = np.isfinite(values)
        self._first, self._last = 0, int(known.sum()) - 1
        if entities is None:
            self.values, self._entities = np.sort(values[known]), None
            return
        order = np.argsort(values[known])
        self.values, self._entities = values[known][order], entities[known][order]
        low, high = (_place_of_fifth(x) for x in (self._entities, self._entities[::-1]))
        if low is None or high is None:
            self.values = self.values[:0]
        else:
            self._first, self._last = sorted([low, self._last - high])

    def __len__(self) -> int:
        return len(self.values)

    def quantiles(self, shares: np.ndarray | list[float]) -> np.ndarray:
        """Each is the mean of the values around it, which are those of five entities or more."""
        if not len(self):
            return np.full(len(shares), np.nan)
        return np.array([self._around(share, 0).mean() for share in shares])

    def levels(self, shares: np.ndarray | list[float]) -> np.ndarray:
        """Round numbers near these quantiles, in rising order and without repeats."""
        if not len(self):
            return np.zeros(0)
        parts = [self._around(x, min(0.025, x / 4, (1 - x) / 4)) for x in shares]
        return np.unique([roundest(part[0], part[-1], part[len(part) // 2]) for part in parts])

    @property
    def fences(self) -> tuple[float, float]:
        """Limits well outside all but the rarest values, and those of the most extreme entities."""
        if not len(self):
            return -np.inf, np.inf
        low, high = self.quantiles([0.001, 0.999])
        if low == high:  # nearly all are alike, and the rest are all that there is to see
            low, high = self.quantiles([0, 1])
        # Among a handful of entities those limits meet, and the quartiles say more.
        quartiles = self.values[[len(self) // 4, -1 - len(self) // 4]]
        margin = max(high - low, 4 * (quartiles[1] - quartiles[0]))
        return low - margin, high + margin

    def _around(self, share: float, width: float) -> np.ndarray:
        """The values within `width` of a share, or as many more as make five entities."""
        first, last = self._first, self._last
        middle = int(np.clip(round(share * (len(self) - 1)), first, last))
        reach = int(width * len(self))
        while True:
            part = slice(max(middle - reach, first), min(middle + reach, last) + 1)
            if self._entities is None or _place_of_fifth(self._entities[part]) is not None:
                return self.values[part]
            if part == slice(first, last + 1):  # so few entities that the outer ones are needed
                first, last = max(first - reach - 1, 0), min(last + reach + 1, len(self) - 1)
            reach = 2 * reach + 1


def _place_of_fifth(entities: np.ndarray) -> int | None:
    """Where the fifth different entity first appears."""
    for head in (entities[:64], entities):
        places = np.unique(head, return_index=True)[1]
        if len(places) >= CROWD:
            return int(np.sort(places)[CROWD - 1])
    return None


def roundest(low: float, high: float, near: float) -> float:
    """The number with the fewest digits from `low` to `high`; of several, the one most `near`."""
    if low <= 0 <= high:
        return 0.0
    top = int(np.ceil(np.log10(max(abs(low), abs(high)))))
    for exponent in range(top, max(top - 12, -300), -1):
        for step in (10.0**exponent, 10.0**exponent / 2):
            first, last = np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9)
            if first <= last:
                return float(f"{np.clip(np.rint(near / step), first, last) * step:.15g}")
    return float(near)
