"""The default codec: orders, bounds, atoms and rounding, with their inverses."""

import dataclasses

import numpy as np

from fetsgan_jax.data.crowd import crowd_owners
from fetsgan_jax.data.dataset import Dataset, Variable
from fetsgan_jax.data.order import Link, link_columns
from fetsgan_jax.data.trend import goes_one_way, tethered
from fetsgan_jax.data.warps import FAR, Warp
from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.segments import filled

COMPARED_ROWS = 20_000  # for the channels' correlations
MAX_GROWTH = 1e9  # a trend may take a positive column this many times beyond its range


@dataclasses.dataclass(frozen=True)
class ColumnCodec:
    variables: list[Variable]
    precisions: list[Precision]
    links: list[Link]  # one for each channel
    warps: list[Warp]
    hidden: int = 0  # so many first channels, and last variables, belong to no column

    @classmethod
    def fit(cls, series: Dataset) -> ColumnCodec:
        table, variables = np.ascontiguousarray(series.values.T), list(series.variables)
        links = link_columns(table, variables, series.orders)
        for i, link in enumerate(links):
            channel = _known(link, table, variables)
            if not np.nanmax(channel, initial=-np.inf) > np.nanmin(channel, initial=np.inf):
                links[i] = Link(link.column)  # a distance that never changes has no warp
        warps = [_warp(series, table, link) for link in links]
        trends = np.array([warp.trending for warp in warps], bool)
        rows = np.arange(0, table.shape[1], 1 + table.shape[1] // COMPARED_ROWS)
        some = table[:, rows]
        channels = np.array([_known(link, some, variables) for link in links])
        follows = np.diff(np.searchsorted(series.bounds, rows, "right")) == 0
        for i in tethered(channels, trends, follows):
            warps[i] = _warp(series, table, links[i], has_range=True)
        crowd = Crowd.of(series.bounds)
        return cls(variables, [Precision.fit(values, crowd) for values in table], links, warps)

    def with_hidden_channel(self, reach: float) -> ColumnCodec:
        """With a first channel within +-`reach`, which encodes as a hole and is never decoded."""
        knots = [-FAR * reach, -reach, reach, FAR * reach]
        return ColumnCodec(
            [*self.variables, Variable()],
            [*self.precisions, Precision()],
            [Link(len(self.variables)), *self.links],
            [Warp(False, knots, knots, trending=False), *self.warps],
            self.hidden + 1,
        )

    @property
    def channels(self) -> int:
        return len(self.links)

    @property
    def trending(self) -> list[bool]:
        return [warp.trending for warp in self.warps]

    @property
    def hidden_by(self) -> list[int]:
        channel_of = {link.column: i for i, link in enumerate(self.links)}
        return [channel_of.get(self.variables[link.column].hidden_by, -1) for link in self.links]

    @property
    def channel_bounds(self) -> np.ndarray:
        """[channels, 2], on the warped scale."""
        bounds = np.tile([-np.inf, np.inf], (self.channels, 1))
        for row, link, warp in zip(bounds, self.links, self.warps, strict=True):
            for side, bound in enumerate(_channel_bounds(link, self.variables[link.column])):
                if bound is not None and not (warp.log and bound <= 0):
                    row[side] = warp.encode(np.array(bound))
        return bounds

    def encode(self, values: np.ndarray) -> np.ndarray:
        """[rows, variables] to [rows, channels]. NaN for a missing value or a broken order."""
        encoded = np.full((self.channels, len(values)), np.nan).T
        for i in range(self.hidden, self.channels):
            encoded[:, i] = self.encode_channel(values, i)
        return encoded

    def encode_channel(self, values: np.ndarray, channel: int) -> np.ndarray:
        """[rows]: one channel of `encode` that is not hidden."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.warps[channel].encode(_known(self.links[channel], values.T, self.variables))

    def encode_series(self, series: Dataset) -> np.ndarray:
        """As `encode`, in float32, where an unknown value repeats its channel's last one."""
        encoded = self.encode(series.values).astype(np.float32, order="C")
        for channel, warp in zip(encoded.T, self.warps, strict=True):
            usual = float(warp.encode(warp.decode(np.zeros(()))))
            channel[:] = filled(channel, series.bounds, otherwise=usual)
        return encoded

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Infinite where a trend has run out of reach."""
        table = np.empty((self.channels, *encoded.shape[:-1]))
        for i, (link, warp) in enumerate(zip(self.links, self.warps, strict=True)):
            variable, precision = self.variables[link.column], self.precisions[link.column]
            channel = warp.decode(encoded[..., i])
            if warp.trending:
                low, high = reach(warp)
                beyond = (encoded[..., i] <= low) | (encoded[..., i] >= high)
                channel = np.where(beyond, np.inf, channel)
            value = precision.round(link.decode(channel, table))
            # These undo only what rounding did.
            positive = link.relative or (warp.log and link == Link(link.column))
            floor = max(variable.floor or 0, precision.unit) if positive else variable.floor
            value = np.clip(value, floor, variable.ceiling)
            table[link.column] = link.enforce(value, table)
        return np.stack(list(table[: self.channels - self.hidden]), -1)


def reach(warp: Warp) -> tuple[float, float]:
    """The warped levels between which a trend must stay, or it would overflow."""
    if not warp.log:
        return warp.warped[0], warp.warped[-1]
    low, high = warp.encode(np.exp([warp.knots[1], warp.knots[-2]]) * [1 / MAX_GROWTH, MAX_GROWTH])
    return float(low), float(high)


def _warp(series: Dataset, table: np.ndarray, link: Link, has_range: bool = False) -> Warp:
    """`table` holds the values of `series`, [columns, rows]."""
    variable, channel = series.variables[link.column], _known(link, table, list(series.variables))
    seen = np.flatnonzero(~np.isnan(channel))
    follows = (np.diff(seen) == 1) & series.follows[seen[:-1]]
    if variable.hidden_by >= 0:  # or a series with many holes would look like short ones
        follows = np.diff(np.searchsorted(series.run_bounds, seen, "right")) == 0
    owners = None if series.owners is None or variable.public else series.owners[seen]
    if variable.levels:
        return Warp.of_codes(channel[seen], variable.levels)
    if not len(seen) or (owners is not None and crowd_owners(owners) is None):
        return Warp.constant(variable.floor or 0.0)  # too few entities have any
    boxed = None not in _channel_bounds(link, variable)
    boxed |= has_range and not goes_one_way(channel[seen], follows)
    return Warp.fit(channel[seen], follows, owners, linear=link.beside is not None, boxed=boxed)


def _channel_bounds(link: Link, variable: Variable) -> tuple[float | None, float | None]:
    if link.above or link.below:
        return 0.0, 1.0 if link.is_share else None
    return (variable.floor, variable.ceiling) if link.beside is None else (None, None)


def _known(link: Link, table: np.ndarray, variables: list[Variable]) -> np.ndarray:
    """The channel before its warp; NaN where the value is missing or breaks an order."""
    channel, hidden_by = link.encode(table), variables[link.column].hidden_by
    unknown = ~np.isfinite(channel)
    unknown |= link.enforce(table[link.column], table) != table[link.column]
    if hidden_by >= 0:
        unknown |= table[hidden_by] > 0.5
    return np.where(unknown, np.nan, channel)
