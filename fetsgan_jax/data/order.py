"""Orders between columns (low <= open, close <= high), kept by construction.

Of each group of ordered columns, one is modelled as it is. The others become their distance from
the columns before them, so any non-negative distance gives a row that keeps the order.
"""

import dataclasses

import numpy as np

PROBE_ROWS = 5000


@dataclasses.dataclass(frozen=True)
class Link:
    """How one column is written in terms of earlier ones. With no others named, it is itself."""

    column: int
    above: list[int] = dataclasses.field(default_factory=list)  # it is at least each of these
    below: list[int] = dataclasses.field(default_factory=list)  # it is at most each of these
    beside: int | None = None  # in its group, in no fixed order with it
    relative: bool = False  # distances are logarithms of ratios

    def encode(self, table: np.ndarray) -> np.ndarray:
        """`table` is [columns, ...]."""
        value, floor, ceiling = self._scaled(table[self.column]), *self._limits(table)
        if self.above and self.below:
            room = ceiling - floor
            return (value - floor) / np.where(room > 0, room, 1)
        return ceiling - value if self.below else value - floor

    def decode(self, channel: np.ndarray, table: np.ndarray) -> np.ndarray:
        """The column, from its channel and the earlier columns of `table`."""
        floor, ceiling = self._limits(table)
        if self.above and self.below:
            value = floor + channel * (ceiling - floor)
        else:
            value = ceiling - channel if self.below else floor + channel
        return np.exp(value) if self.relative else value

    def enforce(self, value: np.ndarray, table: np.ndarray) -> np.ndarray:
        """Undoes a breach by rounding error."""
        for other in self.above:
            value = np.maximum(value, table[other])
        for other in self.below:
            value = np.minimum(value, table[other])
        return value

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.log(values) if self.relative else values

    def _limits(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        floors = self.above if self.beside is None else [self.beside]
        floor = self._scaled(table[floors].max(0)) if floors else np.zeros(())
        return floor, self._scaled(table[self.below].min(0)) if self.below else np.zeros(())


def find_orders(table: np.ndarray) -> np.ndarray:
    """[a, b] is true where a <= b in every row of `table` [columns, rows], and not by chance."""
    probe = table[:, :: 1 + table.shape[1] // PROBE_ROWS]
    shuffled = np.random.default_rng(0).permuted(probe, axis=1)
    # A column that rests on one value, such as zero, is better modelled on its own.
    moving = [np.unique(row, return_counts=True)[1].max() < 0.2 * len(row) for row in probe]
    ordered = np.zeros((len(table), len(table)), bool)
    for a in np.flatnonzero(moving):
        for b in np.flatnonzero((probe[a] <= probe).all(1) & moving):
            gaps = table[b] - table[a]
            binds = np.mean(probe[a] > shuffled[b]) > 0.1 and gaps.min() <= 0.1 * np.median(gaps)
            ordered[a, b] = a != b and gaps.min() >= 0 and binds
    return ordered


def link_columns(table: np.ndarray, columns: list[int]) -> list[Link]:
    """A link for each of `columns`, in the order in which they can be decoded."""
    ordered = np.zeros((len(table), len(table)), bool)
    ordered[np.ix_(columns, columns)] = find_orders(table[columns])
    group = np.arange(len(table))
    for a, b in np.argwhere(ordered):
        group[group == group[b]] = group[a]
    for middle in columns:  # a <= middle <= b needs a <= b, or there may be no room for it
        ordered |= ordered[:, [middle]] & ordered[middle]
    inner = (ordered.sum(0) > 0) & (ordered.sum(1) > 0)
    links: list[Link] = []
    for column in sorted(columns, key=lambda column: not inner[column]):
        earlier = [link.column for link in links if group[link.column] == group[column]]
        above = [other for other in earlier if ordered[other, column]]
        below = [other for other in earlier if ordered[column, other]]
        beside = earlier[0] if earlier and not above and not below else None
        positive = bool(earlier and table[group == group[column]].min() > 0)
        links.append(Link(column, above, below, beside, relative=positive))
    return links
