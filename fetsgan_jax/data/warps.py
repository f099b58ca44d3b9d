"""One channel's increasing map to a well-behaved scale, with its inverse.

A value that recurs (zero rain, a sensor's step, 90% cloud) is an atom. It owns a whole cell of
the warped scale, as wide as it is common, so that a continuous model can hit it exactly.
"""

import dataclasses
import functools

import numpy as np
from scipy.special import ndtr, ndtri

from fetsgan_jax.data.quantiles import interpolate_through_ties

MAX_ATOMS = 511
MIN_ATOM_COUNT, MIN_ATOM_VISITS, MIN_ATOM_SHARE = 5, 3, 5e-4
FAR = 1e3  # the outermost knots continue the map this many ranges beyond the data
DICKEY_FULLER_1_PERCENT = -3.43

_KNOT_RANKS = ndtr(np.arange(-6, 6.1, 0.2))


@dataclasses.dataclass(frozen=True)
class Warp:
    """Piecewise linear through (`knots`, `warped`). An atom's knot stands twice."""

    log: bool  # whether the knots are logarithms
    knots: list[float]
    warped: list[float]
    trending: bool  # whether new values may leave the range seen

    @classmethod
    def of_codes(cls, codes: np.ndarray, levels: int) -> "Warp":
        """For a category: every code is an atom, and the cells share out the normal scores."""
        counts = np.bincount(codes.astype(int), minlength=levels) + 0.5
        edges = np.r_[0, np.cumsum(counts)] / counts.sum()
        edges = ndtri(edges.clip(0.1 / counts.sum(), 1 - 0.1 / counts.sum()))
        knots, warped = np.arange(levels).repeat(2), edges.repeat(2)[1:-1]
        return cls(False, _with_far_ends(knots), _with_far_ends(warped), trending=False)

    @classmethod
    def fit(
        cls, values: np.ndarray, follows: np.ndarray, *, linear: bool = False, boxed: bool = False
    ) -> "Warp":
        """`follows[i]` says that row i + 1 comes right after row i.

        A channel that jumps about is mapped to normal scores, unless `linear`. One that moves in
        small steps keeps its scale (or its logarithm's), on which those steps are alike.
        One that is `boxed` between two bounds never trends.
        """
        log = bool(values.min() > 0 and _steps_grow_with_level(values, follows))
        values = np.log(values) if log else values
        moves = np.abs(np.diff(values)[follows])
        stride = np.median(moves[moves > 0]) / _spread(values) if moves.any() else 0
        trending = bool(not boxed and stride < 0.15 and _wanders(values, follows))

        levels, counts = np.unique(values, return_counts=True)
        upper = np.cumsum(counts) / len(values)
        lower = upper - counts / len(values)
        middle = (lower + upper) / 2
        is_atom = counts >= max(MIN_ATOM_COUNT, MIN_ATOM_SHARE * len(values))
        # A value that one entity merely keeps is that entity's secret, and is not stored.
        arrivals = np.searchsorted(levels, values[np.r_[True, ~follows | (np.diff(values) != 0)]])
        is_atom &= (np.bincount(arrivals) >= MIN_ATOM_VISITS) | (counts > 0.2 * len(values))
        is_atom[np.argsort(-counts, kind="stable")[MAX_ATOMS:]] = False
        if trending and counts[is_atom].sum() < 0.2 * len(values):
            is_atom[:] = False  # a price that happened to recur
        # A fine grid has many atoms but no lumps, and normal scores would close its gaps.
        lumpy = counts[is_atom & (counts > 0.01 * len(values))].sum() > 0.1 * len(values)
        jumpy = not linear and stride > (0.15 if lumpy else 0.5)
        guide = np.unique(np.searchsorted(upper[:-1], np.r_[0, _KNOT_RANKS, 1]))

        def position(ranks: np.ndarray) -> np.ndarray:
            if jumpy:
                return ndtri(ranks.clip(0.4 / len(values), 1 - 0.4 / len(values)))
            return _extrapolate(ranks, middle[guide], levels[guide])

        points = guide[~is_atom[guide]]
        if not is_atom.any() and not jumpy:
            points = guide[np.array([0, -1])]
        ranks = np.concatenate([lower[is_atom], upper[is_atom], middle[points]])
        knots = np.concatenate([levels[is_atom], levels[is_atom], levels[points]])
        # Both rise together, so sorting each keeps the pairs.
        warped, knots = position(np.sort(ranks)), np.sort(knots)
        seen = interpolate_through_ties(levels, knots, warped).repeat(counts)
        # The cell of a value that nearly every row has would otherwise be hundreds wide.
        warped = (warped - seen.mean()) / max(_spread(seen), 0.5 * jumpy)
        return cls(log, _with_far_ends(knots), _with_far_ends(warped), trending)

    @property
    def range(self) -> tuple[float, float]:
        return self.warped[1], self.warped[-2]

    @property
    def cells(self) -> np.ndarray:
        """Each atom's lower and upper edge, [atoms, 2]."""
        first = np.flatnonzero(np.diff(self.knots) == 0)
        return np.array(self.warped)[np.stack([first, first + 1], 1)]

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Atoms go to the middle of their cells."""
        values = np.log(values) if self.log else values
        return interpolate_through_ties(values, np.array(self.knots), np.array(self.warped))

    def decode(self, warped: np.ndarray) -> np.ndarray:
        values = np.interp(warped, self.warped, self.knots)
        if not self.log:
            return values
        logs, atoms = self._atoms
        if not len(atoms):
            return np.exp(values)
        nearest = np.searchsorted(logs[:-1], values)
        return np.where(logs[nearest] == values, atoms[nearest], np.exp(values))

    @functools.cached_property
    def _atoms(self) -> tuple[np.ndarray, np.ndarray]:
        """Their logarithms and themselves, as exp(log(19.5)) is not 19.5."""
        logs = np.array(self.knots[1:])[np.diff(self.knots) == 0]
        atoms = np.exp(logs)
        for digits in (15, 12):
            shorter = np.array([float(f"{x:.{digits}g}") for x in atoms])
            atoms = np.where(np.log(shorter) == logs, shorter, atoms)
        return logs, atoms


def _spread(values: np.ndarray) -> float:
    """A standard deviation that a few glitches do not set."""
    return float(max(values.clip(*np.quantile(values, [0.001, 0.999])).std(), 0.1 * values.std()))


def _with_far_ends(knots: np.ndarray) -> list[float]:
    reach = FAR * (knots[-1] - knots[0])
    return [float(knots[0] - reach), *knots.tolist(), float(knots[-1] + reach)]


def _extrapolate(x: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    slopes = np.diff(ys) / np.diff(xs)
    beyond = slopes[0] * np.minimum(x - xs[0], 0) + slopes[-1] * np.maximum(x - xs[-1], 0)
    return np.interp(x, xs, ys) + beyond


def _steps_grow_with_level(values: np.ndarray, follows: np.ndarray) -> bool:
    """Whether relative changes are more alike than absolute ones, or the series looks a price."""
    level, moves = (values[1:] + values[:-1])[follows] / 2, np.abs(np.diff(values))[follows]
    high = level > np.median(level) if len(level) else level > 0
    if not high.any() or not moves[~high].any():
        return False
    level_ratio = level[high].mean() / level[~high].mean()
    grows = moves[high].mean() > np.sqrt(level_ratio) * moves[~high].mean()
    relative = np.abs(np.diff(np.log(values)))[follows]
    alike = relative[~high].mean() < 2 * relative[high].mean()
    # A positive random walk would cross zero on its own scale, so one sign is enough for it.
    # Elsewhere values may fade towards zero, and logarithms would blow up what is negligible.
    return bool(grows or alike if _wanders(values, follows) else grows and alike)


def _wanders(values: np.ndarray, follows: np.ndarray) -> bool:
    """Whether a long series has no range of its own: no floor, ceiling, season or pull back."""
    if follows.mean() <= 0.99:
        return False
    resting = max(np.sum(values == values.min()), np.sum(values == values.max()))
    low, high = np.quantile(values, [0.2, 0.8])
    swings = np.count_nonzero(np.diff(values[(values <= low) | (values >= high)] >= high))
    free = bool(resting < max(0.02 * len(values), 5) and swings < 5)
    return free and has_unit_root(values, follows)


def has_unit_root(values: np.ndarray, follows: np.ndarray) -> bool:
    """The augmented Dickey-Fuller test finds no pull back to the mean."""
    lags = 4
    if len(values) < 10 * lags:
        return False
    values = (values - values.mean()) / values.std()
    steps = np.lib.stride_tricks.sliding_window_view(np.diff(values) * follows, lags + 1)
    design = np.column_stack([values[lags:-1], np.ones(len(steps)), steps[:, :-1]])
    inverse = np.linalg.pinv(design.T @ design)
    weights = inverse @ (design.T @ steps[:, -1])
    error = (steps[:, -1] - design @ weights).std() * np.sqrt(inverse[0, 0])
    return bool(weights[0] >= DICKEY_FULLER_1_PERCENT * error)
