"""Orders between columns (low <= open, close <= high), kept by construction.

Of each group of ordered columns, one is modelled as it is. The others become their distance from
the columns before them, so any non-negative distance gives a row that keeps the order.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from fetsgan_jax.data.dataset import Variable


@dataclasses.dataclass(frozen=True)
class Link:
    """How one column is written in terms of earlier ones. With no others named, it is itself."""

    column: int
    above: list[int] = dataclasses.field(default_factory=list)  # it is at least each of these
    below: list[int] = dataclasses.field(default_factory=list)  # it is at most each of these
    beside: int | None = None  # in its group, in no fixed order with it
    relative: bool = False  # distances are logarithms of ratios
    floor: float | None = None  # a bound, on a side where no column is one
    ceiling: float | None = None

    @property
    def is_share(self) -> bool:
        """Whether the channel is a share of the room between two limits."""
        return bool(self.above or self.floor is not None) and bool(
            self.below or self.ceiling is not None
        )

    def encode(self, table: np.ndarray) -> np.ndarray:
        """`table` is [columns, ...]."""
        value, floor, ceiling = self._scaled(table[self.column]), *self._limits(table)
        if self.is_share:
            room = ceiling - floor
            return (value - floor) / np.where(room > 0, room, 1)
        return ceiling - value if self.below else value - floor

    def decode(self, channel: np.ndarray, table: np.ndarray) -> np.ndarray:
        """The column, from its channel and the earlier columns of `table`."""
        floor, ceiling = self._limits(table)
        if self.is_share:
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
        floor = table[floors].max(0) if floors else self.floor
        ceiling = table[self.below].min(0) if self.below else self.ceiling
        low, high = (
            np.zeros(()) if x is None else self._scaled(np.asarray(x)) for x in (floor, ceiling)
        )
        return low, high


def link_columns(
    table: np.ndarray, variables: Sequence[Variable], orders: Sequence[tuple[int, int]]
) -> list[Link]:
    """A link for each column of `table` [columns, rows], in the order in which they decode."""
    ordered, group = np.zeros((len(table), len(table)), bool), np.arange(len(table))
    for a, b in orders:
        ordered[a, b] = True
        group[group == group[b]] = group[a]
    for middle in np.flatnonzero(ordered.any(0)):
        ordered |= ordered[:, [middle]] & ordered[middle]  # a <= middle <= b needs a <= b
    inner, hiding = ordered.sum(0) * ordered.sum(1) > 0, {v.hidden_by for v in variables}
    # A column that rests on its least value, such as zero, keeps that only if modelled as it is.
    resting = [ordered[i].any() and np.mean(x == np.nanmin(x)) > 0.2 for i, x in enumerate(table)]
    is_label = [
        bool(variable.levels) and not ordered[i].any() for i, variable in enumerate(variables)
    ]
    # A calm column that was a lively one less a distance would keep some of their swings.
    strides = np.array([np.nansum(np.abs(np.diff(x))) for x in table])
    calmest = [
        np.sum(group == own) > 1 and stride == strides[group == own].min()
        for own, stride in zip(group, strides, strict=True)
    ]
    links: list[Link] = []
    for column in sorted(
        range(len(table)),
        key=lambda i: (
            i not in hiding,
            not is_label[i],
            not resting[i],
            not inner[i],
            not calmest[i],
        ),
    ):
        earlier = [link.column for link in links if group[link.column] == group[column]]
        above = [other for other in earlier if ordered[other, column]]
        below = [other for other in earlier if ordered[column, other]]
        relative = bool(earlier and np.nanmin(table[group == group[column]]) > 0)
        floor, ceiling = variables[column].floor, variables[column].ceiling
        floor = None if relative and (floor or 0) <= 0 else floor  # a ratio keeps the sign itself
        if above or below:
            bounds = None if above else floor, None if below else ceiling
            links.append(Link(column, above, below, None, relative, *bounds))
        elif earlier and floor is None and ceiling is None:
            links.append(Link(column, beside=earlier[0], relative=relative))
        else:
            links.append(Link(column))
    return links
