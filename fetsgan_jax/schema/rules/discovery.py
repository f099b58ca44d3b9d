"""A table's rules: those found in it, less those dropped, plus those that a user adds."""

import itertools
from typing import Any

import numpy as np

from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.columns import LABELS, NUMBERS, Column
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.arithmetic import find_changes, find_sums
from fetsgan_jax.schema.rules.calendar import Calendar
from fetsgan_jax.schema.rules.evidence import probe
from fetsgan_jax.schema.rules.formulas import (
    Adjustment,
    Formula,
    Linear,
    Scheduled,
    Shares,
    TimeOfDay,
)
from fetsgan_jax.schema.rules.limits import Limit, find_bounds, find_orders, find_time_order
from fetsgan_jax.schema.rules.lookups import find_lookups
from fetsgan_jax.schema.rules.ruleset import Rule, Rules, columns_of
from fetsgan_jax.schema.rules.scales import Scales, find_scales
from fetsgan_jax.schema.rules.stated import Drops, Parser
from fetsgan_jax.schema.rules.states import Final, NoReturn, find_state_rules
from fetsgan_jax.schema.rules.time_limits import find_extract_end, find_own_limits


def find_rules(
    rows: Rows,
    columns: list[Column],
    time: tuple[str, ...],
    crowd: Crowd,
    texts: tuple[str, ...],
    drops: Drops,
) -> tuple[Rules, list[Rule]]:
    """The rules, still without their exceptions, and those of them that the user gave.

    Args:
        columns: those that rules may be about.
        time: the names of those that tell the time.
        texts: the rules that the user adds.
        drops: those that the user leaves out.
    """
    search = _Search(rows, columns, time, crowd, drops)
    by_name = {column.name: column for column in columns}
    parser = Parser(search.ordinary, by_name, time, search.time_name, crowd)
    given = [rule for text in texts for rule in parser.parse(text)]
    search.run(given)
    found = [rule for rule in search.kept if str(rule) not in map(str, given)]
    rules = Rules.of([*search.needed, *found, *given])
    for rule in given:
        _refuse_conflict(rule, rules, by_name, time)
    return rules, given


class _Search:
    """Runs the finders in turn.

    A column that one finder computes is hidden from the later ones, so that no rule is circular.
    """

    def __init__(
        self, rows: Rows, columns: list[Column], time: tuple[str, ...], crowd: Crowd, drops: Drops
    ) -> None:
        columns = [column for column in columns if column.has_values]
        self.raw, self.crowd, self.drops, self.has_time = rows, crowd, drops, bool(time)
        self.ordinary = rows.changed({c.name: c.ordinary(rows[c.name]) for c in columns})
        self.calendar = Calendar(self.ordinary, crowd)
        # These cannot be dropped, as a model has nothing to learn of them.
        times = [
            self.calendar.time_column(c, alone=len(time) == 1) for c in columns if c.name in time
        ]
        plain = len(times) == 1 and (times[0].weights, times[0].offset) == ({"@time": 1.0}, 0)
        self.time_name = time[0] if plain else "@time"
        needed: dict[str, Formula] = {formula.column: formula for formula in times}
        needed |= {c.name: Linear(c.name, {"@local time": 1.0}) for c in columns if c.spelling}
        clocks = [c for c in columns if c.clock in rows.values]
        needed |= {c.clock: TimeOfDay(c.clock, c.name) for c in clocks}
        for column in columns:
            if column.name not in needed and (constant := find_constant(rows, column)):
                needed[column.name] = constant
        self.needed = list(needed.values())
        self.columns = [column for column in columns if column.name not in needed]
        # A relation between columns shows only where they leave their usual values.
        self.hidden = {c.name for c in self.columns if not _varies_in_crowd(rows, c, crowd)}
        self.kept: list[Rule] = []

    def run(self, given: list[Rule]) -> None:
        """Fills `kept`. The columns that the `given` rules govern are left to those."""
        if self.drops.everything:
            return
        for rule in given:
            if isinstance(rule, Formula | Shares | NoReturn | Final):
                self.hidden.update(columns_of(rule))
        self._find_formulas({name for rule in given for name in columns_of(rule)})
        computed = {rule.column for rule in [*self.kept, *given] if isinstance(rule, Formula)}
        scaled = {rule.column for rule in self.kept if isinstance(rule, Scales)}
        modelled = [c for c in self.columns if c.name not in computed | scaled and not c.origin]
        self._find_states(modelled, given)
        states = {rule.column for rule in self.kept if isinstance(rule, NoReturn | Final)}
        self._find_limits([column for column in modelled if column.name not in states])

    def _keep(self, rules: list[Any]) -> None:
        for rule in filter(None, rules):
            if isinstance(rule, Formula) and self.crowd.hides:
                tested = ~np.isnan(rule.apply(self.raw) + self.raw[rule.column])
                if not self.crowd.holds(tested):
                    continue
            if isinstance(rule, Formula | Adjustment | Scales):
                self.hidden.update([rule.column] if isinstance(rule, Formula) else rule.columns)
            if self.drops.keeps(rule):
                self.kept.append(rule)

    def _left(self, *, static: bool | None = None) -> list[Column]:
        return [c for c in self.columns if c.name not in self.hidden and static in (None, c.static)]

    def _numbers(self, *, static: bool) -> list[Column]:
        return [c for c in self._left(static=static) if c.kind in NUMBERS and not c.origin]

    def _labels(self) -> list[Column]:
        return [column for column in self._left(static=False) if column.labels]

    def _find_formulas(self, stated: set[str]) -> None:
        rows, calendar, crowd = self.ordinary, self.calendar, self.crowd
        self._keep(_copies(self.raw, self._left()))
        for column in self._left(static=False):
            rule: Any = None if column.labels else calendar.spelling(column)
            rule = rule or (calendar.counter(column) if column.kind in NUMBERS else None)
            self._keep([rule or calendar.repeating(column) or calendar.holidays(column)])
        earlier = len(self.kept)
        self._keep(find_changes(rows, self.raw, self._numbers(static=False), self._labels(), crowd))
        orders = find_orders(rows, [column.name for column in self._numbers(static=False)])
        names = [name for order in orders for name in order.columns]
        # A total is above its parts anyway; only its other orders would be lost by computing it.
        ordered = {name for name in names if names.count(name) > 2}
        for log, static in itertools.product((False, True), (False, True)):
            self._keep(find_sums(rows, self._numbers(static=static), ordered, log=log))

        # A label may follow a computed number, such as a profit, though it must not feed it.
        arithmetic = [rule for rule in self.kept[earlier:] if isinstance(rule, Formula)]
        results = {rule.column for rule in arithmetic}
        inputs = {name for rule in arithmetic for name in rule.sources}
        free = [c for c in self._numbers(static=False) if c.name not in stated | set(names)]
        self._keep(find_scales(rows, self.raw, free, self._labels(), crowd))
        rest = [c for c in self._left() if c.kind != "date"]
        rest += [c for c in self.columns if c.name in results]
        if rest:
            self._keep(find_lookups(self.raw, rest, results | inputs, crowd))
        self._keep([calendar.daily(column) for column in self._left(static=False)])

    def _find_states(self, modelled: list[Column], given: list[Rule]) -> None:
        """A state is modelled as a category, which no bound, whole or calendar can then hold."""
        others = [x for x in [*self.kept, *given] if isinstance(x, Limit | Shares | Scheduled)]
        taken = {name for rule in others for name in rule.columns}
        for column in modelled if len(self.raw.bounds) > 2 else ():
            if (
                column.kind in (*NUMBERS, *LABELS)
                and not column.static
                and column.name not in taken
            ):
                self._keep(find_state_rules(self.ordinary, column, self.crowd))

    def _find_limits(self, modelled: list[Column]) -> None:
        rows, crowd, dated = self.ordinary, self.crowd, self.raw.time_grid.dated
        if self.has_time:
            times = [c for c in modelled if c.kind in (("date",) if dated else NUMBERS)]
            self._keep(find_own_limits(rows, [c for c in times if c.static], self.time_name))
            self._keep(find_extract_end(rows, self.time_name, crowd))
            for column in (column for column in times if not column.static):
                self._keep(find_time_order(rows, column, self.time_name))
        timed = {name for rule in self.kept if isinstance(rule, Limit) for name in rule.columns}
        numbers = [c for c in modelled if c.kind in (*NUMBERS, "duration") and c.name not in timed]
        for column in numbers:
            self._keep(find_bounds(column, rows[column.name], crowd))
        varying = [c for c in numbers if not (c.static or c.angle) and c.kind in NUMBERS]
        self._keep(find_orders(rows, [c.name for c in varying if _varies_in_crowd(rows, c, crowd)]))
        dates = [c.name for c in modelled if c.kind == "date" and not c.static]
        distances = rows.changed({name: rows[name] - rows.timestamps for name in dates})
        self._keep(find_orders(distances, dates))


def find_constant(rows: Rows, column: Column) -> Linear | None:
    """One value throughout, or for a date also one distance from the time."""
    values = rows[column.name]
    if np.nanmin(values) == np.nanmax(values):
        return Linear(column.name, {}, float(np.nanmin(values)))
    if column.kind != "date" or column.static:
        return None
    low, high = np.nanmin(values - rows.timestamps), np.nanmax(values - rows.timestamps)
    return Linear(column.name, {"@time": 1.0}, float(low)) if low == high else None


def _varies_in_crowd(rows: Rows, column: Column, crowd: Crowd) -> bool:
    if not crowd.hides or column.public:
        return True
    values = rows[column.name]
    known = ~np.isnan(values)
    levels, counts = np.unique(probe(values[known]), return_counts=True)
    return crowd.holds(known & (values != levels[counts.argmax()]))


def _copies(rows: Rows, columns: list[Column]) -> list[Linear]:
    first_with: dict[bytes, str] = {}
    found = []
    for name in (column.name for column in columns):
        twin = first_with.setdefault(probe(rows[name]).tobytes(), name)
        if twin != name and np.array_equal(rows[twin], rows[name], equal_nan=True):
            found.append(Linear(name, {twin: 1.0}))
    return found


def _refuse_conflict(
    rule: Rule, rules: Rules, columns: dict[str, Column], time: tuple[str, ...]
) -> None:
    """A rule can only hold the model to columns that the model writes."""
    if isinstance(rule, Formula | Shares):
        return
    names = [name for name in columns_of(rule) if name not in time]
    for name in names:
        if name in rules.derived:
            cause = f"the rule '{rules.derived[name]}' sets it"
        elif columns[name].static and len(names) > 1:
            cause = "it is static"
        else:
            continue
        raise InputError(f"Cannot add '{rule}' for {name!r}, as {cause}. See --drop-rule.")
