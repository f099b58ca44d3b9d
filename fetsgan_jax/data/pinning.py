"""Puts known cells into finished rows exactly, and moves the drawn ones so that the rules hold."""

import numpy as np

from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.formulas import Linear
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import filled

Cells = dict[str, np.ndarray]  # [rows] by column; NaN where not known


def weights_of(schema: Schema, name: str) -> dict[str, float] | None:
    """A column as a weighted sum of modelled ones, but for a constant. None if it is not one."""
    if (formula := schema.rules.derived.get(name)) is None:
        return {name: 1.0} if name in schema.by_name and not schema.by_name[name].labels else None
    if not isinstance(formula, Linear) or formula.log:
        return None
    found: dict[str, float] = {}
    for source, weight in formula.weights.items():
        if (inner := weights_of(schema, source)) is None:
            return None
        found |= {root: found.get(root, 0) + weight * x for root, x in inner.items()}
    return found


def pin(schema: Schema, rows: Rows, known: Cells) -> None:
    """Changes `rows`, whose drawn values already lie near the `known` ones."""
    before = dict(rows.values)
    free = {name: np.isnan(known.get(name, np.nan * rows.timestamps)) for name in rows.values}

    def settle() -> None:
        for name in known.keys() & rows.values.keys():
            rows.values[name] = np.where(free[name], rows[name], known[name])

    def recompute() -> None:
        """Only the change is passed on, so that a drawn exception to a formula stays one."""
        for formula in schema.rules.formulas:
            then, now = formula.apply(rows.changed(before)), formula.apply(rows)
            if isinstance(formula, Linear):
                now = now + np.nan_to_num(before[formula.column] - then) * (
                    formula.column in excepted
                )
            found = np.where((now == then) | np.isnan(now), before[formula.column], now)
            rows.values[formula.column] = schema.by_name[formula.column].precision.round(found)

    excepted = {own.column for own in schema.rules.exceptions}
    settle()
    _keep_states(schema, rows, known, free)
    for _ in range(2):  # one column's move may cross another
        for low, high in (x.columns for x in schema.rules.limits if len(x.columns) == 2):
            if low in free and high in free:
                crossed = rows[low] > rows[high]
                rows.values[low] = np.where(crossed & free[low], rows[high], rows[low])
                rows.values[high] = np.where(crossed & free[high], rows[low], rows[high])
    recompute()
    for name in known.keys() & schema.rules.derived.keys():
        weights = weights_of(schema, name) or {}
        # Each drawn source takes a share of the miss, and the last one what rounding leaves.
        sizes = {x: free[x] * abs(w) * (np.abs(rows[x]) + 1e-12) for x, w in weights.items()}
        miss, left = np.nan_to_num(known[name] - rows[name]), sum(sizes.values())
        for source, size in sizes.items():
            share = np.divide(size, left, out=0 * size, where=size > 0).clip(0, 1)
            moved = schema.by_name[source].precision.round(
                rows[source] + share * miss / weights[source]
            )
            moved = np.clip(moved, *schema.rules.bounds.get(source, (None, None)))
            moved = np.where(size > 0, moved, rows[source])
            miss, left = miss - weights[source] * (moved - rows[source]), left - size
            rows.values[source] = moved
        recompute()
    settle()


def _keep_states(schema: Schema, rows: Rows, known: Cells, free: dict[str, np.ndarray]) -> None:
    """A drawn state may not end a record early, or put a later, known one out of reach."""
    for name, states in schema.rules.states.items():
        cells, values = known.get(name, np.nan * rows.timestamps), rows[name]
        flipped = rows.bounds[-1] - rows.bounds[::-1]
        later = filled(cells[::-1], flipped, np.nan)[::-1]
        waits = np.cumsum(~free[name][::-1])[::-1]
        waits = waits > rows.spread(np.r_[waits, 0][rows.bounds[1:]])
        finals = [rule.state for rule in schema.rules.finals if rule.column == name]
        wrong = np.isin(values, finals) & (rows["@rows left"] > 0)
        for rule in (rule for rule in schema.rules.no_returns if rule.column == name):
            wrong |= waits & rule.breaks(values, later)
            wrong |= rule.breaks(filled(cells, rows.bounds, np.nan), values) & ~waits
        allowed = np.where(wrong & free[name], np.nan, values)
        rows.values[name] = filled(allowed, rows.bounds, states[0])
