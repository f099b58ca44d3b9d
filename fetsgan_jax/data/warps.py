"""One channel's increasing map to a well-behaved scale, with its inverse.

A value that recurs (zero rain, a sensor's step, 90% cloud) is an atom. It owns a whole cell of
the warped scale, as wide as it is common, so that a continuous model can hit it exactly.
"""

import dataclasses
import functools

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from fetsgan_jax.data.crowd import order_statistics
from fetsgan_jax.data.quantiles import interpolate_through_ties
from fetsgan_jax.data.trend import goes_one_way, has_trend, is_random_walk
from fetsgan_jax.schema.privacy import CROWD

MAX_ATOMS, FEW_VALUES = 511, 16  # a column of so few values has nothing but atoms
MIN_ATOM_COUNT, MIN_ATOM_VISITS, MIN_ATOM_SHARE = 5, 3, 5e-4
FAR = 1e3  # the outermost knots continue the map this many ranges beyond the data

_KNOT_RANKS = ndtr(np.arange(-6, 6.1, 0.2))


@dataclasses.dataclass(frozen=True)
class Warp:
    """Piecewise linear through (`knots`, `warped`). An atom's knot stands twice."""

    log: bool  # whether the knots are logarithms
    knots: list[float]
    warped: list[float]
    trending: bool  # whether new values may leave the range seen

    @classmethod
    def of_codes(cls, codes: np.ndarray, levels: int) -> Warp:
        """For a category: every code is an atom, and the cells share out the normal scores."""
        counts = np.bincount(codes.astype(int), minlength=levels) + 0.5
        edges = np.r_[0, np.cumsum(counts)] / counts.sum()
        edges = ndtri(edges.clip(0.1 / counts.sum(), 1 - 0.1 / counts.sum()))
        knots, warped = np.arange(levels).repeat(2), edges.repeat(2)[1:-1]
        return cls(False, _with_far_ends(knots), _with_far_ends(warped), trending=False)

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        follows: np.ndarray,
        owners: np.ndarray | None = None,
        *,
        linear: bool = False,
        boxed: bool = False,
        ranked: bool = False,
    ) -> Warp:
        """A channel that jumps about gets normal scores. One that moves in small steps keeps its
        scale (or its logarithm's), on which those steps are alike.

        Args:
            values: [rows], all known.
            follows: [rows - 1], whether the next row comes right after each.
            owners: [rows], each row's entity, where nothing may rest on a few of them.
            linear: never normal scores, unless `ranked`.
            boxed: between two bounds, so that it never trends.
            ranked: normal scores, however it moves.
        """
        one_way = not boxed and goes_one_way(values, follows)
        trending = one_way or (not boxed and has_trend(values, follows))
        # A positive random walk would cross zero on its own scale.
        log = (
            values.min() > 0
            and not one_way
            and (
                (trending and is_random_walk(values, follows))
                or _steps_grow_with_level(values, follows, trending)
            )
        )
        values = np.log(values) if log else values
        levels, index, counts = np.unique(values, return_inverse=True, return_counts=True)
        upper = np.cumsum(counts) / len(values)
        lower = upper - counts / len(values)
        middle = (lower + upper) / 2
        is_atom = _atoms_among(index, counts, follows, owners) & (not trending)
        guide = np.unique(np.searchsorted(upper[:-1], np.r_[0, _KNOT_RANKS, 1]))
        places = (middle[guide] * len(values)).astype(int)
        places[[0, -1]] = 0, len(values) - 1
        guides = order_statistics(values, owners, places)
        if guides[0] == guides[-1]:  # only a few entities have any other value
            return cls.constant(float(np.exp(guides[0]) if log else guides[0]))
        values = values.clip(guides[0], guides[-1])
        moves = np.abs(np.diff(values)[follows])
        stride = np.median(moves[moves > 0]) / _spread(values) if moves.any() else 0
        # A fine grid has many atoms but no lumps, and normal scores would close its gaps.
        lumpy = counts[is_atom & (counts > 0.01 * len(values))].sum() > 0.1 * len(values)
        jumpy = ranked or (not linear and not trending and stride > (0.15 if lumpy else 0.5))

        def position(ranks: np.ndarray) -> np.ndarray:
            if jumpy:
                return ndtri(ranks.clip(0.4 / len(values), 1 - 0.4 / len(values)))
            return _extrapolate(ranks, middle[guide], guides)

        is_point = ~is_atom[guide] & ~np.isin(guides, levels[is_atom])
        is_point &= np.r_[True, np.diff(guides) > 0]
        if not is_atom.any() and not jumpy:
            is_point, guide, guides = np.ones(2, bool), guide[[0, -1]], guides[[0, -1]]
        ranks = np.concatenate([lower[is_atom], upper[is_atom], middle[guide[is_point]]])
        knots = np.concatenate([levels[is_atom], levels[is_atom], guides[is_point]])
        # Both rise together, so sorting each keeps the pairs.
        warped, knots = position(np.sort(ranks)), np.sort(knots)
        warped += 1e-6 * np.ptp(warped) * np.linspace(0, 1, len(warped))  # no cell is empty
        steps = np.abs(np.diff(interpolate_through_ties(levels, knots, warped)[index]))[follows]
        if steps.any():
            warped = _narrowed(knots, warped, np.median(steps[steps > 0]))
        seen = interpolate_through_ties(levels, knots, warped).repeat(counts)
        # The cell of a value that nearly every row has would otherwise be hundreds wide.
        warped = (warped - seen.mean()) / max(_spread(seen), 0.5 * jumpy)
        return cls(bool(log), _with_far_ends(knots), _with_far_ends(warped), trending)

    @classmethod
    def constant(cls, value: float) -> Warp:
        return cls(False, [value] * 4, [-2.0, -1.0, 1.0, 2.0], trending=False)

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


def _atoms_among(
    index: np.ndarray, counts: np.ndarray, follows: np.ndarray, owners: np.ndarray | None
) -> np.ndarray:
    """[levels]: which distinct values recur. Rows have an `index`, and values `counts`."""
    is_atom = counts >= max(MIN_ATOM_COUNT, MIN_ATOM_SHARE * len(index))
    arrivals = np.bincount(index[np.r_[True, ~follows | (np.diff(index) != 0)]])
    is_atom &= (arrivals >= MIN_ATOM_VISITS) | (counts > 0.2 * len(index))
    is_atom |= len(counts) <= min(FEW_VALUES, len(index) / MIN_ATOM_COUNT**2)  # a flag's rare 1
    if owners is not None:
        entities = owners.max() + 1
        is_atom &= np.bincount(pd.unique(index * entities + owners) // entities) >= CROWD
    is_atom[np.argsort(-counts, kind="stable")[MAX_ATOMS:]] = False
    return is_atom


def _narrowed(knots: np.ndarray, warped: np.ndarray, step: float) -> np.ndarray:
    """With no inner cell wider than a usual `step`, as a path that fell into it would stay."""
    widths, is_inner_cell = np.diff(warped), np.diff(knots) == 0
    is_inner_cell[[0, -1]] = False
    return np.cumsum(np.r_[warped[0], np.where(is_inner_cell, np.minimum(widths, step), widths)])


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


def _steps_grow_with_level(values: np.ndarray, follows: np.ndarray, trending: bool) -> bool:
    """Whether relative changes are more alike than absolute ones, or the series looks a price."""
    level, moves = (values[1:] + values[:-1])[follows] / 2, np.abs(np.diff(values))[follows]
    high = level > np.median(level) if len(level) else level > 0
    if not high.any() or not moves[~high].any():
        return False
    level_ratio = level[high].mean() / level[~high].mean()
    grows = moves[high].mean() > np.sqrt(level_ratio) * moves[~high].mean()
    relative = np.abs(np.diff(np.log(values)))[follows]
    alike = relative[~high].mean() < 2 * relative[high].mean()
    # Without a trend, values may fade towards zero, and logarithms would magnify the negligible.
    return bool(grows or alike if trending else grows and alike)
