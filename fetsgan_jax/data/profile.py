"""Measured facts about encoded data, to which a method may adapt."""

import dataclasses

import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.schema.segments import positions

SHAPE_COMPONENTS = 16
SHAPES_ABOVE = 0.45  # whole entities that compress better than this are shapes
LANDMARKS = 48
FEWEST_WITH_TRAITS, MAX_TRAITS = 20, 16
CONTRAST_ROWS, LEAST_VARIANCE = 20_000, 0.005


@dataclasses.dataclass(frozen=True)
class Profile:
    rows: int
    windows: int
    persistence: list[float]  # the share of each channel's value that the next row keeps
    step_sizes: list[float]  # its mean departure from that, where it changes
    step_limits: list[list[float]]  # down and up: a little above its largest changes
    repeats: list[bool]  # whether it keeps its value often enough to model that
    contrasts: list[list[float]]  # the matrix that decorrelates the levels of a row
    # The share of the changes' variance in a few principal components; 0 unless windows are whole
    # entities. Noise and random walks give about a sixth or less.
    compressible: float
    variety: float  # in whole entities, the share of the variance that their mean course leaves
    # For a channel that trends in one long series, its mean over some rows at even intervals.
    history: list[list[float]]
    # The channels whose entities keep levels of their own for longer than a window remembers.
    traits: list[int]

    @classmethod
    def fit(
        cls,
        series: Dataset,
        encoded: np.ndarray,
        trending: list[bool],
        windows: int,
        compressible: float,
        long_lives: bool,
    ) -> "Profile":
        facts = [_dynamics(channel.astype(np.float64), series.follows) for channel in encoded.T]
        persistence, sizes, limits, repeats = map(list, zip(*facts, strict=True))
        history = [
            _course(channel) if trends and not series.entities else []
            for channel, trends in zip(encoded.T, trending, strict=True)
        ]
        traits = _traits(series, encoded, trending) if long_lives else []
        return cls(
            len(encoded),
            windows,
            persistence,
            sizes,
            limits,
            repeats,
            _contrasts(encoded, trending).round(4).tolist(),
            compressible,
            _variety(series, encoded) if compressible else 1.0,
            history,
            traits,
        )

    def static_of(self, series: Dataset, encoded: np.ndarray) -> np.ndarray:
        """Each entity's static columns, then its mean in each channel that has traits."""
        sums = np.add.reduceat(encoded[:, self.traits], series.bounds[:-1], dtype=np.float64)
        return np.hstack([series.static, sums / series.lengths[:, None]])


def _contrasts(encoded: np.ndarray, trending: list[bool]) -> np.ndarray:
    """Channels that keep together differ too little for a network to learn the pull between them.

    This inverse square root of their covariance magnifies it. Trending channels stay as they are.
    """
    rows = encoded[:: -(-len(encoded) // CONTRAST_ROWS)]
    steady = np.outer(np.logical_not(trending), np.logical_not(trending))
    variances, directions = np.linalg.eigh(np.where(steady, np.cov(rows.T), np.eye(len(trending))))
    return directions / np.sqrt(variances + LEAST_VARIANCE) @ directions.T


def _variety(series: Dataset, encoded: np.ndarray) -> float:
    step = positions(series.bounds)
    means = np.array([np.bincount(step, x) for x in encoded.T]) / np.bincount(step)
    return float(np.var(encoded - means.T[step]) / np.var(encoded))


def _course(channel: np.ndarray) -> list[float]:
    rows = max(len(channel) // (4 * LANDMARKS), 10)
    firsts = np.linspace(0, max(len(channel) - rows, 0), LANDMARKS).astype(int)
    return [float(channel[first : first + rows].mean()) for first in firsts]


def _traits(series: Dataset, encoded: np.ndarray, trending: list[bool]) -> list[int]:
    """Where the first half of a life tells the mean of the second."""
    long = series.lengths >= 8
    if long.sum() < FEWEST_WITH_TRAITS:
        return []
    edges = np.stack([series.bounds[:-1], series.bounds[:-1] + series.lengths // 2], 1)[long]
    sums = np.cumsum(np.r_[np.zeros((1, encoded.shape[1])), encoded], 0)
    early, late = (
        (sums[b] - sums[a]) / (b - a)[:, None]
        for a, b in (edges.T, (edges[:, 1], series.bounds[1:][long]))
    )
    shared = ((early - early.mean(0)) * (late - late.mean(0))).mean(0)
    lasting = shared > (0.3 + 2 / len(early) ** 0.5) * early.std(0) * late.std(0)
    shares = lasting * ~np.array(trending) * shared / np.maximum(encoded.var(0), 1e-9)
    return sorted(int(i) for i in np.argsort(-shares)[:MAX_TRAITS] if shares[i] > 0.02)


def _dynamics(channel: np.ndarray, follows: np.ndarray) -> tuple[float, float, list[float], bool]:
    before, after = channel[:-1][follows], channel[1:][follows]
    moved = before != after
    if not moved.any():
        return 1.0, 1.0, [0.0, 0.0], True
    before, after = before[moved], after[moved]
    persistence = float(np.clip(before @ after / max(before @ before, 1e-12), 0, 1))
    persistence = 1.0 if persistence > 0.9 else persistence
    limit = 1.5 * float(np.quantile(np.abs(after - before), 0.9995, method="higher"))
    size = float(np.abs(after - persistence * before).clip(1e-9, limit).mean())
    # A meter that has only ever risen must not fall.
    limits = [limit * bool(way.any() or len(way) < 50) for way in (after < before, after > before)]
    return persistence, size, limits, bool(moved.mean() < 0.99)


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
