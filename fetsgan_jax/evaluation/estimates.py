"""Statistics with their sampling errors, by the jackknife over groups of rows.

Rows of a series depend on one another, so whole entities or long blocks of time are left out in
turn. A statistic is a function of sums, which makes leaving a group out a subtraction.
"""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from fetsgan_jax.schema.privacy import CROWD

FEWEST_GROUPS = 4  # with an item, for a statistic to have an error


@dataclasses.dataclass(frozen=True)
class Estimate:
    """One statistic of one sample, at several lags, levels or the like: its features."""

    value: np.ndarray  # [features]; NaN where it cannot be had or may not be shown
    deviations: np.ndarray  # [replicates, features], whose squares sum to the variance
    size: np.ndarray  # [features], the items behind it
    freedom: float  # the variance's degrees of freedom
    hidden: np.ndarray | bool = False  # [features]: a share that one to four entities hold

    @property
    def variance(self) -> np.ndarray:
        return np.square(self.deviations).sum(0)

    def __getitem__(self, features: np.ndarray | slice) -> Estimate:
        hidden = np.broadcast_to(self.hidden, self.value.shape)[features]
        parts = self.value[features], self.deviations[:, features], self.size[features]
        return Estimate(*parts, self.freedom, hidden)

    def combined(self, weights: np.ndarray) -> Estimate:
        """The weighted sum of its features, as one feature."""
        parts = (x @ weights[:, None] for x in (self.value, self.deviations))
        return Estimate(next(parts), next(parts), self.size.mean(keepdims=True), self.freedom)

    def times(self, factor: float | np.ndarray) -> Estimate:
        return dataclasses.replace(
            self, value=self.value * factor, deviations=self.deviations * factor
        )

    def with_least_variance(self, least: np.ndarray) -> Estimate:
        """For a statistic whose items are longer than the groups, so that those understate it."""
        deviations = np.where(self.variance > 0, self.deviations, 1.0)
        factor = np.sqrt(np.maximum(least, self.variance) / np.square(deviations).sum(0))
        return dataclasses.replace(self, deviations=deviations * factor)

    def as_correlation(self) -> Estimate:
        """With at least the variance of a correlation of independent items, which few may hide."""
        size = np.maximum(self.size, 1e-9)
        likely = self.value.clip(-1, 1) * np.maximum(1 - 20 / size, 0)
        return self.with_least_variance(np.square(1 - likely**2) / size)

    @classmethod
    def joined(cls, estimates: Sequence[Estimate]) -> Estimate:
        """With the features of them all. They are of one sample."""
        value, deviations, size = (
            np.hstack([getattr(x, name) for x in estimates])
            for name in ("value", "deviations", "size")
        )
        return cls(value, deviations, size, estimates[0].freedom)

    @classmethod
    def average(cls, estimates: Sequence[Estimate]) -> Estimate:
        """Of one sample's columns. Their errors may be correlated."""
        value, deviations, size = (
            np.mean([getattr(x, name) for x in estimates], 0)
            for name in ("value", "deviations", "size")
        )
        return cls(value, deviations, size, estimates[0].freedom)


@dataclasses.dataclass(frozen=True)
class Groups:
    """Which group each item is in. Groups form a grid of sets of entities by blocks of time."""

    index: np.ndarray  # [items]
    shape: tuple[int, int]
    crowd: bool = False  # whether a figure needs five entities behind it
    seasons: np.ndarray | None = None  # [blocks, harmonics] of the year, which are not chance
    one_season: bool = False  # whether it covers only a short stretch of a seasonal calendar
    repeats: float = 1.0  # how many of its series cover that same stretch

    def __getitem__(self, items: np.ndarray | slice) -> Groups:
        return dataclasses.replace(self, index=self.index[items])

    @property
    def count(self) -> int:
        return self.shape[0] * self.shape[1]

    def sums(self, values: np.ndarray | None = None) -> np.ndarray:
        """[groups, 1]: the sum of `values` [items] in each group, or the number of its items."""
        return np.bincount(self.index, values, self.count).astype(float)[:, None]

    def table(self, codes: np.ndarray, count: int, values: np.ndarray | None = None) -> np.ndarray:
        """[groups, count]: the same for each code from 0 to `count` - 1."""
        cells = np.bincount(self.index * count + codes, values, self.count * count)
        return cells.astype(float).reshape(self.count, count)

    def mean(self, values: np.ndarray) -> Estimate:
        """Of `values` [items], leaving NaN out."""
        known = ~np.isnan(values)
        return self.ratio(self.sums(np.where(known, values, 0)), self.sums(known))

    def ratio(self, sums: np.ndarray, counts: np.ndarray) -> Estimate:
        """Of two tables, [groups, features] each."""
        return self.estimate(lambda n, x: x / n, np.broadcast_to(counts, sums.shape), sums)

    def share(self, hits: np.ndarray, counts: np.ndarray) -> Estimate:
        """`ratio`, for a number of items out of a larger one."""
        hidden = (hits.sum(0) > 0) & self._too_few(hits)
        return dataclasses.replace(self.ratio(hits, counts), hidden=hidden)

    def shares_above(self, values: np.ndarray, levels: np.ndarray) -> Estimate:
        """Of the known `values` [items], for each of the rising `levels`."""
        known = ~np.isnan(values)
        # A level is a round number, which a value may miss by a rounding error.
        codes = np.searchsorted(levels + 1e-11 * np.abs(levels), values[known])
        at_least = self[known].table(codes, len(levels) + 1)[:, ::-1].cumsum(1)[:, ::-1]
        return self.share(at_least[:, 1:], at_least[:, :1])

    def estimate(
        self, statistic: Callable[..., np.ndarray], counts: np.ndarray, *sums: np.ndarray
    ) -> Estimate:
        """`statistic(counts, *sums)` of all groups together. Each table is [groups, features].

        The statistic must work along the last axis, whatever axes come before it.
        """
        grids = [x.reshape(*self.shape, -1) for x in (counts, *sums)]
        totals = [x.sum((0, 1)) for x in grids]
        parts, freedom = [], np.inf
        with np.errstate(all="ignore"):
            value = statistic(*totals)
            for axis in (0, 1) if self.count > 1 else (0,):
                if self.shape[axis] == 1 < self.count:
                    continue
                left_out = [x.sum(1 - axis) for x in grids]
                used = left_out[0].any(1)
                others = statistic(*(x - y for x, y in zip(totals, left_out, strict=True)))
                deviations = np.where(used[:, None], others - others[used].sum(0) / used.sum(), 0)
                deviations, lost = self._in_time(deviations) if axis else (deviations, 0)
                parts.append(deviations * np.sqrt(1 - 1 / max(used.sum(), 2)))
                # A feature, such as an hour's mean, may have items in only a few of the groups.
                spread = np.count_nonzero(left_out[0], 0)
                usual = np.median(spread[spread > 0]) if spread.any() else 0
                freedom = min(freedom, max(usual - 1 - lost, 1))
        usable = np.isfinite(value) & ~self._too_few(counts)
        usable &= np.count_nonzero(counts, 0) >= min(FEWEST_GROUPS, self.count)
        size = np.broadcast_to(totals[0], value.shape) / self.repeats
        deviations = np.vstack(parts) * np.sqrt(self.repeats)
        return Estimate(np.where(usable, value, np.nan), deviations, size, freedom)

    def _too_few(self, table: np.ndarray) -> np.ndarray:
        """[features]. Each set of entities that has an item holds at least one entity."""
        holders = (table.reshape(*self.shape, -1).sum(1) > 0).sum(0)
        return (holders < CROWD) & self.crowd

    def _in_time(self, deviations: np.ndarray) -> tuple[np.ndarray, int]:
        """The deviations of successive blocks, corrected; and the degrees of freedom that cost."""
        blocks, lost = len(deviations), 0
        if self.seasons is not None:
            lost = self.seasons.shape[1]
            deviations = deviations - self.seasons @ (self.seasons.T @ deviations)
            deviations *= np.sqrt((blocks - 1) / (blocks - 1 - lost))
        # Where neighbouring blocks are alike, there are fewer independent ones than it seems.
        unit = np.nan_to_num(deviations / np.sqrt(np.square(deviations).sum(0)))
        moving = max(np.count_nonzero(unit.any(0)), 1)
        alike = np.clip(np.sum(unit[1:] * unit[:-1]) / moving + (1 + lost) / blocks, 0, 0.8)
        return deviations * np.sqrt((1 + alike) / (1 - alike)), lost
