"""What is settled about each series before any of its values is drawn."""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from fetsgan_jax.data.dataset import Dataset

Given = Mapping[int, np.ndarray]  # by attribute
LENGTH, START, PACE = -3, -2, -1  # the population's attributes after the static columns


class Plan(NamedTuple):
    """Each is [count] unless noted."""

    numbers: np.ndarray
    static: np.ndarray  # [count, attributes]
    paces: np.ndarray  # of irregular rows, in series that are written whole
    done: np.ndarray  # rows that lie before the next
    stop: np.ndarray  # the row to stop at, or before
    lengths: np.ndarray  # of the whole life, of which a window may be wanted
    ticks: np.ndarray  # the next row's time
    starts: np.ndarray  # the first row's
    deadlines: np.ndarray  # the last timestamp that each may have, or infinity

    def take(self, picks: Any) -> Plan:
        return Plan(*map(itemgetter(picks), self))

    @property
    def longest(self) -> int:
        """The most rows that are wanted of one series."""
        return int((self.stop - self.done).max())

    def with_static(self, static: np.ndarray) -> Plan:
        """With these as its first attributes, but where they are NaN."""
        merged, width = self.static.copy(), static.shape[1]
        merged[:, :width] = np.where(np.isnan(static), merged[:, :width], static)
        return self._replace(static=merged)


class Job(NamedTuple):
    """A plan, and what else a sampler needs to carry it out."""

    plan: Plan
    seed: int
    after: Dataset | None = None  # series i continues entity i of these, and so on in turn
    may_end: bool = False  # whether a record may end by itself before its `stop`
    given_start: bool = False  # whether the first new row after those lies exactly at its `ticks`
    # From timestamps to the values that the calendar settles, by variable.
    settled: Callable[[np.ndarray], dict[int, np.ndarray]] = lambda _: {}
