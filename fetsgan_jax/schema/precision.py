"""The grid that a column's values lie on, such as cents or lots of 100."""

import dataclasses

import numpy as np

MAX_DECIMALS = 9


@dataclasses.dataclass(frozen=True)
class Precision:
    decimals: int | None = None
    multiple: int = 1  # of the last decimal place

    @classmethod
    def fit(cls, values: np.ndarray) -> "Precision":
        values = values[~np.isnan(values)]
        single = np.array_equal(values, values.astype(np.float32))  # float32 holds 0.1 less well
        few, tolerance = values[:: 1 + len(values) // 1000], 1e-7 if single else 1e-14
        largest = np.abs(values).max(initial=0)
        for decimals in range(MAX_DECIMALS + 1):
            if decimals and largest * 10.0**decimals * tolerance > 0.1:
                break  # any number would pass
            allowed = tolerance if decimals else 0
            if all(_whole(x * 10.0**decimals, allowed) for x in (few, values)) and largest < 2**62:
                whole = np.rint(values * 10.0**decimals).astype(np.int64)
                return cls(decimals, int(np.gcd.reduce(whole)) or 1)
        return cls()

    @property
    def unit(self) -> float:
        """0 where there is no grid."""
        return 0.0 if self.decimals is None else self.multiple / 10.0**self.decimals

    def round(self, values: np.ndarray) -> np.ndarray:
        if self.decimals is None:
            return values
        scale = 10.0**self.decimals
        return np.rint(values * (scale / self.multiple)) * self.multiple / scale + 0.0  # no -0


def _whole(values: np.ndarray, tolerance: float) -> bool:
    return bool((np.abs(values - np.rint(values)) <= tolerance * np.abs(values)).all())
