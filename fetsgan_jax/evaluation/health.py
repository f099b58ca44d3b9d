"""Quick checks that say plainly when samples are collapsed or poor. Passing them proves little."""

from collections.abc import Sequence

import numpy as np

COLLAPSED_BELOW = 0.3  # of the real spread between windows
POOR_ABOVE = 0.2  # Kolmogorov-Smirnov distance


def ks_distance(a: np.ndarray, b: np.ndarray) -> float:
    """The largest gap between two sets' distribution functions. NaN is left out."""
    a, b = (np.sort(x[~np.isnan(x)]) for x in (a, b))
    if not len(a) or not len(b):
        return 0.0
    ranks = (np.searchsorted(x, np.concatenate([a, b]), "right") / len(x) for x in (a, b))
    return float(np.abs(np.subtract(*ranks)).max())


def _spread_between(windows: np.ndarray) -> float:
    """The median distance from one window to the next, which is 0 where most are one series."""
    return float(np.median(np.nanmean(np.abs(np.diff(windows, axis=0)), axis=1)))


def find_problems(real: np.ndarray, synthetic: np.ndarray, columns: Sequence[str]) -> list[str]:
    """Both are [count, steps, columns] in random order. Each problem is a sentence for the user."""
    collapsed, values, changes = [], [], []
    for name, x, y in zip(
        columns, np.moveaxis(real, 2, 0), np.moveaxis(synthetic, 2, 0), strict=True
    ):
        # Rounded, so that floating-point dust on a tie is not a difference.
        x, y = (np.rint(v / (np.nanstd(x) or 1) * 1e6) for v in (x, y))
        if _spread_between(y) < COLLAPSED_BELOW * _spread_between(x):
            collapsed.append(name)
        if ks_distance(x, y) > POOR_ABOVE + len(x) ** -0.5:
            values.append(name)
        if ks_distance(np.abs(np.diff(x)), np.abs(np.diff(y))) > POOR_ABOVE + len(x) ** -0.5:
            changes.append(name)
    findings = {
        "Collapsed: the samples are nearly all alike in {}": collapsed,
        "Poor: the values of {} are not distributed as the real ones": values,
        "Poor: the steps of {} are too large or too small": changes,
    }
    return [f"{text.format(', '.join(names))}." for text, names in findings.items() if names]
