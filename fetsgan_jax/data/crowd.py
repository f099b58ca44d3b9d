"""Order statistics that are no one entity's own value.

A plain extreme or quantile is somebody's value. These are values that a crowd of entities holds,
or means over a crowd, with tails that are fitted in place of the most extreme few.
"""

import numpy as np
import pandas as pd

from fetsgan_jax.schema.privacy import CROWD


def crowd_owners(owners: np.ndarray | None) -> np.ndarray | None:
    """`owners` [values], each value's entity, unless they are too few to hide in."""
    return owners if owners is not None and len(pd.unique(owners)) >= CROWD else None


def _top(values: np.ndarray, owners: np.ndarray) -> tuple[float, float]:
    """The greatest value that a crowd reaches, and how far a tail would go on beyond it."""
    peaks = np.sort(pd.Series(values).groupby(owners).max().to_numpy())[::-1]
    if len(pd.unique(owners[values == peaks[0]])) >= CROWD:
        return float(peaks[0]), 0.0
    # The few above are left out, as one far value would show through any mean.
    inner = peaks[min(CROWD - 1, (len(peaks) - CROWD) // 2) :][: 3 * CROWD]
    if len(inner) < 3 * CROWD:  # so few that the inner ones are the body, and no tail
        return float(inner[:CROWD].mean()), float(2.5 * inner[:CROWD].std() + 1e-9 * inner.std())
    # In an exponential tail, the spacings times their ranks are alike.
    scale = np.mean(-np.diff(inner) * np.arange(CROWD, CROWD + len(inner) - 1))
    return float(inner[:CROWD].mean()), float(2.5 * scale)


def extremes(values: np.ndarray, owners: np.ndarray | None) -> tuple[float, float]:
    """About the least and the greatest of `values`. With no `owners`, exactly those.

    A fitted tail does not cross zero where no value does.
    """
    if (owners := crowd_owners(owners)) is None:
        return float(values.min()), float(values.max())
    (low, below), (high, above) = _top(-values, owners), _top(values, owners)
    low, high = -low, high
    least = max(low - below, low / 4) if values.min() >= 0 else low - below
    return least, min(high + above, high / 4) if values.max() <= 0 else high + above


def order_statistics(
    values: np.ndarray, owners: np.ndarray | None, places: np.ndarray
) -> np.ndarray:
    """About `np.sort(values)[places]`, for rising `places`. With no `owners`, exactly that."""
    if (owners := crowd_owners(owners)) is None:
        return np.sort(values)[places]
    low, high = extremes(values, owners)
    order = np.argsort(values, kind="stable")
    ranked, holders = values[order], owners[order]

    def among_others(place: int) -> float:
        own = slice(*(np.searchsorted(ranked, ranked[place], side) for side in ("left", "right")))
        if len(pd.unique(holders[own])) >= CROWD:
            return float(ranked[place])
        reach = 2
        while (
            len(pd.unique(holders[near := slice(max(place - reach, 0), place + reach + 1)])) < CROWD
        ):
            reach += 1 + reach // 4
        codes = pd.factorize(holders[near])[0]
        return float(np.mean(np.bincount(codes, ranked[near].clip(low, high)) / np.bincount(codes)))

    found = np.array([among_others(int(place)) for place in places])
    found[places == 0], found[places == len(values) - 1] = low, high
    return np.maximum.accumulate(found.clip(low, high))
