"""Whether synthetic rows and windows are copies of real ones, or of one another.

A copy is much nearer to one real window than to any other, so nearness is the distance to the
nearest window over that to the next which does not overlap it. This needs no scale, and a flat or
common pattern, which is near to many, does not count.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.programs import bucket, evaluator, padded
from fetsgan_jax.evaluation.samples import Sample, spread_out
from fetsgan_jax.evaluation.scores import Score, excess, with_figure, worst
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.evaluation.wording import percent
from fetsgan_jax.schema.rows import Rows

PROBES_AT_ONCE, FEW_FEATURES, MOST_FEATURES = 128, 32, 128
PIECE, EXACT_ROWS, SINGLE_COLUMNS = 6, 3, 16
FEWEST_WINDOWS = 6
CHANCE = 0.02  # of unseen real windows count as near
MATTERS = 0.05
NOWHERE = -(2**30)  # a first row that overlaps no window
DO_NOT_SHARE = "Do not share it: its generator has learned real records by heart."


@evaluator
def nearness(
    probes: jax.Array,
    own: jax.Array,
    corpus: jax.Array,
    starts: jax.Array,
    steps: int,
    floors: jax.Array | float = 1e-3,
) -> tuple[jax.Array, jax.Array]:
    """How clearly each probe singles out one item of a corpus.

    Args:
        probes: [probes, features].
        own: [probes], their first rows in the corpus's table. Items that overlap them are left out.
        corpus: [items, features].
        starts: [items], their first rows.
        steps: the rows in an item.
        floors: [probes], the distances below which two items cannot be told apart.

    Returns:
        The distance to the nearest item over that to the next one that does not overlap it, from 0
        for a copy to 1; and the nearest item's first row. Both are [probes].
    """

    def nearest(distances: jax.Array, apart_from: jax.Array) -> tuple[jax.Array, ...]:
        distances = jnp.where(jnp.abs(starts - apart_from[:, None]) < steps, jnp.inf, distances)
        is_least = distances == distances.min(1, keepdims=True)
        index = jnp.where(is_least, jnp.arange(len(corpus)), 0).max(1)
        # Measured again, as the expanded square loses small distances to rounding.
        exact = jnp.square(probes - corpus[index]).sum(1) + jnp.square(floors)
        return distances, starts[index], exact

    distances, row, first = nearest(jnp.square(corpus).sum(1) - 2 * probes @ corpus.T, own)
    return jnp.sqrt(jnp.minimum(first / nearest(distances, row)[2], 1)), row


def shortened(features: np.ndarray) -> np.ndarray:
    """[items, at most `MOST_FEATURES`], along random directions, which keep distances."""
    if features.shape[1] <= MOST_FEATURES:
        return features
    mixing = np.random.default_rng(0).normal(size=(features.shape[1], MOST_FEATURES))
    return features @ (mixing / MOST_FEATURES**0.5).astype(np.float32)


class Corpus:
    """Items to search with `nearness`, padded so that few programs serve all tables."""

    def __init__(self, features: np.ndarray, starts: np.ndarray, steps: int = 1) -> None:
        size = bucket(len(features), 2048)
        narrow = features.shape[1] <= FEW_FEATURES and size > 4096
        self.width, self.steps = FEW_FEATURES if narrow else MOST_FEATURES, steps
        self.features = jax.device_put(padded(features, size, self.width, fill=1e8))
        self.starts = jax.device_put(padded(starts, size, fill=-NOWHERE // 2))

    def search(
        self, probes: np.ndarray, own: np.ndarray | int = NOWHERE, floors: np.ndarray | float = 1e-3
    ) -> tuple[np.ndarray, np.ndarray]:
        """`nearness` for any number of `probes`."""
        owns, floors = (np.broadcast_to(x, len(probes)) for x in (own, floors))
        found = []
        for first in range(0, len(probes), PROBES_AT_ONCE):
            part = slice(first, first + PROBES_AT_ONCE)
            found.append(
                nearness(
                    padded(probes[part], PROBES_AT_ONCE, self.width),
                    padded(owns[part], PROBES_AT_ONCE),
                    self.features,
                    self.starts,
                    self.steps,
                    padded(floors[part], PROBES_AT_ONCE, fill=1),
                )
            )
        ratios, rows = (np.concatenate(x)[: len(probes)] for x in zip(*found, strict=True))
        return ratios, rows


class Aspect(NamedTuple):
    """A way to describe windows, under which a copy stays one."""

    name: str
    steps: int
    features: Callable[[np.ndarray], np.ndarray]  # of [windows, steps, columns]
    columns: slice = slice(None)


def _shape(x: np.ndarray) -> np.ndarray:
    """Without level or size, so that a copy which was moved or stretched is still one."""
    x = x - x.mean(1, keepdims=True)
    return x / (np.sqrt(np.square(x).mean(1, keepdims=True)) + 1e-6)


def _moves(x: np.ndarray) -> np.ndarray:
    return _shape(np.diff(x, axis=1))


def _values(wanders: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.where(wanders, _shape(x), x.clip(-20, 20)) if wanders.any() else x.clip(-20, 20)


def _features(pair: Pair, aspect: Aspect, sample: Sample, starts: np.ndarray) -> np.ndarray:
    """[windows, features]."""
    matrix = np.ascontiguousarray(pair.matrix(sample)[:, aspect.columns])

    def part(rows: np.ndarray) -> np.ndarray:
        windows = matrix[rows[:, None] + np.arange(aspect.steps)]
        return shortened(aspect.features(windows).reshape(len(rows), -1))

    return np.concatenate([part(rows) for rows in np.array_split(starts, 1 + len(starts) // 2048)])


def _probes(pair: Pair, sample: Sample, steps: int) -> np.ndarray:
    """The first rows of windows that do not overlap; fewer where there is much to search."""
    few = np.sum(pair.real.remaining >= steps) <= 8192
    return sample.starts(steps, stride=steps, most=384 if few else 128)


class Nearest(NamedTuple):
    rows: np.ndarray  # [probes], the first rows of windows
    ratios: np.ndarray
    nearest: np.ndarray  # the first rows of the windows nearest to them


def _search(pair: Pair, aspect: Aspect, corpus: Sample, sides: Sequence[Sample]) -> list[Nearest]:
    """Of the sides that have windows. A window is not compared with those that it overlaps."""
    starts, found = corpus.starts(aspect.steps), []
    items = Corpus(_features(pair, aspect, corpus, starts), starts, aspect.steps)
    for side in sides:
        if len(rows := _probes(pair, side, aspect.steps)):
            probes = _features(pair, aspect, side, rows)
            found.append(Nearest(rows, *items.search(probes, rows if side is corpus else NOWHERE)))
    return found


def require_windows(pair: Pair) -> None:
    real, synthetic = pair.both(lambda x: len(x.starts(pair.window, stride=pair.window)))
    if real < FEWEST_WINDOWS or not synthetic or not pair.variables:
        raise pair.too_short()


def _excesses(ratios: np.ndarray, chance: np.ndarray, tests: float) -> list[Score]:
    """How many `ratios` are among the smallest by `chance`, and how many are under half of that."""
    near, middle = np.quantile(chance, [CHANCE, 0.5], method="lower")
    near = min(near, 0.999)
    # Two windows that are each other's nearest give much the same ratio, so each counts as half.
    found = [excess(ratios < near, chance < near, matters=MATTERS, tests=tests, weight=0.5)]
    if not np.any(chance < near / 2):
        # The chance of a ratio goes as its power, so a few real windows say much about half of it.
        power = 1 / max(np.mean(np.log(middle / chance[chance <= middle])), 0.25)
        # That does not hold for exact matches, which a column of few values has by right.
        hits = (ratios < near / 2) & (ratios > 0.01), chance < near / 2
        found.append(excess(*hits, matters=MATTERS, tests=tests, weight=2**power / 2))
    return found


def _near_copies(pair: Pair, aspects: Sequence[Aspect], tests: float) -> Score:
    def score(aspect: Aspect) -> Score:
        sides = [pair.synthetic, pair.real, *([pair.unseen] if pair.unseen else [])]
        synthetic, *references = _search(pair, aspect, pair.real, sides)
        chance = np.concatenate([reference.ratios for reference in references])
        found = worst(_excesses(synthetic.ratios, chance, 2 * tests))
        text = (
            f"the share of windows that single out one real window, by {aspect.name}, is "
            f"{percent(found.value)}; unseen real data has {percent(found.reference)}."
        )
        return with_figure(found, aspect.name, text)

    require_windows(pair)
    return worst([score(aspect) for aspect in aspects])


def _whole_shapes(pair: Pair) -> Aspect:
    return Aspect("their shapes", pair.window, _shape)


@check("copied", "Near copies of windows", "share that single out one real window", DO_NOT_SHARE)
def copied_windows(pair: Pair) -> Score:
    wanders = np.array([variable.wanders for variable in pair.variables])
    aspects = [
        _whole_shapes(pair),
        Aspect("their values", pair.window, partial(_values, wanders)),
        Aspect("their changes", pair.window, _moves),
    ]
    return _near_copies(pair, aspects, len(aspects))


@check("copied", "Near copies of pieces", "share that single out a few real rows", DO_NOT_SHARE)
def copied_pieces(pair: Pair) -> Score | None:
    if pair.window <= PIECE or not pair.variables:
        return None
    # One column's few changes are soon matched by chance.
    steps = min(max(PIECE, 2 + 10 // len(pair.variables)), pair.window)
    return _near_copies(pair, [Aspect(f"their changes over {steps} rows", steps, _moves)], 1)


@check("copied", "Near copies of one column", "share that single out one real window", DO_NOT_SHARE)
def copied_columns(pair: Pair) -> Score | None:
    if len(pair.variables) < 2:
        return None
    aspects = [
        Aspect(f"the column {pair.variables[i].name}", pair.window, _shape, slice(i, i + 1))
        for i in spread_out(len(pair.variables), SINGLE_COLUMNS)
    ]
    return _near_copies(pair, aspects, len(aspects))


def closest_windows(pair: Pair) -> tuple[int, int]:
    """The first rows of the synthetic window that is most like a real one, and of that one."""
    require_windows(pair)
    (found,) = _search(pair, _whole_shapes(pair), pair.real, [pair.synthetic])
    best = found.ratios.argmin()
    return int(found.rows[best]), int(found.nearest[best])


def row_hashes(columns: Sequence[np.ndarray]) -> np.ndarray:
    """[rows], equal where all `columns` are equal as far as 32 bits tell."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        with np.errstate(over="ignore"):
            # Adding 0 turns -0 into 0, and there is more than one kind of NaN.
            numbers = np.nan_to_num(column.astype(np.float32), nan=np.pi) + np.float32(0)
        hashes = pd.util.hash_array(hashes ^ pd.util.hash_array(numbers))
    return hashes


def _run_hashes(hashes: np.ndarray, rows: int) -> pd.Series:
    """Of each run of so many `rows`, by joining runs of half the length."""
    length = 1
    while length < rows:
        shift = min(length, rows - length)
        hashes = pd.util.hash_array(hashes[:-shift]) * np.uint64(3) + hashes[shift:]
        length += shift
    return pd.Series(hashes)


@check(
    "copied",
    "Exact copies",
    "share of runs of rows that the real table has",
    DO_NOT_SHARE,
)
def copied_rows(pair: Pair) -> Score | None:
    """Against how often the real table repeats its own rows. It reads every row."""
    names = [column.name for column in pair.columns(static=False)]
    if not names or min(len(rows.timestamps) for rows in pair.tables) < EXACT_ROWS:
        return None
    real, synthetic = (
        _run_hashes(row_hashes([rows[name] for name in names]), EXACT_ROWS) for rows in pair.tables
    )
    # Only runs that do not overlap are counted, as the test takes them to be independent.
    # A run that the real table has many times, as in a flat spell, singles nothing out. One that
    # it has twice would be there once if it were left out, which gives the rate by chance.
    counts = real.map(real.value_counts())
    copied = synthetic[::EXACT_ROWS].isin(real[counts == 1]).to_numpy()
    repeats = (counts == 2).to_numpy()[::EXACT_ROWS]
    found = excess(copied, repeats, matters=MATTERS + repeats.mean() / 2)
    text = (
        f"the share of runs of {EXACT_ROWS} rows that the real table has just once is "
        f"{percent(found.value)}; unseen real data has {percent(found.reference)}."
    )
    found = with_figure(found, "runs of whole rows", text)
    long = None if found.failed else _long_copy(pair, names)
    return long or found


def _long_copy(pair: Pair, names: list[str]) -> Score | None:
    """A single run that is over twice as long as any that the real table repeats."""
    wandering = {variable.name for variable in pair.variables if variable.wanders}

    def hashes(rows: Rows) -> np.ndarray:
        # Any rising total passes through the same numbers, and any flat spell repeats one row.
        columns = [np.diff(rows[n], prepend=0) if n in wandering else rows[n] for n in names]
        found = row_hashes(columns)
        return found[np.r_[True, found[1:] != found[:-1]]]

    real, synthetic = map(hashes, pair.tables)
    for unique in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64):
        if _run_hashes(real, unique).is_unique:
            copied = _run_hashes(synthetic, 2 * unique + 2).isin(_run_hashes(real, 2 * unique + 2))
            if not copied.any():
                return None
            text = (
                f"the real table has {copied.sum():,} of its runs of {2 * unique + 2} rows, and "
                f"never repeats a run of {unique} of its own."
            )
            return Score.of("runs of whole rows", text, value=copied.mean(), limit=0)
    return None


@check(
    "collapsed",
    "Repetition",
    "share of windows with a near twin in their own set",
    "It holds less than its size suggests. Check that each series was drawn with fresh noise.",
)
def repetition(pair: Pair) -> Score:
    require_windows(pair)
    if len(_probes(pair, pair.synthetic, pair.window)) < 3:
        raise pair.too_short()

    def twin_distances(sample: Sample) -> np.ndarray:
        (found,) = _search(pair, _whole_shapes(pair), sample, [sample])
        a, b = (pair.windows(sample, rows) for rows in (found.rows, found.nearest))
        return np.sqrt(
            np.square(_shape(a) - _shape(b)).mean((1, 2)) + np.square(a - b).mean((1, 2))
        )

    real, synthetic = pair.both(twin_distances)
    # A larger set has nearer twins by chance, most of all where few numbers describe a series.
    crowding = min(len(pair.real) / len(pair.synthetic), 1) ** 0.5
    near = 0.25 * crowding * np.median(real) + 1e-6
    found = excess(synthetic <= near, real <= near, matters=0.3)
    text = (
        f"the share of windows with a near twin elsewhere in the same table is "
        f"{percent(found.value)}; the real data has {percent(found.reference)}."
    )
    return with_figure(found, "whole windows", text)
