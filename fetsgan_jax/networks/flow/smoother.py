"""The filter's linear part, run backwards: what known cells say of the unknown ones.

Each cell has one equation, its standardised linear error. Around a reference path, the equations
are linear in the unknown levels and reach back a few rows, so their precision is a banded matrix.
One Cholesky factorisation, taken from the last row to the first, then gives the best fill, a
random one, and each cell's distribution given the cells before it and all known ones. That is a
Kalman smoother, in time and memory that are linear in the rows. All of this is NumPy.
"""

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded, lapack

from fetsgan_jax.networks.flow.facts import Facts
from fetsgan_jax.networks.flow.filter import Guide
from fetsgan_jax.networks.flow.state import SHARED_REGRESSORS

OPENING_SPREAD = 3.0  # of a trend's first level, on a scale where the real levels have 1
FEWEST_LAGS, MOST_LAGS = 4, 53


def whitening(facts: Facts) -> np.ndarray:
    """[2, channels, channels]: from a later or a first row's errors to independent unit ones."""
    channels = facts.channels
    mixing = np.eye(len(channels.step)) - channels.chain.swapaxes(0, 1)
    return mixing / channels.scale.T[..., None] * channels.active[:, None]


def kernels(facts: Facts, response: np.ndarray, lags: int) -> list[np.ndarray]:
    """For each age under `lags`: a row's equations' slopes on levels, [lags, channels, channels].

    `response` [rows, regressors] is how the regressors follow a deviation of 1, from the next row.
    """
    channels, response = facts.channels, response[: lags - 2].astype(np.float64)
    count, differenced = len(channels.step), channels.differenced
    on_values = np.zeros((lags, count, count))
    on_values[0] = np.eye(count)
    on_values[1:-1] -= (response @ facts.own.T)[:, :, None] * np.eye(count)
    if facts.cross.size:
        cross = facts.cross.reshape(count, -1, count)
        on_values[1:-1] -= np.einsum("jk,ekc->jec", response[:, SHARED_REGRESSORS], cross)
    later, first = whitening(facts)
    full = later @ ((on_values - differenced * np.roll(on_values, 1, 0)) / channels.step)
    first = np.where(
        differenced[:, None] | differenced, np.diag(differenced / OPENING_SPREAD), first
    )
    # A young memory acts as if the first row's level had always held.
    young = [np.r_[full[:age], full[age:].sum(0)[None]] for age in range(1, lags)]
    return [first[None], *young]


class Smoother:
    """For rows that lie end to end. Arrays of cells are [rows, channels]."""

    def __init__(
        self,
        kernels: list[np.ndarray],
        ages: np.ndarray,
        unknown: np.ndarray,
        weights: np.ndarray,
        observed: np.ndarray | None = None,
    ) -> None:
        """
        Args:
            kernels: as the function of that name gives them.
            ages: [rows], how many rows of its series lie before each.
            unknown: the cells that may move.
            weights: of each cell's equation.
            observed: [rows, channels, channels], the precision of further, inexact observations.
        """
        self.unknown, self.weights, self.lags = unknown, weights, len(kernels)
        self.free = np.flatnonzero(unknown.any(0))  # the channels that have a place in the band
        classes = np.minimum(ages, self.lags - 1)
        self.equations = [
            (rows, kernel[..., self.free])
            for age, kernel in enumerate(kernels)
            if len(rows := np.flatnonzero(classes == age))
        ]
        count = len(self.free)
        # Row (t, c) of the band has, in place m, its entry for the cell that lies m before it.
        back = np.arange(count)[:, None] - np.arange(self.lags * count)
        self._lag, self._channel = -(back // count), back % count
        band = self._precision()
        if observed is not None:
            near = self._channel[:, :count]
            inexact = observed[:, self.free[:, None], self.free[near]]
            band[..., :count] += inexact * (self._lag[:, :count] == 0)
        band, moves = band.reshape(-1, band.shape[-1]), unknown[:, self.free].ravel()
        padded = np.r_[np.zeros(band.shape[1] - 1, bool), moves]
        band *= np.lib.stride_tricks.sliding_window_view(padded, band.shape[1])[:, ::-1]
        band[~moves] = 0
        band[:, 0] = np.where(moves, band[:, 0] * (1 + 1e-12) + 1e-9, 1)
        self.factor = cholesky_banded(
            band[::-1].T, lower=True, overwrite_ab=True, check_finite=False
        )

    def _precision(self) -> np.ndarray:
        """[rows, free channels, band]."""
        band = np.zeros((len(self.unknown), *self._lag.shape))
        for rows, kernel in self.equations:
            reach = len(kernel)
            width = reach * len(self.free)
            padded = np.r_[kernel, np.zeros((self.lags + 1, *kernel.shape[1:]))]
            lag, channel = self._lag[:, :width], self._channel[:, :width]
            products = np.stack(
                [
                    kernel[j][..., None] * padded[j + lag, :, channel].transpose(2, 0, 1)
                    for j in range(reach)
                ]
            )
            weights = np.zeros((len(band) + reach, kernel.shape[1]))
            weights[rows] = self.weights[rows]
            touched = np.unique((rows[:, None] - np.arange(reach)).clip(0))
            ahead = weights[touched[:, None] + np.arange(reach)].reshape(len(touched), -1)
            found = ahead @ products.reshape(ahead.shape[1], -1)
            band[touched, :, :width] += found.reshape(len(touched), -1, width)
        return band

    def _cells(self, reversed_band: np.ndarray) -> np.ndarray:
        found = np.zeros(self.unknown.shape)
        found[:, self.free] = reversed_band[::-1].reshape(len(found), -1)
        return found * self.unknown

    def effect(self, moves: np.ndarray) -> np.ndarray:
        """How moves of the levels change each equation's error."""
        found, moves = np.zeros(self.unknown.shape), moves[:, self.free]
        for rows, kernel in self.equations:
            found[rows] = sum(moves[rows - lag] @ slopes.T for lag, slopes in enumerate(kernel))
        return found

    def best_moves(self, errors: np.ndarray, pull: np.ndarray | None = None) -> np.ndarray:
        """The moves that leave the least squared `errors`. `pull` is that of the observations."""
        downhill = np.zeros((len(errors), len(self.free))) if pull is None else pull[:, self.free]
        for rows, kernel in self.equations:
            weighted = (self.weights * errors)[rows]
            for lag, slopes in enumerate(kernel):
                downhill[rows - lag] -= weighted @ slopes
        downhill *= self.unknown[:, self.free]
        return self._cells(
            cho_solve_banded((self.factor, True), downhill.ravel()[::-1], check_finite=False)
        )

    def random_moves(self, rng: np.random.Generator) -> np.ndarray:
        """A draw of how far the true levels may lie from the best fill."""
        noise = rng.standard_normal((self.factor.shape[1], 1))
        return self._cells(lapack.dtbtrs(self.factor, noise, uplo="L", trans="T")[0][:, 0])

    def spreads(self) -> np.ndarray:
        """Each cell's standard deviation, given the cells before it and all known ones."""
        return self._cells(1 / self.factor[0])

    def guide(self, rows: np.ndarray, best: np.ndarray, errors: np.ndarray) -> Guide:
        """What the later equations say of each cell of `rows` [steps, examples].

        `best` is the best fill, and `errors` are its equations'. What a cell's own equation says is
        left out, as the network says that better.
        """
        flat, free, count = rows.ravel(), self.free, self.unknown.shape[1]
        factor = self.factor.T[::-1].reshape(len(best), len(free), -1)[flat]
        place = np.arange(len(free))
        back = place[:, None, None] + len(free) * np.arange(self.lags)[:, None] - place
        slopes = factor[:, place[:, None, None], back.clip(0)] * factor[..., :1, None]
        pull = np.zeros((len(flat), len(free)))
        for members, kernel in self.equations:
            here = np.flatnonzero(np.isin(flat, members))
            own = self.weights[flat[here]][:, free] * kernel[0, free, place]
            slopes[here, :, : len(kernel)] -= own[..., None, None] * kernel[:, free].swapaxes(0, 1)
            pull[here] = own * errors[flat[here]][:, free]
        moves = self.unknown[flat][:, free]
        precision = slopes[:, place, 0, place].clip(0)
        slopes *= (back > 0) * moves[..., None, None]
        wide = np.zeros((len(flat), count, self.lags, count), np.float32)
        wide[:, free[:, None, None], np.arange(self.lags)[:, None], free] = slopes
        both = np.zeros((2, len(flat), count), np.float32)
        both[..., free] = moves * pull, moves * precision
        found = best[flat].astype(np.float32), *both, wide
        return Guide(*(np.moveaxis(x.reshape(*rows.shape, *x.shape[1:]), 1, -1) for x in found))
