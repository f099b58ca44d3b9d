"""Finds sums, products and changes among columns of numbers."""

import dataclasses

import numpy as np

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.evidence import PROBE_ROWS, agrees, probe, rounding_error
from fetsgan_jax.schema.rules.formulas import Change, Linear, RunningSum, Shares
from fetsgan_jax.schema.segments import within

TRIES = 6  # each on a few rows, so that one of them has no dirty row
MAX_UNEVEN_TERMS = 6  # in a sum whose weights are not whole
NEARLY_DETERMINED = 0.05  # of a column's spread is left unexplained


def _errors(rows: Rows, columns: list[Column]) -> dict[str, float]:
    return {c.name: rounding_error(rows[c.name], c.precision.unit) for c in columns}


def find_changes(rows: Rows, columns: list[Column]) -> list[Change | RunningSum]:
    head, errors = rows.head(PROBE_ROWS), _errors(rows, columns)
    names, inside = list(errors), within(head.bounds)
    if len(names) < 2 or inside.sum() < 10:
        return []
    table = np.stack([head[name] for name in names])
    signs, moves = (np.nan_to_num(np.sign(x[:, inside])) for x in (table[:, 1:], np.diff(table)))
    alike = signs @ moves.T > 0.9 * np.maximum(np.abs(signs) @ np.abs(moves).T, 10)
    found: dict[str, Change | RunningSum] = {}
    for column, source in ((names[a], names[b]) for a, b in np.argwhere(alike) if a != b):
        if column in found or source in found:
            continue
        firsts = rows.bounds[:-1]
        first = None if np.isnan(rows[column][firsts]).all() else 0.0
        kinds = [
            ("change", 1.0),
            *((k, s) for k in ("relative change", "log change") for s in (1.0, 100.0)),
        ]
        for kind, scale in kinds:
            change = Change(column, source, kind, scale, None)
            with np.errstate(divide="ignore"):
                slack = (
                    2 * scale * errors[source] / (1 if kind == "change" else np.abs(rows[source]))
                )
            if np.nanmedian(slack) > np.nanstd(head[column]) / 2:
                slack = 0  # so coarse that it would let anything pass
            if not agrees(change.apply(rows), rows[column], errors[column] + slack):
                continue
            if kind == "change" and not (rows[column] < 0).any():
                start = float(
                    np.nanmedian(rows[source][firsts] - np.nan_to_num(rows[column][firsts]))
                )
                found[source] = RunningSum(source, column, start)
            else:
                found[column] = dataclasses.replace(change, first=first)
            break
    return list(found.values())


def find_sums(
    rows: Rows, columns: list[Column], ordered: set[str], *, log: bool
) -> list[Linear | Shares]:
    """With `log`, products. `ordered` columns are held by orders, so are better modelled."""
    columns = [c for c in columns if not log or np.nanmin(rows[c.name]) > 0]
    columns = [c for c in columns if np.isnan(probe(rows[c.name])).mean() < 0.5]
    found: list[Linear | Shares] = []
    while len(columns) > 1 and (relation := _find_relation(rows, columns, log)):
        rule = solved(relation, rows, {c.name: c for c in columns}, ordered)
        gone = rule.columns if isinstance(rule, Shares) else [rule.column]
        found.append(rule)
        columns = [c for c in columns if c.name not in gone]
    return found


def _find_relation(rows: Rows, columns: list[Column], log: bool) -> Linear | None:
    """Regresses every column on those before it, all at once, by a QR decomposition."""
    errors = _errors(rows, columns)
    names = list(errors)
    table = np.stack([probe(rows[name]) for name in names], 1)
    table = table[~np.isnan(table).any(1)]
    if len(table) < len(names) + 10:
        return None
    sample = Rows(
        dict(zip(names, table.T, strict=True)),
        np.array([0, len(table)]),
        table[:, 0],
        rows.time_grid,
    )
    table, rng = np.log(table) if log else table, np.random.default_rng(0)
    spread = np.maximum(table.std(0), 1e-300)
    for attempt in range(TRIES):
        part = rng.permutation(table)[: 2 * len(names) + 30 if attempt else None] / spread
        padded = np.concatenate([part - part.mean(0), 1e-9 * np.eye(len(names))])
        triangle = np.linalg.qr(padded, mode="r")
        slopes = -np.linalg.inv(triangle) * np.diag(triangle) * spread / spread[:, None]
        left = np.abs(np.diag(triangle)) / len(part) ** 0.5
        for j in [j for j in np.argsort(left)[:20] if j and left[j] < NEARLY_DETERMINED]:
            for weights in _tidied(slopes[:j, j], spread[:j] / spread[j], log):
                offset = float(np.median(table[:, j] - table[:, :j] @ weights))
                terms = {names[i]: float(weights[i]) for i in np.flatnonzero(weights)}
                for digits in (0, 2, 12):
                    formula = Linear(
                        names[j], terms, round(np.exp(offset) if log else offset, digits) + 0.0, log
                    )
                    if all(_holds(formula, part, errors) for part in (sample, rows)):
                        return formula
    return None


def _tidied(slopes: np.ndarray, sizes: np.ndarray, log: bool) -> list[np.ndarray]:
    """Whole weights, then ever finer ones."""
    tidy = [slopes.round()]
    if not log:
        slopes = np.where(np.abs(slopes) * sizes > 1e-3, slopes, 0)
        if np.count_nonzero(slopes) <= MAX_UNEVEN_TERMS:
            tidy += [np.array([float(f"{x:.{digits}g}") for x in slopes]) for digits in (2, 4, 12)]
    return [weights for weights in tidy if np.count_nonzero(weights) > log]


def _holds(formula: Linear, rows: Rows, errors: dict[str, float]) -> bool:
    """To within its own rounding, or its terms' too where that is small beside its spread."""
    real, tolerance = rows[formula.column], errors[formula.column]
    inherited = sum(
        abs(weight) * errors[name] * (np.abs(real / rows[name]) if formula.log else 1)
        for name, weight in formula.weights.items()
    )
    mere_shift = list(formula.weights.values()) == [
        1
    ]  # as an ask that is mostly a tick over the bid
    if not mere_shift and np.nanmedian(tolerance + inherited) < np.nanstd(real) / 20:
        tolerance += inherited
    return agrees(formula.apply(rows), real, tolerance)


def solved(
    relation: Linear, rows: Rows, columns: dict[str, Column], ordered: set[str]
) -> Linear | Shares:
    """The same relation, solved for a column whose sign the others cannot spoil."""
    weights = relation.weights | {relation.column: -1.0}
    sides = [[name for name, w in weights.items() if w * sign > 0] for sign in (1, -1)]
    signed = [name for name in weights if not relation.log and np.mean(rows[name] < 0) > 0.02]
    if not signed and not sides[0] and set(weights.values()) == {-1} and not relation.log:
        decimals = [columns[name].precision.decimals for name in weights]
        return Shares(list(weights), relation.offset, None if None in decimals else min(decimals))  # type: ignore[type-var]
    totals = [side[0] for side in sides[::-1] if len(side) == 1]
    free = [name for name in weights if name not in ordered]
    if totals and totals[0] in ordered and len(weights) == 3 and free:
        totals = free[-1:]  # a range, say, which the order of its ends keeps positive
    column = [*signed[::-1], *totals, relation.column][0]
    scale = -weights.pop(column)
    offset = relation.offset ** (1 / scale) if relation.log else relation.offset / scale
    return Linear(column, {n: w / scale for n, w in weights.items()}, offset + 0.0, relation.log)
