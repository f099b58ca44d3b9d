"""The few real rows that break a bound or a formula, which come back at their rate and size."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.arithmetic import misses
from fetsgan_jax.schema.rules.formulas import Formula


@dataclasses.dataclass(frozen=True)
class Exceptions:
    """The model learns when a column breaks its rule, and the size of each exception.

    The size is the value itself beyond a bound, and else its difference from the formula's result
    or its ratio to it.
    """

    column: str
    kind: str  # value, difference or ratio
    floor: float | None = None  # of the sizes
    ceiling: float | None = None

    def sizes(self, real: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """[rows], from the real values and those that the rule gives."""
        if self.kind == "value":
            return real
        with np.errstate(all="ignore"):
            sizes = real / expected if self.kind == "ratio" else real - expected
        return np.where(np.isfinite(sizes), sizes, np.nan)

    def values(self, sizes: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """The inverse of `sizes`."""
        if self.kind == "value":
            return sizes
        return expected * sizes if self.kind == "ratio" else expected + sizes


def beyond_bounds(
    column: str, values: np.ndarray, floor: float | None, ceiling: float | None
) -> Exceptions:
    """For the `values` that lie beyond a column's bounds."""
    if floor is not None and (values < floor).all():
        return Exceptions(column, "value", ceiling=floor)
    if ceiling is not None and (values > ceiling).all():
        return Exceptions(column, "value", floor=ceiling)
    return Exceptions(column, "value")


def to_formula(formula: Formula, rows: Rows, columns: Mapping[str, Column]) -> Exceptions:
    """For the rows that miss a formula. A ratio keeps a positive column positive."""
    missed = misses(formula, rows, columns)
    real, expected = rows[formula.column][missed], formula.apply(rows)[missed]
    if (real > expected).all():
        return Exceptions(formula.column, "difference", floor=0.0)
    lower = bool((real < expected).all())
    if (real >= 0).all() and (expected > 0).all():
        return Exceptions(formula.column, "ratio", 0.0, 1.0 if lower else None)
    return Exceptions(formula.column, "difference", ceiling=0.0 if lower else None)
