"""Measured facts about encoded data, to which a method may adapt."""

import dataclasses

import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.schema.segments import positions

SHAPE_COMPONENTS = 16
SHAPES_ABOVE = 0.45  # whole entities that compress better than this are shapes


@dataclasses.dataclass(frozen=True)
class Profile:
    rows: int
    windows: int
    # The share of the changes' variance in a few principal components; 0 unless windows are whole
    # entities. Noise and random walks give about a sixth or less.
    compressible: float
    variety: float  # in whole entities, the share of the variance that their mean course leaves

    @classmethod
    def fit(
        cls, series: Dataset, encoded: np.ndarray, windows: int, compressible: float
    ) -> Profile:
        """`encoded` is [rows, channels]."""
        variety = _variety(series, encoded) if compressible else 1.0
        return cls(len(series.values), windows, compressible, variety)


def _variety(series: Dataset, encoded: np.ndarray) -> float:
    step = positions(series.bounds)
    means = np.array([np.bincount(step, x) for x in encoded.T]) / np.bincount(step)
    return float(np.var(encoded - means.T[step]) / np.var(encoded))


def compressibility(series: Dataset, encoded: np.ndarray) -> float:
    """Measured on entities that did not set the components, as few entities always compress."""
    picks = np.random.default_rng(0).permutation(len(series.lengths))[:1000]
    lengths = series.lengths[picks, None]
    steps = np.linspace(0, 1, int(np.clip(np.median(lengths), 2, 256)))
    rows = series.bounds[picks, None] + np.rint(steps * (lengths - 1)).astype(int)
    changes = np.diff(encoded[rows].astype(np.float64), axis=1)
    changes = (changes / np.maximum(changes.std((0, 1)), 1e-12)).reshape(-1, encoded.shape[1])
    # Noise that columns share compresses too, and is no shape. Slight directions are left slight.
    variances, directions = np.linalg.eigh(changes.T @ changes / len(changes))
    flat = (changes @ directions / np.sqrt(variances + 0.1)).reshape(len(picks), -1)
    components = min(SHAPE_COMPONENTS, flat.shape[1] // 6)
    told = total = 0.0
    for fold in range(5):
        unseen = np.arange(len(flat)) % 5 == fold
        mean = flat[~unseen].mean(0)
        axes = np.linalg.svd(flat[~unseen] - mean, full_matrices=False)[2][:components]
        told += np.square((flat[unseen] - mean) @ axes.T).sum()
        total += np.square(flat[unseen] - mean).sum()
    return float(told / max(total, 1e-12))
