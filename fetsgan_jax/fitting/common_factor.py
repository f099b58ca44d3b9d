"""Finds the shock that several prices share, so that the filter can draw it before them.

Left to be revealed by one price after another, a market's crashes and its spells of volatility are
much diluted. As a hidden first channel they are learned directly, whatever the columns' order.
"""

import numpy as np

FEWEST_PRICES = 3
LEAST_SIGNAL = 1.5  # the factor's variance, over that of the error in telling it from a row
LEAST_OWN_SHARE = 0.05  # of a price's variance, so that an index is not the factor outright
ROUNDS = 10


def common_shocks(changes: np.ndarray) -> np.ndarray | None:
    """[rows]: a draw of the one factor behind `changes` [rows, prices], which have NaN for holes.

    Its variance is about 1. It is None where the prices are few or share little.
    """
    changes = changes[:, np.sum(~np.isnan(changes), 0) > 1]
    if changes.shape[1] < FEWEST_PRICES:
        return None
    known = ~np.isnan(changes)
    scores = np.nan_to_num((changes - np.nanmean(changes, 0)) / (np.nanstd(changes, 0) + 1e-12))
    correlation = scores.T @ scores / (known.T @ known.astype(float)).clip(1)
    loadings = np.linalg.eigh(correlation)[1][:, -1]
    for _ in range(ROUNDS):  # principal axis factoring, by the power method
        own = (1 - loadings**2).clip(LEAST_OWN_SHARE)
        image = correlation @ loadings - own * loadings
        loadings = image / np.sqrt(max(loadings @ image, 1e-12))
    loadings *= np.sign(loadings.sum())
    if np.sum(loadings**2 / own) < LEAST_SIGNAL:
        return None
    precision = 1 + known @ (loadings**2 / own)
    best = scores @ (loadings / own) / precision
    # The best guess alone would be an exact sum of the prices, and leave the last of them no room.
    misses = known * (scores - best[:, None] * loadings) ** 2 / own
    unrest = (1 + misses.sum(1)) / (known.sum(1)).clip(1)
    return best + np.random.default_rng(0).normal(0, np.sqrt(unrest / precision))
