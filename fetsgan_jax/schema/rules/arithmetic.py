"""Finds sums, products, changes and running sums among columns of numbers."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.precision import significant
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.evidence import agrees, probe, rounding_error
from fetsgan_jax.schema.rules.formulas import Change, Formula, Linear, RunningSum, Shares
from fetsgan_jax.schema.segments import within
from fetsgan_jax.schema.thresholds import (
    MAX_EXCEPTION_SHARE,
    MAX_UNEVEN_TERMS,
    MIN_EVIDENCE,
    NEARLY_DETERMINED,
    PROBE_ROWS,
    SIGN_AGREEMENT,
)

_TRIES = 6  # each on a few rows, so that one of them has no exception


def _tolerance(formula: Formula, rows: Rows, columns: Mapping[str, Column]) -> np.ndarray | float:
    """The column's own rounding, and its sources' too where that is small beside its spread."""

    def error(name: str) -> float:
        return rounding_error(rows[name], columns[name].precision.unit) if name in columns else 0.0

    real, own = rows[formula.column], error(formula.column)
    inherited: np.ndarray | float = 0.0
    most = np.nanstd(probe(real[~np.isnan(real)])) if not np.isnan(real).all() else 0.0
    with np.errstate(all="ignore"):
        if isinstance(formula, Change):
            level = 1 if formula.kind == "change" else np.abs(rows[formula.source])
            inherited, most = 2 * formula.scale * error(formula.source) / level, most / 2
        # An ask that is mostly one tick over the bid is no copy of it.
        elif isinstance(formula, Linear) and list(formula.weights.values()) != [1]:
            for name, weight in formula.weights.items():
                leverage = np.abs(real / rows[name]) if formula.log else 1
                inherited = inherited + abs(weight) * error(name) * leverage
            most = most / 20 - own
    typical = np.median(probe(np.nan_to_num(np.atleast_1d(inherited))))
    return own + inherited if typical < most else own


def holds(formula: Formula, rows: Rows, columns: Mapping[str, Column]) -> bool:
    """Whether a formula gives its column to within rounding, but for a few exceptions."""
    return agrees(formula.apply(rows), rows[formula.column], _tolerance(formula, rows, columns))


def misses(formula: Formula, rows: Rows, columns: Mapping[str, Column]) -> np.ndarray:
    """[rows]: which rows break a formula by more than rounding."""
    missed = np.abs(formula.apply(rows) - rows[formula.column]) > _tolerance(formula, rows, columns)
    if isinstance(formula, Change):  # nothing is known of what came before
        missed[rows.bounds[:-1]] = False
    return missed


def find_changes(
    rows: Rows, raw: Rows, columns: list[Column], labelled: list[Column], crowd: Crowd
) -> list[Change | RunningSum]:
    """Columns that are another's change from row to row, or its running sum.

    Args:
        rows: with NaN for special values.
        raw: the same rows with those values.
        columns: the varying columns of numbers that no rule explains yet.
        labelled: the varying categories.
    """
    head, by_name = rows.head(PROBE_ROWS), {column.name: column for column in columns}
    names, inside = list(by_name), within(head.bounds)
    if len(names) < 2 or inside.sum() < MIN_EVIDENCE:
        return []
    table = np.stack([head[name] for name in names])
    signs, moves = (np.nan_to_num(np.sign(x[:, inside])) for x in (table[:, 1:], np.diff(table)))
    alike = signs @ moves.T > SIGN_AGREEMENT * np.maximum(
        np.abs(signs) @ np.abs(moves).T, MIN_EVIDENCE
    )
    found: dict[str, Change | RunningSum] = {}
    for step, total in ((names[a], names[b]) for a, b in np.argwhere(alike) if a != b):
        if step in found or total in found:
            continue
        changes = _changes(step, total, head)
        change = next(
            (c for c in changes if holds(c, head, by_name) and holds(c, rows, by_name)), None
        )
        if change is None:
            continue
        # A step with a life of its own is modelled, and its total is computed.
        leads = by_name[step].specials or not (rows[step] < 0).any()
        if change.kind == "change" and (leads or _label_sets_sign(head, step, labelled)):
            if running := _running_sum(change, raw, by_name, crowd):
                found[total] = running
        else:
            blank = np.isnan(rows[step][rows.bounds[:-1]]).all()
            found[step] = dataclasses.replace(change, first=None if blank else 0.0)
    return list(found.values())


def _changes(step: str, total: str, head: Rows) -> Iterator[Change]:
    """Each kind of change, scaled by the power of ten that fits, as 100 is for a percentage."""
    for kind in ("change", "relative change", "log change"):
        with np.errstate(all="ignore"):
            powers = np.log10(head[step] / Change(step, total, kind, 1.0, None).apply(head))
        if np.isfinite(powers).any():
            scale = 10.0 ** round(np.median(powers[np.isfinite(powers)]))
            yield Change(step, total, kind, scale, None)


def _label_sets_sign(rows: Rows, name: str, labelled: list[Column]) -> bool:
    """As the type of a payment does. Two labels that do so simply follow the number."""
    for column in (column for column in labelled if len(column.labels) > 2):
        rising, falling = (set(rows[column.name][sign * rows[name] > 0]) for sign in (1, -1))
        if rising.isdisjoint(falling):
            return True
    return False


def _running_sum(
    change: Change, raw: Rows, columns: Mapping[str, Column], crowd: Crowd
) -> RunningSum | None:
    """None where the total is ever reset or corrected, which a running sum would never do."""
    if misses(change, raw, columns).any():
        return None
    rule = RunningSum(change.source, change.column, None, significant(1 / change.scale, 1))
    firsts = rule.scale * np.nan_to_num(raw[rule.source][raw.bounds[:-1]])
    starts = columns[rule.column].precision.round(raw[rule.column][raw.bounds[:-1]] - firsts)
    known = ~np.isnan(starts)
    if known.sum() < crowd.fewest or np.ptp(starts[known]) > 0:
        return rule if len(starts) > 1 else dataclasses.replace(rule, start=0.0)
    return dataclasses.replace(rule, start=float(starts[known][0]))


def find_sums(
    rows: Rows, columns: list[Column], ordered: set[str], *, log: bool
) -> list[Linear | Shares]:
    """Weighted sums among `columns`, or with `log` products.

    The `ordered` columns take part in orders, and so are better modelled than computed.
    """
    columns = [c for c in columns if not log or np.nanmin(rows[c.name]) > 0]
    by_name = {c.name: c for c in columns if np.isnan(probe(rows[c.name])).mean() < 0.5}
    found: list[Linear | Shares] = []
    while len(by_name) > 1 and (relation := _find_relation(rows, by_name, log)):
        rule = solved(relation, rows, by_name, ordered)
        found.append(rule)
        for name in rule.columns if isinstance(rule, Shares) else [rule.column]:
            del by_name[name]
    return found


def _find_relation(rows: Rows, columns: Mapping[str, Column], log: bool) -> Linear | None:
    """Regresses every column on those before it, all at once, by a QR decomposition."""
    names = list(columns)
    table = np.stack([probe(rows[name]) for name in names], 1)
    table = table[~np.isnan(table).any(1)]
    if len(table) < len(names) + MIN_EVIDENCE:
        return None
    sample = Rows.loose(dict(zip(names, table.T, strict=True)))
    table, rng = np.log(table) if log else table, np.random.default_rng(0)
    spread = np.maximum(table.std(0), 1e-300)
    for attempt in range(_TRIES):
        part = rng.permutation(table)[: 2 * len(names) + 30 if attempt else None] / spread
        padded = np.concatenate([part - part.mean(0), 1e-9 * np.eye(len(names))])
        triangle = np.linalg.qr(padded, mode="r")
        slopes = -np.linalg.inv(triangle) * np.diag(triangle) * spread / spread[:, None]
        left = np.abs(np.diag(triangle)) / len(part) ** 0.5
        for j in [j for j in np.argsort(left)[:20] if j and left[j] < NEARLY_DETERMINED]:
            for weights in _tidied(slopes[:j, j], spread[:j] / spread[j], log):
                offset = float(np.median(table[:, j] - table[:, :j] @ weights))
                offset = float(np.exp(offset)) if log else offset
                terms = {names[i]: float(weights[i]) for i in np.flatnonzero(weights)}
                offsets = [1.0 if log else 0.0, *(significant(offset, n) for n in (1, 3, 5, 14))]
                for formula in (Linear(names[j], terms, x, log) for x in dict.fromkeys(offsets)):
                    if holds(formula, sample, columns) and holds(formula, rows, columns):
                        return formula
    return None


def _tidied(slopes: np.ndarray, sizes: np.ndarray, log: bool) -> list[np.ndarray]:
    """Whole weights, then ever finer ones. `sizes` are the terms' spreads over the result's."""
    slopes = np.where(np.abs(slopes) * sizes > 1e-3, slopes, 0)
    tidy = [np.where(np.abs(slopes) < 100, slopes.round(), [significant(x, 2) for x in slopes])]
    if not log and np.count_nonzero(slopes) <= MAX_UNEVEN_TERMS:
        tidy += [np.array([significant(x, digits) for x in slopes]) for digits in (1, 2, 4, 14)]
    fewest = 2 if log else 1  # a power of one column is no product
    return [weights for weights in tidy if np.count_nonzero(weights) >= fewest]


def solved(
    relation: Linear, rows: Rows, columns: Mapping[str, Column], ordered: set[str]
) -> Linear | Shares:
    """The same relation, solved for a column whose sign the others cannot spoil."""
    weights = relation.weights | {relation.column: -1.0}
    sides = [[name for name, w in weights.items() if w * sign > 0] for sign in (1, -1)]
    signed = [name for name in weights if np.mean(rows[name] < 0) > MAX_EXCEPTION_SHARE]
    if not signed and not sides[0] and set(weights.values()) == {-1} and not relation.log:
        decimals = [columns[name].precision.decimals for name in weights]
        coarsest = None if None in decimals else min(x for x in decimals if x is not None)
        return Shares(list(weights), relation.offset, coarsest)
    totals = [side[0] for side in sides[::-1] if len(side) == 1]
    free = [name for name in weights if name not in ordered]
    if totals and totals[0] in ordered and len(weights) == 3 and free:
        totals = free[-1:]  # a range, say, which the order of its ends keeps positive
    column = [*signed[::-1], *totals, relation.column][0]
    scale = -weights.pop(column)
    offset = relation.offset ** (1 / scale) if relation.log else relation.offset / scale
    return Linear(column, {n: w / scale for n, w in weights.items()}, offset + 0.0, relation.log)
