"""Time series in their original units, as read from any source."""

import dataclasses
import hashlib

import numpy as np


@dataclasses.dataclass(frozen=True)
class Series:
    """Unbroken runs of rows, end to end. A run is an entity, or a stretch between two gaps."""

    values: np.ndarray  # [rows, columns], float64
    columns: tuple[str, ...]
    bounds: np.ndarray  # [runs + 1]; run i is values[bounds[i]:bounds[i + 1]]
    entities: bool = False
    static: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)  # text, [runs] each
    times: np.ndarray | None = None  # [rows], datetime64[us]
    notes: tuple[str, ...] = ()  # what reading left out or changed, for the user

    @classmethod
    def from_array(cls, values: np.ndarray) -> "Series":
        """One series from [rows, columns], or entities from [count, steps, columns]."""
        values = np.asarray(values, np.float64)
        columns = tuple(f"c{i}" for i in range(values.shape[-1]))
        if values.ndim == 2:
            return cls(values, columns, np.array([0, len(values)]))
        present = ~np.isnan(values).all(-1)  # shorter entities are padded with NaN
        return cls(values[present], columns, bounds_of(present.sum(1)), entities=True)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def follows(self) -> np.ndarray:
        """[rows - 1]: whether each row after the first continues the run of the row before."""
        follows = np.ones(len(self.values) - 1, bool)
        follows[self.bounds[1:-1] - 1] = False
        return follows

    @property
    def ages(self) -> np.ndarray:
        """[rows]: the share of its run that lies before each row."""
        first, length = (np.repeat(x, self.lengths) for x in (self.bounds[:-1], self.lengths))
        return (np.arange(len(self.values)) - first) / length

    def fingerprint(self) -> str:
        """Changes whenever anything that training reads does."""
        digest = hashlib.sha256(repr(self.columns).encode())
        times = () if self.times is None else (self.times,)
        for array in (self.values, self.bounds, *self.static.values(), *times):
            digest.update(array.tobytes())
        return digest.hexdigest()


def bounds_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
