"""Finds values that recur far from the rest of their column.

Such a value may be a code like -999, or it may be the rent. Either way it is kept exactly and
modelled apart from the others, so that it sets no scale, rule or lagged input.
"""

import re

import numpy as np

from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.thresholds import (
    FAR_DEVIATIONS,
    ISOLATION,
    MAX_SPECIAL_VALUES,
    MIN_EVIDENCE,
    MIN_RECURRENCES,
)

_USUAL_CODE = re.compile(
    r"-?9{2,}(\.9*)?|-[09]\.9{2,}|-?9{2,}[0-8]|-?8{3,}|-?3276[78]|65535|-?[\d.]+e\+[23]\d|-[1-9]0*"
)


def find_special_values(values: np.ndarray, crowd: Crowd) -> list[float]:
    """The special values of a column, in rising order. `values` is [rows], with NaN for blanks."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) < 3:
        return []
    # Taken over distinct values, the centre and spread are those of the rest, however common a
    # code is.
    distances = np.abs(levels - np.median(levels))
    recurs = counts >= MIN_RECURRENCES
    far = recurs & (distances > FAR_DEVIATIONS * (1 + 1e-9) * np.median(distances))
    commonest = np.argsort(-np.where(far, counts, 0), kind="stable")[:MAX_SPECIAL_VALUES]
    candidates = commonest[far[commonest]]
    others = counts.copy()
    others[candidates] = 0  # -999 and -998 may mean two kinds of missing
    found = {
        levels[i]
        for i in candidates
        if ISOLATION * others[np.abs(levels - levels[i]) < distances[i] / 3].sum() < counts[i]
    }
    if recurs[0] and _is_lone_negative(levels):
        found.add(levels[0])
    return [float(value) for value in sorted(found) if crowd.holds(values == value)]


def _is_lone_negative(levels: np.ndarray) -> bool:
    """Whether the least value is the only one below zero, and not just the next step down."""
    if len(levels) <= MIN_EVIDENCE or not levels[0] < 0 <= levels[1]:
        return False
    return bool(levels[1] - levels[0] > 1.5 * np.median(np.diff(levels[1 : MIN_EVIDENCE + 1])))


def looks_like_code(value: float) -> bool:
    """Whether loggers and surveys commonly write this value for a missing one."""
    return bool(_USUAL_CODE.fullmatch(f"{value:.12g}"))
