"""Settles what becomes of the real rows that break a rule, and of special values in formulas."""

import dataclasses

import numpy as np

from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules import exceptions
from fetsgan_jax.schema.rules.arithmetic import misses
from fetsgan_jax.schema.rules.formulas import Change, Formula, Linear, Lookup, RunningSum, Shares
from fetsgan_jax.schema.rules.limits import Limit
from fetsgan_jax.schema.rules.ruleset import Rule, Rules


def settle_breaks(
    rules: Rules,
    given: list[Rule],
    rows: Rows,
    columns: list[Column],
    crowd: Crowd,
    notes: list[str],
) -> tuple[Rules, list[Column]]:
    """The rules with their exceptions, and the columns as those rules leave them.

    Exceptions to a found bound or to found arithmetic come back. Orders, the calendar and the
    `given` rules are strict, and so is a rule that too few entities break. `notes` counts both.
    """
    by_name = {column.name: column for column in columns}
    strict = set(map(str, given))
    for limit in (rule for rule in given if isinstance(rule, Limit)):
        by_name |= {n: _within(by_name[n], limit) for n in limit.columns if n in by_name}
    literal = [f.column for f in rules.formulas if _takes_special_values(f, rows, by_name)]
    ordinary = rows.changed({n: by_name[n].ordinary(x) for n, x in rows.values.items()})
    found: list[exceptions.Exceptions] = []

    def returns(rule: Rule, broken: np.ndarray, *, may_return: bool) -> bool:
        if not broken.any():
            return False
        if may_return and str(rule) not in strict and crowd.holds(broken):
            fate = "Such exceptions come back at about their rate; --rule makes it strict."
            notes.append(f"'{rule}' is broken in {crowd.count(broken)}. {fate}")
            return True
        notes.append(f"'{rule}' is broken in {crowd.count(broken)}, and will hold in all output.")
        return False

    wholes = [rule for rule in rules.adjustments if isinstance(rule, Shares)]
    for rule in (*rules.formulas, *wholes):
        formula = rule.remainder if isinstance(rule, Shares) else rule
        if isinstance(formula, Linear | Change) and formula.sources:
            arithmetic = all(name in by_name for name in formula.sources)
            broken = misses(formula, ordinary, by_name)
            if returns(rule, broken, may_return=arithmetic):
                found.append(exceptions.to_formula(formula, ordinary, by_name))

    limits, beyond = [], dict[str, np.ndarray]()
    for limit in rules.limits:
        broken, name, is_bound = (
            limit.margins(ordinary) < 0,
            limit.columns[0],
            len(limit.columns) == 1,
        )
        if is_bound and name in rules.tied and crowd.holds(broken) and str(limit) not in strict:
            continue  # an exception could not keep the column's other rules, so there is no bound
        limits.append(limit)
        if returns(limit, broken, may_return=is_bound):
            beyond[name] = broken | beyond.get(name, False)
    for name, broken in beyond.items():
        found.append(exceptions.beyond_bounds(name, rows[name][broken], *rules.bounds[name]))
    for time_limit in (rule for rule in rules.time_limits if not rule.extract):
        returns(time_limit, time_limit.margins(rows) < 0, may_return=False)
    rules = dataclasses.replace(rules, limits=limits, exceptions=found, literal=literal)
    plain = rules.tied | {
        *rules.scaled,
        *rules.states,
        *beyond,
    }  # their rules need them as they are
    return rules, [
        dataclasses.replace(c, angle=None) if c.name in plain else c for c in by_name.values()
    ]


def _within(column: Column, limit: Limit) -> Column:
    """The column without the special values and the seam that a given limit rules out."""
    kept = [
        x
        for x in column.special_values
        if len(limit.columns) == 1 and limit.margins(Rows.loose({column.name: np.array([x])})) >= 0
    ]
    return dataclasses.replace(_with_specials(column, kept), angle=None)


def _with_specials(column: Column, values: list[float]) -> Column:
    """The column with only these special values."""
    blank = [None] if values and None in column.specials else []
    return dataclasses.replace(column, specials=[*values, *blank])


def _takes_special_values(formula: Formula, rows: Rows, columns: dict[str, Column]) -> bool:
    """Whether a formula holds where a source has a special value.

    The special values that it gives by itself are taken from its column in `columns`.
    """
    own = columns[formula.column]
    sources = [columns[name] for name in formula.sources if name in columns]
    if not any(column.specials for column in (own, *sources)):
        return False
    wrong = misses(formula, rows, columns) | np.isnan(formula.apply(rows))
    special = np.any([np.isin(rows[c.name], c.special_values) for c in sources], axis=0)
    special = special & ~np.isnan(rows[own.name])
    exact = isinstance(formula, Lookup | RunningSum)
    literal = bool(special.any() and (exact or wrong[special].mean() < 0.5))
    left = [x for x in own.special_values if wrong[rows[own.name] == x].mean() >= 0.5]
    columns[own.name] = _with_specials(own, left)
    return literal
