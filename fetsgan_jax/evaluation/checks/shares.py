"""Comparisons of shares that several checks make."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fetsgan_jax.evaluation.disclosure import Distribution
from fetsgan_jax.evaluation.estimates import Groups
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.samples import Sample, Variable, View
from fetsgan_jax.evaluation.scores import Comparison, twofold
from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.privacy import CROWD, count_holders

BODY = np.array([0.05, 0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 0.95])
MOST_LABELS, MOST_LEVELS = 30, 12
FEWEST_EXTREMES = 8  # real rows beyond a level, for it to be compared
OFTEN = ("too seldom", "too often")


class Items(NamedTuple):
    """One side's rows or entities."""

    values: np.ndarray  # [items]
    groups: Groups


class States(NamedTuple):
    """The common values of a column of labels or of a few numbers."""

    column: str
    values: np.ndarray  # [states], rising
    names: list[str]

    def codes(self, values: np.ndarray) -> np.ndarray:
        """[items]: each one's state, or the number of states for any other value."""
        places = np.searchsorted(self.values[:-1], values)
        return np.where(self.values[places] == values, places, len(self.values))


def states_of(pair: Pair, column: Column, most: int = MOST_LABELS) -> States | None:
    """The `most` common values that may be named. None for a column of many numbers."""
    values = pair.real.rows[column.name]
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if not column.labels and len(levels) > MOST_LEVELS:
        return None
    if pair.crowd:
        shared = count_holders(values, pair.real.rows.bounds)[1] >= CROWD
        levels, counts = levels[shared], counts[shared]
    levels = np.sort(levels[np.argsort(-counts, kind="stable")[:most]])
    if not len(levels):
        return None
    if not column.labels:
        return States(column.name, levels, [f"{level:g}" for level in levels])
    labels = [column.labels[int(level)] for level in levels]
    return States(column.name, levels, ["blank" if x is None else repr(x) for x in labels])


def share_comparison(
    column: str,
    tables: tuple[tuple[Groups, np.ndarray, np.ndarray], ...],
    matters: float | Callable,
    claim: Callable[[int, str], str],
    **options: Any,
) -> Comparison:
    """From each side's groups, its hits and its counts, the last two [groups, features]."""
    real, synthetic = (groups.share(hits, counts) for groups, hits, counts in tables)
    least = matters(real, synthetic) if callable(matters) else matters
    options.setdefault("words", OFTEN)
    options.setdefault("rare", True)
    return Comparison(column, real, synthetic, least, claim, share=True, **options)


def state_shares(
    states: States,
    sides: tuple[Items, Items],
    matters: float | Callable,
    claim: Callable[[str, str], str],
) -> Comparison:
    """How often each state is taken. `claim` is given a state's name and its share."""
    names = [*states.names, "a rare or unknown value"]
    tables = tuple(
        (x.groups, x.groups.table(states.codes(x.values), len(names)), x.groups.sums())
        for x in sides
    )
    return share_comparison(states.column, tables, matters, lambda i, x: claim(names[i], x))


def distribution_gap(
    column: str,
    sides: tuple[Items, Items],
    distribution: Distribution,
    matters: float,
    claim: Callable[[float, str], str],
) -> Comparison:
    """The shares above round quantiles of `distribution`. `claim` is given a level and a share."""
    levels = distribution.levels(BODY)
    real, synthetic = (x.groups.shares_above(x.values, levels) for x in sides)
    return Comparison(
        column, real, synthetic, matters, lambda i, x: claim(levels[i], x), words=OFTEN, share=True
    )


def rows_of(pair: Pair, view: View, variable: Variable) -> tuple[Items, Items]:
    return pair.both(lambda sample: Items(view(sample, variable), sample.groups))


def tail_levels(
    sample: Sample, view: View, variable: Variable, shares: list[float], sign: int
) -> np.ndarray:
    """Round levels with about these `shares` of the rows above them, or below for a `sign` of -1.

    They come times `sign`, so that they rise towards the tail.
    """
    distribution = sample.distribution(view, variable)
    wanted = np.array([x for x in shares if x * len(distribution) >= FEWEST_EXTREMES])
    return np.sort(sign * distribution.levels(1 - wanted if sign > 0 else wanted))


def tail_rates(
    sides: tuple[Sample, Sample],
    view: View,
    variable: Variable,
    shares: list[float],
    sign: int,
    claim: Callable[[str, float, str], str],
    **options: Any,
) -> Comparison:
    """How often `tail_levels` are passed. `claim` is given "above" or "below", a level, a rate."""
    levels = tail_levels(sides[0], view, variable, shares, sign)
    real, synthetic = (x.groups.shares_above(sign * view(x, variable), levels) for x in sides)
    side = "above" if sign > 0 else "below"
    return Comparison(
        variable.name,
        real,
        synthetic,
        np.maximum(twofold(real, synthetic), min(shares) / 2),
        lambda i, x: claim(side, sign * levels[i] + 0.0, x),
        words=OFTEN,
        rare=True,
        share=True,
        **options,
    )
