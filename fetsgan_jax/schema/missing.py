"""The flags that say where a column is blank or has a special value."""

import hashlib

import numpy as np

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.formulas import Change
from fetsgan_jax.schema.rules.ruleset import Rules


def flagged_values(column: Column) -> list[float | None]:
    """What the codes of a column's flag stand for, from 1 on. None is the blank."""
    return column.specials or [None]


def flag_codes(column: Column, values: np.ndarray) -> np.ndarray:
    """[rows]: 0 for an ordinary value, or its flag's code. NaN for a blank that has no code."""
    codes = np.where(np.isnan(values), np.nan, 0.0)
    for code, value in enumerate(flagged_values(column), 1):
        codes[np.isnan(values) if value is None else values == value] = code
    return codes


def missing_together(columns: list[Column], rows: Rows, rules: Rules) -> list[list[str]]:
    """The columns that need a flag, in groups whose flags agree in every row."""
    groups: dict[tuple[bool, bytes], list[str]] = {}
    for column in (c for c in columns if c.has_values and not c.labels):
        if not column.specials and not np.isnan(rows[column.name]).any():
            continue
        codes = flag_codes(column, rows[column.name])
        if isinstance(rule := rules.derived.get(column.name), Change) and rule.first is None:
            codes[rows.bounds[:-1]] = 0  # the formula leaves these blank itself
        if codes.any():
            key = column.static, hashlib.sha256(codes.tobytes()).digest()
            groups.setdefault(key, []).append(column.name)
    return list(groups.values())
