"""A distribution of one number, kept as some quantiles."""

import numpy as np
from scipy.special import ndtri

from fetsgan_jax.data.crowd import crowd_owners, order_statistics

MAX_KNOTS = 257


def _ranks(knots: int) -> np.ndarray:
    return (1 - np.cos(np.linspace(0, np.pi, knots))) / 2  # closest in the tails


def fit(values: np.ndarray, owners: np.ndarray | None = None) -> list[float]:
    """A fifth as many as the `values`. With their `owners`, none is one entity's own."""
    ranks = _ranks(int(np.clip(len(values) // 5, 3, MAX_KNOTS)))
    if crowd_owners(owners) is None:
        return np.quantile(values, ranks).tolist()
    return order_statistics(values, owners, np.rint(ranks * (len(values) - 1)).astype(int)).tolist()


def value_at(knots: list[float], ranks: np.ndarray) -> np.ndarray:
    return np.interp(ranks, _ranks(len(knots)), knots)


def rank_of(knots: list[float], values: np.ndarray) -> np.ndarray:
    return interpolate_through_ties(values, np.array(knots), _ranks(len(knots)))


def interpolate_through_ties(x: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """Midway: at a repeated knot, `np.interp` gives the later one; mirrored, the earlier."""
    return (np.interp(x, xs, ys) + np.interp(-x, -xs[::-1], ys[::-1])) / 2


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Ties are broken at random, so that the scores are normal whatever the values are."""
    order = np.lexsort((np.random.default_rng(0).random(len(values)), values))
    return ndtri((np.argsort(order) + 0.5) / len(values))
