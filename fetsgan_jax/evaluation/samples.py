"""The real and the synthetic rows as the checks see them."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fetsgan_jax.evaluation import wording
from fetsgan_jax.evaluation.disclosure import Distribution
from fetsgan_jax.evaluation.estimates import Groups
from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.segments import filled, owners, positions

MAX_ROWS = 60_000  # of each side, for the checks that need no whole series
ENTITY_SETS = 32


@dataclasses.dataclass(frozen=True)
class Variable:
    """A column of numbers that changes over time. Its figures are those of the real rows."""

    column: Column = dataclasses.field(compare=False)
    name: str
    wanders: bool  # whether its level is an accident of history, so that its changes are judged
    log: bool  # whether it moves by ratios, as a price does
    total: bool  # whether it never falls
    centre: float  # of its level, which is its logarithm where it has one
    spread: float
    step: float  # the standard deviation of its changes

    @property
    def unit(self) -> str:
        return self.column.unit

    @property
    def signal_spread(self) -> float:
        return self.step if self.wanders else self.spread

    @property
    def signal_name(self) -> str:
        return f"the change in {self.name}" if self.wanders else self.name

    def level(self, values: np.ndarray) -> np.ndarray:
        """The column's values on the scale on which it is judged.

        A special value, which may be a code for missing, is NaN here. Its rate is judged apart.
        """
        values = self.column.ordinary(values).clip(-1e100, 1e100)  # so that squares do not overflow
        # A value below zero, where no real one is, lies far below them all.
        return np.log(np.maximum(values, 1e-9 * np.exp(self.centre))) if self.log else values

    def value_text(self, value: float) -> str:
        resolution = np.inf if self.log else self.spread / 10
        return f"{wording.number(value + self.column.origin, resolution)} {self.unit}".strip()

    def size_text(self, size: float) -> str:
        """A distance between two levels."""
        return wording.percent(size) if self.log else f"{wording.number(size)} {self.unit}".strip()

    def change_text(self, change: float) -> str:
        if self.log:
            return wording.growth(change)
        return ("+" if change > 0 else "") + self.size_text(change)

    def signal_text(self, value: float) -> str:
        return self.change_text(value) if self.wanders else self.value_text(value)


def remembered[Method: Callable[..., Any]](method: Method) -> Method:
    """Keeps a method's results in its object's `cache`, so that they are freed with it."""

    @functools.wraps(method)
    def call(self: Any, *arguments: Any) -> Any:
        key = method.__qualname__, *arguments
        if key not in self.cache:
            self.cache[key] = method(self, *arguments)
        return self.cache[key]

    return call  # type: ignore[return-value]


@dataclasses.dataclass(frozen=True, eq=False)
class Sample:
    """One side of a comparison. Its methods give arrays of [rows], with NaN for what is unknown."""

    rows: Rows
    runs: np.ndarray  # the bounds of the stretches that no gap breaks
    groups: Groups  # of its rows
    cache: dict = dataclasses.field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows.timestamps)

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        """[entities]."""
        return np.diff(self.rows.bounds)

    @functools.cached_property
    def entity(self) -> np.ndarray:
        return owners(self.rows.bounds)

    @functools.cached_property
    def entity_groups(self) -> Groups:
        """For items that are whole entities."""
        sets = min(len(self.lengths), ENTITY_SETS)
        return Groups(np.arange(len(self.lengths)) % sets, (sets, 1), self.groups.crowd)

    @functools.cached_property
    def position(self) -> np.ndarray:
        """How many rows of its run lie before each row."""
        return positions(self.runs)

    @functools.cached_property
    def remaining(self) -> np.ndarray:
        """How many rows of its run lie from each row on, itself included."""
        return np.repeat(self.runs[1:], np.diff(self.runs)) - np.arange(len(self))

    @functools.cached_property
    def usual_run(self) -> int:
        """The length of the run that the middle row lies in, when runs are sorted by length."""
        return int(np.median(self.position + self.remaining))

    @functools.cached_property
    def independent_rows(self) -> float:
        """Entities that move together count once for each time, as do repeats of one calendar."""
        if min(self.groups.shape) > 1:
            return len(np.unique(self.rows.timestamps))
        return len(self) / self.groups.repeats

    @functools.cached_property
    def local_time(self) -> np.ndarray:
        return self.rows.time_grid.local(self.rows.timestamps)

    @remembered
    def level(self, variable: Variable) -> np.ndarray:
        return variable.level(self.rows[variable.name])

    @remembered
    def change(self, variable: Variable) -> np.ndarray:
        """Since the row before; rounded, so that equal steps are equal on any level."""
        steps = np.where(self.position > 0, np.diff(self.level(variable), prepend=0), np.nan)
        grain = 10.0 ** np.floor(np.log10(variable.step) - 6)
        return np.rint(steps / grain) * grain

    def change_size(self, variable: Variable) -> np.ndarray:
        return np.abs(self.change(variable))

    def signal(self, variable: Variable) -> np.ndarray:
        """What should have a distribution of its own: the level, or its change if that wanders."""
        return self.change(variable) if variable.wanders else self.level(variable)

    @remembered
    def ranks(self, view: View, variable: Variable) -> np.ndarray:
        return ranks(view(self, variable))

    @remembered
    def distribution(self, view: View, variable: Variable) -> Distribution:
        return self.distribution_of(view(self, variable))

    def distribution_of(
        self, values: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> Distribution:
        """Of `values` that belong to these `rows`."""
        return Distribution(values, self.entity[rows] if self.groups.crowd else None)

    @remembered
    def trimmed(self, view: View, variable: Variable) -> np.ndarray:
        """With values far outside the rest drawn in, so that no one entity or spike sets a mean."""
        values, (low, high) = view(self, variable), self.distribution(view, variable).fences
        if low == high and np.any(np.abs(values - low) > 0):  # too few entities vary to tell
            return np.full(len(self), np.nan)
        return values.clip(low, high)

    @remembered
    def path(self, variable: Variable) -> np.ndarray:
        """The level less a constant, with its holes filled and no one entity far from the rest."""
        level = self.filled(variable) * variable.spread
        if not variable.wanders:
            low, high = self.distribution(Sample.level, variable).fences
            return level.clip(low - variable.centre, high - variable.centre)
        if not self.groups.crowd:
            return level
        steps = np.diff(level, prepend=0).clip(*self.distribution(Sample.change, variable).fences)
        return np.cumsum(np.where(self.position > 0, steps, 0))

    @remembered
    def filled(self, variable: Variable) -> np.ndarray:
        """The level in real spreads from the real centre, with its holes filled."""
        level = (self.level(variable) - variable.centre) / variable.spread
        return filled(level.clip(-1e6, 1e6), self.runs)

    def starts(self, steps: int, *, stride: int = 1, most: int | None = None) -> np.ndarray:
        """The first rows of windows of `steps` rows; at `most` so many, from all over."""
        found = np.flatnonzero(self.remaining >= steps)
        if stride > 1:
            found = found[self.position[found] % stride == 0]
        return found if most is None else found[spread_out(len(found), most)]


View = Callable[[Sample, Variable], np.ndarray]  # such as `Sample.level`


def spread_out(count: int, most: int) -> np.ndarray:
    """At `most` so many evenly spaced indexes below `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def ranks(values: np.ndarray) -> np.ndarray:
    """Ranks of [items], ties sharing their mean, with mean 0 and variance 1. NaN stays NaN."""
    known, found = ~np.isnan(values), np.full(len(values), np.nan)
    if known.any():
        _, codes, counts = np.unique(values[known], return_inverse=True, return_counts=True)
        middles = (np.cumsum(counts) - counts / 2)[codes] - known.sum() / 2
        found[known] = middles / (middles.std() or 1)
    return found


def shared_moves(changes: np.ndarray, entity: np.ndarray, times: np.ndarray) -> np.ndarray:
    """[2, rows], the ratio of whose sums is the mean correlation between entities at one time.

    They are an entity's standardised change times the mean of the others', and its square. Both
    are 0 where it is unknown or alone.
    """
    known, found = ~np.isnan(changes), np.zeros((2, len(changes)))
    x, entity = changes[known], entity[known]
    moment = np.unique(times[known], return_inverse=True)[1]
    counts = np.bincount(entity)[entity]
    x = x - np.bincount(entity, x)[entity] / counts
    spreads = np.sqrt(np.bincount(entity, x * x)[entity] / counts)
    x = (x / np.where(spreads > 0, spreads, 1)).clip(-5, 5)
    others = np.bincount(moment)[moment] - 1
    theirs = (np.bincount(moment, x)[moment] - x) / np.maximum(others, 1)
    found[:, known] = np.where(others > 0, [x * theirs, x * x], 0)
    return found
