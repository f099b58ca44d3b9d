"""Whether the synthetic rows keep the rules that the real rows keep."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fetsgan_jax.evaluation.checks.shares import share_comparison
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.scores import Comparison, Score, judge
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.schema.rows import CALENDAR, Rows
from fetsgan_jax.schema.rules.arithmetic import misses
from fetsgan_jax.schema.rules.formulas import Change, Formula, Linear, Lookup, Shares
from fetsgan_jax.schema.rules.limits import Limit
from fetsgan_jax.schema.rules.states import Final, NoReturn
from fetsgan_jax.schema.rules.time_limits import TimeLimit

CLOCK = {*CALENDAR, "@time", "@local time", "@date", "@time of day"}


class Rule(NamedTuple):
    text: str
    columns: list[str]  # that it reads; the first is the one that it is about
    breaks: Callable[[Rows], np.ndarray]  # gives [rows] of booleans


@check(
    "rules",
    "Rules",
    "excess in the share of rows that break one",
    "Drop or correct those rows before any use that relies on the rule.",
)
def rules(pair: Pair) -> Score | None:
    def compare(rule: Rule) -> Comparison:
        found = break_rates(pair, rule, 0.01)
        # A rule that always holds is not broken by chance, however few rows there are.
        strict = not found.real.value[0] > 0
        return dataclasses.replace(found, only_above=True, rare=not strict, share=not strict)

    return judge(map(compare, rules_of(pair)))


def break_rates(pair: Pair, rule: Rule, matters: float | Callable) -> Comparison:
    """Special values, such as a code for missing, break no rule."""
    columns = [pair.schema.by_name[name] for name in rule.columns if name in pair.schema.by_name]

    def broken(rows: Rows) -> np.ndarray:
        return rule.breaks(rows.changed({c.name: c.ordinary(rows[c.name]) for c in columns}))

    tables = pair.both(lambda x: (x.groups, x.groups.sums(broken(x.rows)), x.groups.sums()))
    return share_comparison(
        rule.text,
        tables,
        matters,
        lambda _, x: f"the rule '{rule.text}' is broken in {x} of the rows",
    )


def rules_of(pair: Pair) -> list[Rule]:
    """Those that the synthetic columns can be held to."""
    present = {*pair.synthetic.rows.values, *(CLOCK if pair.timed else ())}
    return [rule for rule in _all_rules(pair) if set(rule.columns) <= present]


def _all_rules(pair: Pair) -> Iterator[Rule]:
    schema, found = pair.schema, pair.schema.rules
    # The end of the extract is no rule of the process. `lives.end_date` judges it.
    limits: list[Limit | TimeLimit] = [x for x in found.time_limits if not x.extract]
    for limit in [*limits, *found.limits]:
        yield Rule(str(limit), limit.columns, partial(_outside, limit))
    wholes: list[Formula] = [x.remainder for x in found.adjustments if isinstance(x, Shares)]
    for formula in found.formulas + wholes:
        if isinstance(formula, Linear | Lookup | Change) and formula.column not in schema.time:
            breaks = partial(misses, formula, columns=schema.by_name)
            yield Rule(str(formula), [formula.column, *formula.sources], breaks)
    for order in found.no_returns:
        yield Rule(str(order), order.columns, partial(_goes_back, order))
    for final in found.finals:
        yield Rule(str(final), final.columns, partial(_follows, final))
    for name in (variable.name for variable in pair.measured if variable.total):
        yield Rule(f"{name} never falls", [name], partial(_falls, name))


def _outside(limit: Limit | TimeLimit, rows: Rows) -> np.ndarray:
    return limit.margins(rows) < 0


def _goes_back(rule: NoReturn, rows: Rows) -> np.ndarray:
    return rule.breaks(rows.previous(rule.column), rows[rule.column])


def _follows(rule: Final, rows: Rows) -> np.ndarray:
    return rows.previous(rule.column) == rule.state


def _falls(name: str, rows: Rows) -> np.ndarray:
    return rows[name] < rows.previous(name)
