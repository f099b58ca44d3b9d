"""The default codec: orders, bounds, atoms and rounding, with their inverses."""

import dataclasses

import numpy as np

from fetsgan_jax.data.dataset import Dataset, Variable
from fetsgan_jax.data.order import Link, link_columns
from fetsgan_jax.data.warps import Warp
from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.segments import filled

MAX_GROWTH = 1e9  # a trend may take a positive column this many times beyond its range


@dataclasses.dataclass(frozen=True)
class ColumnCodec:
    variables: list[Variable]
    precisions: list[Precision]
    links: list[Link]  # one for each channel
    warps: list[Warp]

    @classmethod
    def fit(cls, series: Dataset) -> "ColumnCodec":
        table, variables = np.ascontiguousarray(series.values.T), list(series.variables)
        links, warps = link_columns(table, variables, series.orders), []
        for i, link in enumerate(links):
            variable, channel = variables[link.column], _known(link, table, variables)
            if not np.nanmax(channel, initial=-np.inf) > np.nanmin(channel, initial=np.inf):
                links[i] = link = Link(link.column)  # a distance that never changes has no warp
                channel = table[link.column]
            seen = np.flatnonzero(~np.isnan(channel))
            follows = (np.diff(seen) == 1) & series.follows[seen[:-1]]
            if variable.hidden_by >= 0:  # or a series with many holes would look like short ones
                follows = np.diff(np.searchsorted(series.run_bounds, seen, "right")) == 0
            if variable.levels:
                warps.append(Warp.of_codes(channel[seen], variable.levels))
            elif np.ptp(channel[seen]) == 0:  # its only other values were dirty
                warps.append(Warp(False, [channel[seen[0]]] * 4, [-2.0, -1.0, 1.0, 2.0], False))
            else:
                boxed = None not in _channel_bounds(link, variable)
                warps.append(
                    Warp.fit(channel[seen], follows, linear=link.beside is not None, boxed=boxed)
                )
        return cls(variables, [Precision.fit(values) for values in table], links, warps)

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

    def encode_series(self, series: Dataset) -> np.ndarray:
        """A value that is missing, or that breaks an order, repeats its channel's last one."""
        table = np.ascontiguousarray(series.values.T)
        encoded = np.empty(series.values.shape, np.float32)
        for i, (link, warp) in enumerate(zip(self.links, self.warps, strict=True)):
            with np.errstate(invalid="ignore", divide="ignore"):
                channel = warp.encode(_known(link, table, self.variables))
            usual = float(warp.encode(warp.decode(np.zeros(()))))
            encoded[:, i] = filled(channel, series.bounds, otherwise=usual)
        return encoded

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Infinite where a trend has run out of reach."""
        table = np.empty((self.channels, *encoded.shape[:-1]))
        for i, (link, warp) in enumerate(zip(self.links, self.warps, strict=True)):
            variable, precision = self.variables[link.column], self.precisions[link.column]
            channel = warp.decode(encoded[..., i])
            if warp.trending:
                low, high = warp.knots[0], warp.knots[-1]
                if warp.log:
                    low, high = np.exp([warp.knots[1], warp.knots[-2]]) * [
                        1 / MAX_GROWTH,
                        MAX_GROWTH,
                    ]
                channel = np.where((channel <= low) | (channel >= high), np.inf, channel)
            value = precision.round(link.decode(channel, table))
            # These undo only what rounding did.
            positive = link.relative or (warp.log and link == Link(link.column))
            floor = max(variable.floor or 0, precision.unit) if positive else variable.floor
            value = np.clip(value, floor, variable.ceiling)
            table[link.column] = link.enforce(value, table)
        return np.stack(list(table), -1)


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
