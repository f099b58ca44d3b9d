"""Finds a column that holds several quantities, with a label that says which is in each row."""

import dataclasses
import math

import numpy as np
import pandas as pd

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.evidence import probe
from fetsgan_jax.schema.segments import within
from fetsgan_jax.schema.thresholds import (
    INTERLEAVED_BEATS,
    INTERLEAVED_EVENTS,
    MAX_LOOKUP_VALUES,
    MIN_EVIDENCE,
    PROBE_ROWS,
    SCALE_SEPARATION,
    TOUCHING_BANDS,
)


@dataclasses.dataclass(frozen=True)
class Scale:
    """One label's values, as standard scores of themselves or of their logarithms."""

    centre: float
    spread: float  # 0 where they are all the same
    sign: int  # that none of them goes against, or 0
    log: bool
    precision: Precision

    @classmethod
    def fit(cls, values: np.ndarray, crowd: Crowd) -> Scale:
        """`values` is [rows], with NaN in other labels' rows."""
        known = values[~np.isnan(values)]
        if not crowd.holds(~np.isnan(values)):
            return cls(0.0, 1.0, 0, False, Precision())
        if np.ptp(known) == 0:
            return cls(float(known[0]), 0.0, 0, False, Precision())
        sign = 1 if known.min() >= 0 else -1 if known.max() <= 0 else 0
        log = bool(sign and known.all())
        known = np.log(np.abs(known)) if log else known
        digits = 1 - math.floor(math.log10(known.std()))
        centre, spread = (round(float(x), digits) for x in (known.mean(), known.std()))
        return cls(centre, spread, sign, log, Precision.fit(values, crowd))

    def to_scores(self, values: np.ndarray) -> np.ndarray:
        """NaN for a value that the scale cannot give."""
        with np.errstate(all="ignore"):
            scaled = np.log(self.sign * values) if self.log else values
            scores = (scaled - self.centre) / self.spread
        return np.where(np.isfinite(scores), scores, np.nan)

    def to_values(self, scores: np.ndarray) -> np.ndarray:
        """The inverse of `to_scores`."""
        values = self.centre + self.spread * scores
        if self.log:
            return self.sign * np.maximum(self.precision.round(np.exp(values)), self.precision.unit)
        return self.precision.round(np.where(self.sign * values < 0, 0.0, values))


@dataclasses.dataclass(frozen=True)
class Scales:
    """The model learns scores within each label, so that no sensor takes another's values."""

    column: str
    source: str
    scales: list[Scale]  # by the label's code

    @property
    def columns(self) -> list[str]:
        return [self.column, self.source]

    def to_scores(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """[rows] each."""
        scores = np.full(len(values), np.nan)
        for code, scale in enumerate(self.scales):
            scores[codes == code] = scale.to_scores(values[codes == code])
        return scores

    def to_values(self, scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The inverse of `to_scores`."""
        values = np.full(len(scores), np.nan)
        for code, scale in enumerate(self.scales):
            values[codes == code] = scale.to_values(scores[codes == code])
        return values

    def __str__(self) -> str:
        return f"{self.column} has its own scale for each {self.source}"


def find_scales(
    rows: Rows, raw: Rows, numbers: list[Column], labelled: list[Column], crowd: Crowd
) -> list[Scales]:
    """For each of `numbers`, a label that changes from row to row and sets its scale.

    `rows` has NaN for the special values, and `raw` has those values.
    """
    head = rows.head(PROBE_ROWS)
    inside = within(head.bounds)
    least = INTERLEAVED_EVENTS if rows.time_grid.irregular else INTERLEAVED_BEATS
    labelled = [
        column
        for column in labelled
        if len(column.labels) <= MAX_LOOKUP_VALUES
        and np.sum((np.diff(head[column.name]) != 0) & inside)
        > least * max(inside.sum(), MIN_EVIDENCE)
    ]
    found = []
    for column in numbers:
        values = rows[column.name]
        separations = [_separation(probe(values), probe(rows[x.name])) for x in labelled]
        if max(separations, default=0) < SCALE_SEPARATION:
            continue
        label = labelled[int(np.argmax(separations))]
        own = (rows[label.name] == code for code in range(len(label.labels)))
        scales = []
        for picks in own:
            all_special = np.isnan(values[picks]).all()  # as with a rent that is always the same
            known = raw[column.name] if all_special else values
            scales.append(Scale.fit(np.where(picks, known, np.nan), crowd))
        found.append(Scales(column.name, label.name, scales))
    return found


def _separation(values: np.ndarray, codes: np.ndarray) -> float:
    """The share of the variance that the label explains, on a plain or a logarithmic scale.

    It is 0 where the label is a band of the number, which a lookup keeps better.
    """
    known = ~np.isnan(values) & ~np.isnan(codes)
    values, codes = values[known], codes[known]
    ranges = pd.Series(values).groupby(codes).agg(["min", "max"]).sort_values("min").to_numpy()
    if len(ranges) < 2 or len(values) < MIN_EVIDENCE * len(ranges) or not np.ptp(values):
        return 0.0
    widths, gaps = ranges[:, 1] - ranges[:, 0], ranges[1:, 0] - ranges[:-1, 1]
    touching = (gaps >= 0) & (gaps <= TOUCHING_BANDS * np.maximum(widths[1:], widths[:-1]))
    if touching.all() or not widths.any():
        return 0.0
    compressed = np.arcsinh(values / np.quantile(np.abs(values[values != 0]), 0.05))
    means = (pd.Series(x).groupby(codes).transform("mean") for x in (values, compressed))
    return max(np.var(m) / np.var(x) for m, x in zip(means, (values, compressed), strict=True))
