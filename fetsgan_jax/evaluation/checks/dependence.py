"""Whether columns, and entities that share a clock, go together as the real ones do."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fetsgan_jax.evaluation.checks.movement import autocorrelations
from fetsgan_jax.evaluation.estimates import Estimate, Groups
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.samples import Sample, Variable, View, shared_moves
from fetsgan_jax.evaluation.scores import ALL_COLUMNS, Comparison, NotJudged, Score, judge
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.evaluation.wording import decimal, percent

EXTREME = 0.05  # the share of a column's rows in each of its tails
FEWEST_EXTREMES = 20  # rows in a tail
FEWEST_SHARED_ROWS = 30  # in an entity, to tell whether it moves with the others


class Table(NamedTuple):
    values: np.ndarray  # [items, columns]; NaN where unknown
    groups: Groups


def _products(groups: Groups, *factors: tuple[np.ndarray, np.ndarray]) -> list[np.ndarray]:
    """For each two arrays of [items, columns], the sums of products in each group, flattened."""
    order = np.argsort(groups.index, kind="stable")
    members = np.split(order, np.cumsum(groups.sums()[:-1, 0]).astype(int))
    # Not by BLAS, whose threads wait for one another on a busy machine.
    return [np.stack([np.einsum("ni,nj", a[i], b[i]).ravel() for i in members]) for a, b in factors]


def correlations(table: Table) -> Estimate:
    """[columns * columns], over the items that have both. The values are standardised ranks."""
    known, x = 1.0 * ~np.isnan(table.values), np.nan_to_num(table.values)
    squares = np.square(x)
    n, ab, a, aa = _products(table.groups, (known, known), (x, x), (x, known), (squares, known))
    b, bb = (s.reshape(len(s), x.shape[1], -1).swapaxes(1, 2).reshape(s.shape) for s in (a, aa))

    def correlation(n: np.ndarray, *sums: np.ndarray) -> np.ndarray:
        ab, a, b, aa, bb = (total / n for total in sums)
        return (ab - a * b) / np.sqrt((aa - a * a) * (bb - b * b))

    return table.groups.estimate(correlation, n, ab, a, b, aa, bb).as_correlation()


def pairwise(
    real: Estimate,
    synthetic: Estimate,
    names: Sequence[str],
    matters: float,
    claim: Callable[[str, str, str], str],
    show: Callable[[float], str] = decimal,
) -> Iterator[Comparison]:
    """Each column against the later ones. `claim` is given two names and the figure."""

    def row(i: int) -> Comparison:
        cells = slice(i * len(names) + i + 1, (i + 1) * len(names))
        return Comparison(
            names[i].removeprefix("the change in "),
            real[cells],
            synthetic[cells],
            matters,
            lambda j, x: claim(names[i], names[i + 1 + j], x),
            show,
        )

    return map(row, range(len(names) - 1))


def _mean_of_pairs(
    sides: Sequence[Estimate], signs: np.ndarray, matters: float, claim: str, show: Callable
) -> Iterator[Comparison]:
    """`signs` is [columns, columns]. The `claim` goes before the figure."""
    weights = np.triu(signs, 1).ravel() * np.isfinite(sum(x.value + x.variance for x in sides))
    if len(signs) < 3 or not weights.any():
        return
    used = weights != 0
    real, synthetic = (x[used].combined(weights[used] / used.sum()) for x in sides)
    yield Comparison(ALL_COLUMNS, real, synthetic, matters, lambda _, x: f"{claim} {x}", show)


def _signs(real: Estimate, synthetic: Estimate) -> np.ndarray:
    """[columns, columns]. They are taken from both sides, or chance would favour one."""
    pooled = np.nan_to_num(real.value * real.size + synthetic.value * synthetic.size)
    return np.where(pooled < 0, -1, 1).reshape(round(len(pooled) ** 0.5), -1)


def _rank_table(pair: Pair, view: View, sample: Sample) -> Table:
    return Table(np.column_stack([sample.ranks(view, x) for x in pair.variables]), sample.groups)


def _views(pair: Pair) -> dict[str, View]:
    """By how a sentence introduces them."""
    if all(variable.wanders for variable in pair.variables):
        return {"changes in ": Sample.change}
    return {"": Sample.signal, "changes in ": Sample.change}


def _names(pair: Pair, lead: str) -> list[str]:
    return [x.name if lead else x.signal_name for x in pair.variables]


@check(
    "correlation",
    "Cross-correlation",
    "largest error in a rank correlation, of values or of changes, or in their mean",
    "Sums of columns, and models that use several, will be off.",
    if_gross="Check that they were generated jointly, and not one by one.",
)
def cross_correlation(pair: Pair) -> Score | None:
    def compare(lead: str, view: View) -> Iterator[Comparison]:
        real, synthetic = (correlations(_rank_table(pair, view, x)) for x in pair.sides)
        yield from pairwise(
            real,
            synthetic,
            _names(pair, lead),
            0.12,
            lambda a, b, x: f"the correlation between {lead}{a} and {b} is {x}",
        )
        claim = f"the mean correlation between {lead}the columns is"
        yield from _mean_of_pairs((real, synthetic), _signs(real, synthetic), 0.04, claim, decimal)

    if len(pair.variables) < 2:
        return None
    # Changes come first, so that of two equal findings on prices the shorter sentence is kept.
    return judge(x for view in reversed(_views(pair).items()) for x in compare(*view))


def _tail_dependence(table: Table, signs: np.ndarray) -> Estimate:
    """[columns * columns]: of the rows in one column's tail, the share that are in the other's."""
    values = table.values * signs
    edges = np.quantile(np.nan_to_num(values), 1 - EXTREME, axis=0)
    extreme = values > edges
    # A column of few values, or of few rows, has no such tail.
    has_tail = extreme.sum(0) >= max(0.7 * EXTREME * len(values), FEWEST_EXTREMES)
    extreme, known = 1.0 * (extreme & has_tail), 1.0 * (~np.isnan(values) & has_tail)
    both, first, second = _products(
        table.groups, (extreme, extreme), (extreme, known), (known, extreme)
    )
    return table.groups.ratio(both, (first + second) / 2)


@check(
    "correlation",
    "Joint extremes",
    "error in the chance that one column is extreme when another is",
    "Do not estimate the risk of a portfolio or of a combined peak from it.",
)
def joint_extremes(pair: Pair) -> Score | None:
    if len(pair.variables) < 2:
        return None
    tables = [_rank_table(pair, Sample.signal, x) for x in pair.sides]
    # A column that moves against most of the others is extreme with them at its other end.
    signs = _signs(*map(correlations, tables))
    signs = signs[np.argmax(signs.sum(1))]
    names = [x.signal_name for x in pair.variables]

    def compare(direction: int) -> Iterator[Comparison]:
        real, synthetic = (_tail_dependence(x, direction * signs) for x in tables)
        ends = dict(zip(names, np.where(direction * signs > 0, "top", "bottom"), strict=True))
        for found in pairwise(
            real,
            synthetic,
            names,
            0.2,
            lambda a, b, x: (
                f"when {a} is in its {ends[a]} 5%, {b} is in its {ends[b]} 5% in {x} of those rows"
            ),
            percent,
        ):
            yield dataclasses.replace(
                found, share=True, rare=True, words=("too seldom", "too often")
            )
        end = "top" if direction > 0 else "bottom"
        claim = f"when one column is in its {end} 5%, the share of the others that are extreme is"
        yield from _mean_of_pairs(
            (real, synthetic), np.abs(np.outer(signs, signs)), 0.06, claim, percent
        )

    return judge(x for direction in (-1, 1) for x in compare(direction))


@check(
    "correlation",
    "Co-movement of series",
    "error in the mean correlation between series at the same time",
    "A sum over the series will have the wrong peaks and the wrong risk.",
)
def co_movement(pair: Pair) -> Score | None:
    if len(pair.real.lengths) < 2 or np.median(pair.real.lengths) < FEWEST_SHARED_ROWS:
        return None

    def mean_correlation(sample: Sample, variable: Variable) -> Estimate:
        changes = sample.ranks(Sample.change, variable)
        moves = shared_moves(changes, sample.entity, sample.rows.timestamps)
        found = sample.groups.ratio(*map(sample.groups.sums, moves))
        # Smooth series correlate by chance, as they hold few independent changes.
        smoothness = np.nan_to_num(autocorrelations(sample, Sample.change, variable, [1]).value)
        independent = np.mean(sample.lengths) * (1 - smoothness**2) / (1 + smoothness**2)
        chance = 2 / np.maximum(independent, 1) / len(sample.lengths) ** 2
        return found.with_least_variance(found.variance + chance)

    def compare(variable: Variable) -> Comparison:
        return Comparison(
            variable.name,
            *pair.both(lambda x: mean_correlation(x, variable)),
            0.08,
            lambda _, x: (
                f"changes in {variable.name} have a mean correlation of {x} between series"
            ),
            decimal,
        )

    real, synthetic = pair.both(lambda x: len(np.unique(x.rows.timestamps)) < 0.75 * len(x))
    if not real:
        return None
    if not synthetic:
        raise NotJudged("the synthetic series share no times")
    return judge(map(compare, pair.measured))
