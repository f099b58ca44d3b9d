"""The default codec: constants, duplicates, orders, atoms and rounding, with their inverses."""

import dataclasses
import hashlib
from typing import Any

import numpy as np

from fetsgan_jax.data.order import Link, link_columns
from fetsgan_jax.data.series import Series
from fetsgan_jax.data.warps import Warp
from fetsgan_jax.errors import InputError

MAX_DECIMALS = 9


@dataclasses.dataclass(frozen=True)
class Column:
    """What every value of a column obeys."""

    source: int  # the first column that equals it
    constant: float | None
    sign: int  # 1 or -1 where no value has the other sign, else 0
    decimals: int | None
    multiple: int  # of the last decimal place

    @classmethod
    def fit(cls, values: np.ndarray, source: int) -> "Column":
        levels = np.unique(values)
        constant = float(levels[0]) if len(levels) == 1 else None
        sign = int(levels[0] >= 0) or -int(levels[-1] <= 0)
        for decimals in range(MAX_DECIMALS + 1):
            scaled = levels * 10.0**decimals
            whole = np.rint(scaled)
            if np.abs(whole).max() < 1e13 and np.allclose(scaled, whole, rtol=1e-14, atol=0):
                multiple = int(np.gcd.reduce(whole.astype(np.int64))) or 1
                return cls(source, constant, sign, decimals, multiple)
        return cls(source, constant, sign, None, 1)

    def tidy(self, values: np.ndarray) -> np.ndarray:
        if self.decimals is not None:
            scale = 10.0**self.decimals
            values = np.rint(values * (scale / self.multiple)) * self.multiple / scale
        return np.where(values * self.sign < 0, 0, values) if self.sign else values


@dataclasses.dataclass(frozen=True)
class ColumnCodec:
    columns: list[Column]
    links: list[Link]  # one for each channel
    warps: list[Warp]

    @classmethod
    def fit(cls, series: Series) -> "ColumnCodec":
        table = np.ascontiguousarray(series.values.T)
        first_with: dict[bytes, int] = {}
        columns = [
            Column.fit(values, first_with.setdefault(hashlib.sha256(values).digest(), i))
            for i, values in enumerate(table)
        ]
        modelled = [i for i, c in enumerate(columns) if c.source == i and c.constant is None]
        if not modelled:
            raise InputError("Every column is constant, so there is nothing to learn.")
        links = link_columns(table, modelled)
        # A channel that is the same in every row cannot be warped: that order is given up.
        links = [link if np.ptp(link.encode(table)) else Link(link.column) for link in links]
        warps = [
            Warp.fit(link.encode(table), series.follows, linear=link.beside is not None)
            for link in links
        ]
        return cls(columns, links, warps)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "ColumnCodec":
        return cls(
            [Column(**column) for column in stored["columns"]],
            [Link(**link) for link in stored["links"]],
            [Warp(**warp) for warp in stored["warps"]],
        )

    @property
    def channels(self) -> int:
        return len(self.links)

    def encode(self, values: np.ndarray) -> np.ndarray:
        table = np.moveaxis(values, -1, 0)
        pairs = zip(self.links, self.warps, strict=True)
        return np.stack([w.encode(link.encode(table)) for link, w in pairs], -1, dtype=np.float32)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        table = np.empty((len(self.columns), *encoded.shape[:-1]))
        for i, (link, warp) in enumerate(zip(self.links, self.warps, strict=True)):
            value = link.decode(warp.decode(encoded[..., i]), table)
            table[link.column] = link.enforce(self.columns[link.column].tidy(value), table)
        for i, column in enumerate(self.columns):
            table[i] = table[column.source] if column.constant is None else column.constant
        return np.stack(list(table), -1)
