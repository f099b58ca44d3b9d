"""A check's result, and the tests that decide whether it fails."""

import bisect
import dataclasses
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.special import fdtri, gammaln, stdtrit

from fetsgan_jax.evaluation.estimates import Estimate
from fetsgan_jax.evaluation.wording import percent

FALSE_ALARMS = 0.001  # the chance that one check fails on fresh data, over all its columns
MOST_FIGURES = 6
ENOUGH_ITEMS = 200  # for a sample to show how much a statistic can vary
TOO_LITTLE = "there is too little data"
ALL_COLUMNS = "all columns"


class NotJudged(Exception):
    """A check applies to this kind of data, and cannot be made. The message says why."""


@dataclasses.dataclass(frozen=True)
class Figure:
    """One quantity on both sides, in the data's own units."""

    column: str
    text: str  # a sentence that gives both figures
    real: float
    synthetic: float
    failed: bool

    def __post_init__(self) -> None:
        # A user's column keeps its spelling at the start of a sentence.
        if self.text.startswith("the ") or not self.text.startswith(self.column):
            object.__setattr__(self, "text", self.text[0].upper() + self.text[1:])


@dataclasses.dataclass(frozen=True)
class Score:
    """A check's result. Its numbers are those of the comparison that came nearest to failing."""

    value: float
    error: float  # one standard deviation of the value
    reference: float  # what real data of these sizes scores against other real data
    reference_error: float
    limit: float  # beyond which it is flagged
    failed: bool
    columns: tuple[str, ...] = ()  # those that fail, worst first; else the one nearest to failing
    others: dict[str, float] = dataclasses.field(default_factory=dict)
    figures: tuple[Figure, ...] = ()  # at most one for each column, worst first
    coarse: bool = False  # whether chance is so wide that only a gross fault could show

    @classmethod
    def of(
        cls, column: str, text: str, *, value: float, limit: float, reference: float = 0.0
    ) -> Score:
        """For a check that has no sampling error, with the sentence that tells its result."""
        score = cls(float(value), 0.0, reference, 0.0, float(limit), bool(value > limit))
        return with_figure(score, column, text)


@dataclasses.dataclass(frozen=True)
class Comparison:
    """One statistic of one column, on both sides."""

    column: str
    real: Estimate
    synthetic: Estimate
    matters: float | np.ndarray  # the least gap that is a fault, in `unit`s
    claim: Callable[[int, str], str]  # a feature and the synthetic figure, as a clause
    show: Callable[[float], str] = percent
    unit: float = 1.0
    words: tuple[str, str] = ("too low", "too high")
    relative: bool = False  # whether the gap is the logarithm of a ratio
    rare: bool = False  # whether a sample may well lack what is counted
    share: bool = False  # whether it is a share, which varies at least as a binomial does
    only_above: bool = False  # whether a lower synthetic figure is no fault

    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """[features] each: synthetic minus real, and the standard error of that by chance."""
        a, b = self.real, self.synthetic
        if self.share:
            return b.value - a.value, self._share_error()
        if self.relative:
            floor = 1e-3 * np.maximum(a.value, b.value)
            gap = np.log((b.value + floor) / (a.value + floor))
            units = a.value + floor, b.value + floor
        else:
            gap, units = (b.value - a.value) / self.unit, (self.unit, self.unit)
        real, synthetic = self._pooled(
            a.variance * a.size / units[0] ** 2, b.variance * b.size / units[1] ** 2
        )
        return gap, np.sqrt(real / a.size + synthetic / b.size)

    def _pooled(self, real: np.ndarray, synthetic: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each side's variance for one item: its own, or that of both where that is larger."""
        if not self.rare:  # a fault must not hide behind the variation that it brings
            by_chance = 3 * fdtri(self.synthetic.freedom, self.real.freedom, 1 - FALSE_ALARMS)
            capped = np.fmin(synthetic, by_chance * real)
            synthetic = np.where(self.real.size >= ENOUGH_ITEMS, capped, synthetic)
        sizes = self.real.size, self.synthetic.size
        both = (real * sizes[0] + synthetic * sizes[1]) / (sizes[0] + sizes[1])
        return np.maximum(real, both), np.maximum(synthetic, both)

    def _share_error(self) -> np.ndarray:
        """On the arcsine scale, where a share varies alike whether it is rare or common.

        Rows come in clumps, so a share varies some times more than a binomial one: its dispersion.
        """
        sides = self.real, self.synthetic
        real, synthetic = (x.variance * x.size / (x.value * (1 - x.value)) for x in sides)
        real, synthetic = (np.where(np.isfinite(x), x, np.nan) for x in (real, synthetic))
        # A side that has none of what is counted has no dispersion of its own.
        real = np.fmax(np.where(np.isnan(real) & self.rare, synthetic, real), 1)
        dispersions = self._pooled(real, np.fmax(np.where(np.isnan(synthetic), real, synthetic), 1))
        counts = [x.size / dispersion for x, dispersion in zip(sides, dispersions, strict=True)]
        shares = [(x.value * n + 1) / (n + 2) for x, n in zip(sides, counts, strict=True)]
        slope = np.sin(np.arcsin(np.sqrt(shares)).sum(0))
        return slope * np.sqrt(1 / counts[0] + 1 / counts[1]) / 2

    def is_hidden(self, feature: int) -> bool:
        return bool(np.broadcast_to(self.real.hidden, self.real.value.shape)[feature])

    def figure(self, feature: int, failed: bool) -> Figure:
        real, synthetic = (float(x.value[feature]) for x in (self.real, self.synthetic))
        text = self.claim(feature, self.show(synthetic))
        if failed:
            text += f", which is {self.words[1] if synthetic > real else self.words[0]}"
        if self.is_hidden(feature):
            text += "; in the real data, fewer than five series are like that."
            return Figure(self.column, text, 0.0, synthetic, failed)
        text += f"; the real data has {self.show(real)}."
        return Figure(self.column, text, real, synthetic, failed)


def small_effect(real: Estimate, synthetic: Estimate) -> np.ndarray:
    """The gap between two shares that is a Cohen's h of 0.2: 0.1 at a half, less at the ends."""
    both = ((real.value + synthetic.value) / 2).clip(0, 1)
    return np.maximum(0.2 * np.sqrt(both * (1 - both)), 0.01)


def twofold(real: Estimate, synthetic: Estimate) -> np.ndarray:
    """The gap at which one rate is twice the other."""
    return np.maximum(np.maximum(real.value, synthetic.value) / 2, 1e-9)


def averaged(
    comparisons: Sequence[Comparison], matters: float | Callable, claim: Callable[[int, str], str]
) -> list[Comparison]:
    """The mean over three or more columns, which shows a small fault that they share."""
    if len(comparisons) < 3:
        return []
    real = Estimate.average([x.real for x in comparisons])
    synthetic = Estimate.average([x.synthetic for x in comparisons])
    return [
        dataclasses.replace(
            comparisons[0],
            column=ALL_COLUMNS,
            real=real,
            synthetic=synthetic,
            matters=matters(real, synthetic) if callable(matters) else matters,
            claim=claim,
            unit=float(np.mean([x.unit for x in comparisons])),
        )
    ]


def judge(comparisons: Iterable[Comparison], false_alarms: float = FALSE_ALARMS) -> Score | None:
    """Fails where a gap is beyond chance and large enough to matter. None if there is none to test.

    The chance of `false_alarms` is shared among the comparisons, so more columns do not raise it.
    """
    with np.errstate(all="ignore"):
        measured = [(x, *x.gaps()) for x in comparisons if len(x.real.value)]
    if not measured:
        return None
    measured = [x for x in measured if np.isfinite(x[1] + x[2]).any()]
    averages = sum(x[0].column == ALL_COLUMNS for x in measured)
    found = []
    for comparison, gap, error in measured:
        # Averages over the columns get half of the chance, however many columns there are.
        peers = averages if comparison.column == ALL_COLUMNS else len(measured) - averages
        tests = peers * np.isfinite(gap + error).sum() * (2 if averages else 1)
        freedom = comparison.real.freedom + comparison.synthetic.freedom
        chance = -stdtrit(freedom, false_alarms / 2 / tests) * error
        if score := _worst_feature(comparison, gap, error, chance):
            found.append(score)
    if not found:
        raise NotJudged(TOO_LITTLE)
    mean = float(np.mean([score.value for score in found]))
    return dataclasses.replace(worst(found), others={"mean_over_columns": mean})


def _worst_feature(
    comparison: Comparison, gap: np.ndarray, error: np.ndarray, chance: np.ndarray
) -> Score | None:
    limit = np.maximum(chance, comparison.matters)
    size = gap.clip(0) if comparison.only_above else np.abs(gap)
    usable = np.isfinite(gap + limit) & ((size > limit) | np.logical_not(comparison.real.hidden))
    if not usable.any():
        return None
    i = int(np.argmax(np.where(usable, size / limit, -1)))
    failed = bool(size[i] > limit[i])
    return Score(
        # A hidden real figure must not follow from the gap.
        value=float(comparison.synthetic.value[i] if comparison.is_hidden(i) else size[i]),
        error=float(error[i]),
        reference=float(error[i] * np.sqrt(2 / np.pi)),
        reference_error=float(error[i] * np.sqrt(1 - 2 / np.pi)),
        limit=float(limit[i]),
        failed=failed,
        columns=(comparison.column,),
        figures=(comparison.figure(i, failed),),
        coarse=bool((limit > 4 * comparison.matters)[usable].all()),
    )


def worst(scores: Sequence[Score]) -> Score:
    """The score that is furthest past its limit or nearest to it, with the others' figures."""
    scores = sorted(scores, key=lambda x: (not x.failed, -x.value / max(x.limit, 1e-300)))
    failing = [score for score in scores if score.failed]
    figures: dict[str, Figure] = {}
    # The mean over the columns is always among the figures.
    shown = failing or scores
    for score in [shown[0], *(x for x in shown if x.columns == (ALL_COLUMNS,)), *shown]:
        for figure in score.figures:
            figures.setdefault(figure.column, figure)
    return dataclasses.replace(
        scores[0],
        columns=tuple(dict.fromkeys(name for x in failing or scores[:1] for name in x.columns)),
        figures=tuple(figures.values())[:MOST_FIGURES],
        coarse=all(score.coarse for score in scores),
    )


def with_figure(score: Score, column: str, text: str) -> Score:
    """`score`, with a sentence about its value and its reference."""
    failed = bool(score.failed)
    figure = Figure(column, text, float(score.reference), float(score.value), failed)
    return dataclasses.replace(score, failed=failed, columns=(column,), figures=(figure,))


def excess(
    hits: np.ndarray,
    by_chance: np.ndarray,
    *,
    matters: float = 0.0,
    tests: float = 1,
    weight: float = 1,
) -> Score:
    """Whether a share is higher than a reference share, by Fisher's exact test.

    Args:
        hits: [items] of booleans.
        by_chance: [reference items] of booleans.
        matters: the least difference of the shares that is a fault.
        tests: how many such tests share the chance of a false alarm.
        weight: how many independent items each reference item is worth.
    """
    value, reference = float(hits.mean()), float(by_chance.mean())
    others = round(weight * by_chance.sum()), round(weight * len(by_chance))

    def beyond_chance(count: int) -> bool:
        return _fisher_tail(count, len(hits), *others) < FALSE_ALARMS / tests

    fewest = bisect.bisect_left(range(len(hits) + 1), True, key=beyond_chance)
    limit = max((fewest - 0.5) / len(hits), reference + matters)
    error, reference_error = (float(x.std() / np.sqrt(len(x))) for x in (hits, by_chance))
    return Score(
        value, error, reference, reference_error, limit, value > limit, coarse=bool(limit > 0.9)
    )


def _fisher_tail(hits: int, count: int, other_hits: int, other_count: int) -> float:
    """The chance that the first sample gets so many of all the hits, or more."""

    def log_choices(n: int, k: np.ndarray | int) -> np.ndarray:
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    if hits * other_count <= other_hits * count:
        return 1.0
    total = hits + other_hits
    own = np.arange(hits, min(total, count) + 1)
    ways = log_choices(count, own) + log_choices(other_count, total - own)
    return float(np.exp(ways - log_choices(count + other_count, total)).sum())


def from_repeats(
    values: np.ndarray, references: np.ndarray, *, matters: float, falls: bool = False
) -> Score:
    """From one value and one reference for each fold. A score that `falls` fails below it."""
    error, reference_error = (float(x.std(ddof=1)) / len(x) ** 0.5 for x in (values, references))
    margin, sign = max(matters, 3 * np.hypot(error, reference_error)), -1 if falls else 1
    value, reference = float(values.mean()), float(references.mean())
    limit = float(reference + sign * margin)
    return Score(value, error, reference, reference_error, limit, sign * value > sign * limit)
