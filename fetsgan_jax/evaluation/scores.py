"""A score beside its reference, and the comparison of two samples' averages."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

DRAWS = 200
FALSE_ALARMS = 0.002  # for each score, over all its columns


@dataclasses.dataclass(frozen=True)
class Score:
    value: float
    error: float  # one standard deviation of the value
    reference: float  # what real data of these sizes scores against other real data
    reference_error: float
    limit: float  # beyond which it is flagged
    failed: bool
    columns: tuple[str, ...] = ()  # those that fail, worst first; else the one nearest to failing
    others: dict[str, float] = dataclasses.field(default_factory=dict)


class Tally(NamedTuple):
    """Features summed within each group, [groups, columns, features], and how many were summed."""

    sums: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, groups: np.ndarray) -> "Tally":
        """From [items, columns, features]; NaN is left out."""
        members = (groups == np.unique(groups)[:, None]).astype(features.dtype)
        known = ~np.isnan(features)
        return cls(
            *(
                np.tensordot(members, x, 1)
                for x in (np.where(known, features, 0), known.astype(features.dtype))
            )
        )

    @classmethod
    def joined(cls, tallies: Sequence["Tally"], axis: int) -> "Tally":
        return cls(*(np.concatenate(parts, axis) for parts in zip(*tallies, strict=True)))

    @property
    def mean(self) -> np.ndarray:
        return self.sums.sum(0) / np.maximum(self.counts.sum(0), 1)

    def errors(self, seed: int) -> np.ndarray:
        """[draws, columns, features]: how far the mean may lie from that of the whole process."""
        groups = len(self.sums)
        residuals = (self.sums - self.counts * self.mean) / np.maximum(self.counts.sum(0), 1)
        # Where neighbouring groups are alike, there are fewer independent ones than it seems.
        alike = (residuals[1:] * residuals[:-1]).sum((0, 2)) / (
            np.square(residuals).sum((0, 2)) + 1e-18
        )
        alike = (alike + 1 / groups).clip(0, 0.8)[:, None]
        weights = np.random.default_rng(seed).normal(size=(DRAWS, groups))
        return np.tensordot(weights, residuals, 1) * np.sqrt(
            (1 + alike) / (1 - alike) * groups / max(groups - 1, 1)
        )


def largest(gaps: np.ndarray) -> np.ndarray:
    return np.abs(gaps).max(-1)


def total(gaps: np.ndarray) -> np.ndarray:
    """Of two sets of shares: how much would have to move."""
    return np.abs(gaps).sum(-1) / 2


def compare(
    real: Tally,
    synthetic: Tally,
    names: Sequence[str],
    matters: float,
    distance: Callable[[np.ndarray], np.ndarray] = largest,
) -> Score:
    """The worst column's distance. It fails if it is beyond chance, and at least `matters`."""
    sizes = [np.maximum(tally.counts.sum(0), 1) for tally in (real, synthetic)]
    gaps = (synthetic.mean - real.mean) * (synthetic.counts.sum(0) > 0) * (real.counts.sum(0) > 0)
    own = synthetic.errors(1)
    chance = distance(real.errors(0) * np.sqrt(1 + sizes[0] / sizes[1]))
    # A sample that happens to hold more of the rare events also varies more.
    wider = np.maximum(chance.std(0), distance(real.errors(0) + own).std(0))
    width = stdtrit(max(len(real.sums) - 1, 2), 1 - FALSE_ALARMS / len(names))
    values, limits = distance(gaps), np.maximum(chance.mean(0) + 1.3 * width * wider, matters)
    order = np.argsort(-values / limits, kind="stable")
    worst, failing = order[0], [names[i] for i in order if values[i] > limits[i]]
    return Score(
        value=float(values[worst]),
        error=float(distance(gaps + real.errors(0) + own)[:, worst].std()),
        reference=float(chance[:, worst].mean()),
        reference_error=float(chance[:, worst].std()),
        limit=float(limits[worst]),
        failed=bool(failing),
        columns=tuple(failing or [names[worst]]),
        others={"mean_over_columns": float(values.mean())},
    )


def from_repeats(
    values: np.ndarray, references: np.ndarray, *, matters: float, falls: bool = False
) -> Score:
    """From folds. A score that `falls` fails below its reference."""
    error, reference_error = (float(x.std(ddof=1)) / len(x) ** 0.5 for x in (values, references))
    margin, sign = max(matters, 3 * np.hypot(error, reference_error)), -1 if falls else 1
    value, reference = float(values.mean()), float(references.mean())
    limit = float(reference + sign * margin)
    return Score(value, error, reference, reference_error, limit, sign * value > sign * limit)
