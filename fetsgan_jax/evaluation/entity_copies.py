"""Whether any one synthetic entity is a real one.

One copy among thousands changes no share, so each entity is tested alone. By chance, the nearness
of `copies.nearness` falls below r with a probability that is a power of r. That power is measured
on the real entities, each against the others, and says how unlikely a far smaller nearness is.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fetsgan_jax.evaluation.copies import DO_NOT_SHARE, Corpus, row_hashes, shortened
from fetsgan_jax.evaluation.pairs import GAP, Pair
from fetsgan_jax.evaluation.samples import remembered, spread_out
from fetsgan_jax.evaluation.scores import (
    FALSE_ALARMS,
    Score,
    excess,
    with_figure,
    worst,
)
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.evaluation.wording import listed, percent, which_series
from fetsgan_jax.schema.rows import Rows

LENGTHS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64])  # first rows that are compared
TAIL = 60  # of the real entities' nearnesses give the power
MOST_REFERENCES, MOST_ITEMS, MOST_PAIRS = 1024, 16_384, 2**25
TELLING_CELLS, CAUTION = 6, 2  # the most cells whose chances are multiplied, and a further factor
FINE = 0.05  # a value that more entities share than this is as good as a label


class Ranking:
    """A real column's distribution function. On its scale no value lies far from all others."""

    def __init__(self, values: np.ndarray) -> None:
        self.levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        total = max(counts.sum(), 1)
        ranks = (np.cumsum(counts) - counts / 2) / total
        # On their own exact ranks the real values would lie more evenly than any others do.
        wanted = np.linspace(0, 1, np.clip(total // 10, 2, 100))
        knots = np.unique(np.searchsorted(ranks[:-1] + counts[:-1] / total / 2, wanted))
        self.knots = (self.levels[knots], ranks[knots]) if len(ranks) else ([0.0], [0.5])
        # A value that was seen once recurs as seldom as the others do (Good and Turing).
        again = (2 * np.sum(counts == 2) + 1) / max(np.sum(counts == 1), 1)
        self.shares = np.where(counts == 1, min(again, 1), counts) / total
        self.blank = float(np.isnan(values).mean())

    def rank(self, values: np.ndarray) -> np.ndarray:
        """From 0 to 1, with a blank in the middle."""
        return np.nan_to_num(np.interp(values, *self.knots), nan=0.5)

    def width(self, values: np.ndarray) -> np.ndarray:
        """The chance that another entity has just such a value."""
        found = np.interp(values, self.levels, self.shares)
        return np.nan_to_num(found, nan=max(self.blank, self.shares.min()))


class Description(NamedTuple):
    """Which of an entity's cells are compared."""

    static: Sequence[str]
    varying: Sequence[str]
    rows: int = 1  # the first so many

    def cells(self, table: Rows, entities: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each column's name and its values, [entities, cells]."""
        first = table.bounds[entities][:, None]
        yield from ((name, table[name][first]) for name in self.static)
        for name in self.varying:  # the first row has no gap before it
            yield name, table[name][first + np.arange(1 if name == GAP else 0, self.rows)]

    def hashes(self, table: Rows, entities: np.ndarray) -> pd.Series:
        return pd.Series(
            row_hashes([x for _, cells in self.cells(table, entities) for x in cells.T])
        )


@remembered
def _ranking(pair: Pair, name: str, static: bool) -> Ranking:
    real = pair.tables[0]
    return Ranking(real[name][real.bounds[:-1]] if static else real[name])


def _measured(
    pair: Pair, description: Description, table: Rows, entities: np.ndarray, measure: str
) -> np.ndarray:
    """[entities, cells] of `Ranking.rank` or `Ranking.width`."""
    parts = [
        getattr(_ranking(pair, name, name in description.static), measure)(cells)
        for name, cells in description.cells(table, entities)
    ]
    return np.hstack(parts).astype(np.float32)


def features_of(
    pair: Pair, description: Description, table: Rows, entities: np.ndarray
) -> np.ndarray:
    """[entities, features]: the described cells, as ranks among the real values."""
    return shortened(_measured(pair, description, table, entities, "rank") - 0.5)


def _floors(widths: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """[entities]: how near counts as the same, from `widths` [entities, cells].

    For an exact match, that is the radius of a ball as large as the box that rounds to it.
    """
    cells = widths.shape[1]
    log_unit_ball = cells / 2 * np.log(np.pi) - math.lgamma(cells / 2 + 1)
    radius = np.exp((np.log(widths).sum(1) - log_unit_ball) / cells)
    rounding = np.sqrt(np.sum(np.square(widths), 1, where=widths < FINE) / 6)
    return np.where(exact, radius, rounding + 1e-6)


def _chances(ratios: np.ndarray, references: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """For each ratio, the chance of one so small, allowing for the error of the power.

    `cells` is the most that the power can be, though ties may make it look greater.
    """
    count = min(TAIL, len(references) * 2 // 3)
    logs = np.log(np.sort(references)[: count + 1].clip(1e-12))
    # Two entities that are each other's nearest give much the same ratio, so each counts as half.
    excesses = np.maximum(np.sum(logs[-1] - logs[:-1]), count / cells) / 2
    beyond = (logs[-1] - np.log(ratios.clip(1e-12))).clip(0)
    return (count + 1) / (len(references) + 1) * (1 + beyond / excesses) ** (-count / 2)


def _exact_chances(cells: np.ndarray, widths: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The chance of matching any real entity exactly, from the chances of matching each cell.

    Few cells say too little for a power to be extrapolated, and this then says more.

    Args:
        cells: [real entities, cells].
        widths: the same, of `Ranking.width`.
        own: [synthetic entities, cells], the widths of those that match.
    """

    def agreement(*columns: int) -> float:
        """How many pairs of real entities agree in these cells."""
        counts = pd.Series(row_hashes([cells[:, i] for i in columns])).value_counts()
        return float(counts @ (counts - 1)) / 2

    telling = np.argsort(np.log(widths).mean(0))[:TELLING_CELLS].tolist()
    alone, pairs = {i: agreement(i) for i in telling}, len(cells) * (len(cells) - 1) / 2
    chances = np.full(len(own) + len(cells), float(CAUTION * len(cells)))
    for place, i in enumerate(telling):
        # A cell that goes with an earlier one agrees more often than by chance, and says less.
        links = [(agreement(i, j) + 1) / (alone[i] * alone[j] / pairs + 1) for j in telling[:place]]
        chances *= np.minimum(np.r_[own[:, i], widths[:, i]] * max([1, *links]), 1)
    # Should two real entities agree though this calls it unlikely, it does not hold for them.
    twins = pd.Series(row_hashes(list(cells.T))).duplicated().to_numpy()
    sound = chances[len(own) :][twins].min(initial=1) * len(cells) > 10 * FALSE_ALARMS
    return chances[: len(own)] if sound else np.ones(len(own))


def lengths_compared(lengths: np.ndarray, real: np.ndarray) -> np.ndarray:
    """[entities]: the most of `LENGTHS` that each has, and enough `real` entities have too."""
    enough = np.sort(real)[-min(TAIL, (len(real) + 1) // 2)]
    return LENGTHS[np.searchsorted(LENGTHS, np.minimum(lengths, enough), "right") - 1]


class Matches(NamedTuple):
    """Of the synthetic entities that were searched."""

    entities: np.ndarray
    chances: np.ndarray  # of lying so near to one real entity by chance


def _matches(pair: Pair, description: Description, own: np.ndarray, others: np.ndarray) -> Matches:
    """The synthetic entities `own` against the real entities `others`."""
    real, synthetic = pair.tables
    theirs, ours = description.hashes(real, others), description.hashes(synthetic, own)
    exact, repeated = ours.isin(theirs).to_numpy(), theirs.duplicated(keep=False).to_numpy()
    # Of a large table, a part is searched that holds the exact matches with rare entities first.
    rare = ours.isin(theirs[~repeated]).to_numpy()
    order = np.random.default_rng(0).permutation(len(own))
    most = MOST_PAIRS // min(len(others), MOST_ITEMS) * len(own) // (len(synthetic.bounds) - 1)
    probes = order[np.argsort(~rare[order], kind="stable")][: max(most, 128)]
    items = np.union1d(
        spread_out(len(others), MOST_ITEMS - 128),
        np.flatnonzero(theirs.isin(ours[probes[rare[probes]][:128]])),
    )
    features = features_of(pair, description, real, others[items])
    corpus, picks = Corpus(features, items), spread_out(len(items), MOST_REFERENCES)
    widths = _measured(pair, description, real, others[items[picks]], "width")
    references = corpus.search(
        features[picks], items[picks], _floors(widths, repeated[items[picks]])
    )
    widths = _measured(pair, description, synthetic, own[probes], "width")
    ratios = corpus.search(
        features_of(pair, description, synthetic, own[probes]),
        floors=_floors(widths, exact[probes]),
    )
    # A label that matches comes no nearer as the numbers do.
    cells = np.where(exact[probes], widths.shape[1], np.sum(widths < FINE, 1).clip(1))
    chances = _chances(ratios[0], references[0], cells)
    if (same := rare[probes]).any():
        values = np.hstack([x for _, x in description.cells(real, others)])
        real_widths = _measured(pair, description, real, others, "width")
        chances[same] = np.minimum(chances[same], _exact_chances(values, real_widths, widths[same]))
    return Matches(own[probes], chances)


def _copies(pair: Pair, matches: Sequence[Matches], tests: int, what: str) -> Score:
    """Entities count as copies by Simes's rule: one very unlikely match, or many unlikely ones."""
    count = len(pair.tables[1].bounds) - 1
    entities, chances = (np.concatenate(x) for x in zip(*matches, strict=True))
    order = np.argsort(chances, kind="stable")
    # The chances err on the high side, which leaves room for a looser test than the others.
    unlikely = chances[order] < 2 * FALSE_ALARMS / tests * np.arange(1, len(order) + 1) / count
    found = entities[order[: np.flatnonzero(unlikely).max(initial=-1) + 1]]
    text = f"{what} are in {len(found):,} of the {count:,} synthetic series{which_series(found)}."
    return Score.of("whole series", text, value=len(found) / count, limit=0)


@remembered
def _informative(pair: Pair, static: bool) -> list[str]:
    """The columns that tell real entities apart."""
    names = [column.name for column in pair.columns(static=static)]
    if not static:
        names += [variable.name for variable in pair.variables if variable.name == GAP]
    return [name for name in names if len(_ranking(pair, name, static).levels) > 1]


def descriptions_of(pair: Pair) -> list[Description]:
    """All that is known of an entity; and its rows alone, should its labels have been swapped."""
    static, varying = _informative(pair, True), _informative(pair, False)
    if pair.timed and len(_ranking(pair, "@time", True).levels) > 1:
        static = [*static, "@time"]
    if not set(varying) - {GAP}:
        return []
    return [Description(static, varying), *([Description([], varying)] if static else [])]


@check("copied", "Copied entities", "share of series that are one real series", DO_NOT_SHARE)
def copied_entities(pair: Pair) -> Score | None:
    if not pair.crowd or not (descriptions := descriptions_of(pair)):
        return None
    real, synthetic = (np.diff(rows.bounds) for rows in pair.tables)
    compared = lengths_compared(synthetic, real)

    def score(description: Description) -> Score:
        matches = [
            _matches(
                pair,
                description._replace(rows=rows),
                np.flatnonzero(compared == rows),
                np.flatnonzero(real >= rows),
            )
            for rows in np.unique(compared)
        ]
        return _copies(
            pair, matches, len(descriptions), "the rows of one real series, or nearly those,"
        )

    return worst([score(description) for description in descriptions])


@check(
    "copied",
    "Copied static values",
    "share of series with a combination that is one real series' own",
    DO_NOT_SHARE,
)
def copied_static(pair: Pair) -> Score | None:
    if not pair.crowd or not (names := _informative(pair, True)):
        return None
    description, what = Description(names, []), f"one real series' own values of {listed(names)}"
    real, synthetic = (np.arange(len(rows.bounds) - 1) for rows in pair.tables)
    single = _copies(pair, [_matches(pair, description, synthetic, real)], 2, what)

    theirs, ours = (
        description.hashes(*x) for x in zip(pair.tables, (real, synthetic), strict=True)
    )
    holders = theirs.value_counts()
    # Of the combinations that at most one real entity has, fresh data also finds those that none
    # has. For the reference, each real entity is looked up among the others.
    found, others = ours.map(holders).fillna(0).to_numpy(), theirs.map(holders).to_numpy() - 1
    rare, by_chance = found[found <= 1] == 1, others[others <= 1] == 1
    if len(names) < 2 or not len(rare) or not len(by_chance):
        return single
    # A sample of the commoner kinds of entity meets real ones several times as often.
    matters = min(0.02 + 4 * by_chance.mean(), 0.6) * (1 - by_chance.mean())
    many = excess(rare, by_chance, matters=matters, tests=2)
    text = (
        f"the share of rare combinations of {listed(names)} that are one real series' own is "
        f"{percent(many.value)}; unseen real data has {percent(many.reference)}."
    )
    many = with_figure(many, "rare combinations", text)
    return single if single.failed and not many.failed else many
