"""The paper's codec: each column's range becomes (-1, 1)."""

import dataclasses

import numpy as np

from fetsgan_jax.data.dataset import Dataset


@dataclasses.dataclass(frozen=True)
class RangeCodec:
    low: list[float]
    high: list[float]

    @classmethod
    def fit(cls, series: Dataset) -> RangeCodec:
        return cls.spanning(series.values)

    @classmethod
    def spanning(cls, values: np.ndarray) -> RangeCodec:
        rows = values.reshape(-1, values.shape[-1])
        return cls(np.nanmin(rows, 0).tolist(), np.nanmax(rows, 0).tolist())

    @property
    def channels(self) -> int:
        return len(self.low)

    @property
    def trending(self) -> list[bool]:
        return [False] * self.channels

    def encode_series(self, series: Dataset) -> np.ndarray:
        return self.encode(series.values)

    def encode(self, values: np.ndarray) -> np.ndarray:
        centre, radius = self._centre_and_radius()
        return ((values - centre) / np.where(radius > 0, radius, 1)).astype(np.float32)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        centre, radius = self._centre_and_radius()
        return centre + radius * encoded

    def _centre_and_radius(self) -> tuple[np.ndarray, np.ndarray]:
        return np.add(self.high, self.low) / 2, np.subtract(self.high, self.low) / 2
