"""Measures how far entities that share a clock move together."""

import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.networks.flow.facts import Facts

FEWEST_SHARED_TIMES = 30
LEAST_EVIDENCE = 4.0  # standard errors


def sharing(series: Dataset, errors: np.ndarray, facts: Facts) -> list[float]:
    """For each channel, the share of its noise's variance that is common to all entities.

    `errors` [rows, channels] are the linear forecast's, with NaN for holes. Empty for none.
    """
    if len(series.lengths) < 2 or series.time_grid.irregular:
        return []
    ticks = np.rint(series.time_grid.ticks(series.timestamps))
    time = np.unique(ticks, return_inverse=True)[1]
    own = errors - np.nan_to_num(errors) @ facts.channels.chain[:, 0].T
    found = [
        _common_share(time[known], x[known])
        for x, known in zip(own.T, ~np.isnan(own.T), strict=True)
    ]
    return found if any(found) else []


def _common_share(time: np.ndarray, errors: np.ndarray) -> float:
    """From the errors' mean correlation over pairs of rows at one time.

    An error is a normal number times a scale. Scales that differ between rows weaken the
    correlation by the square of their mean over the mean of their squares, which is undone here.
    """
    counts = np.bincount(time)
    if np.sum(counts > 1) < FEWEST_SHARED_TIMES or not np.ptp(errors):
        return 0.0
    scores = (errors - errors.mean()) / errors.std()
    products = np.bincount(time, scores) ** 2 - np.bincount(time, scores**2)
    pairs = np.sum(counts * (counts - 1))
    share = products.sum() / pairs
    uncertainty = np.sqrt(np.sum((products - share * counts * (counts - 1)) ** 2)) / pairs
    weakening = min(np.pi / 2 * np.abs(scores).mean() ** 2, 1)
    return float(min(share / weakening, 0.99)) if share > LEAST_EVIDENCE * uncertainty else 0.0
