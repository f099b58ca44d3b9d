"""All the rules of a table: those found in it, less those dropped, plus those that a user adds."""

import dataclasses
import itertools
import re
from typing import Any

import numpy as np

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.options import Options, find_column
from fetsgan_jax.schema.columns import NUMBERS, Column
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.arithmetic import find_changes, find_sums, solved
from fetsgan_jax.schema.rules.calendar import Calendar
from fetsgan_jax.schema.rules.evidence import probe
from fetsgan_jax.schema.rules.formulas import Adjustment, Formula, Linear, Shares
from fetsgan_jax.schema.rules.limits import Limit, find_bounds, find_orders
from fetsgan_jax.schema.rules.lookups import find_lookups

MAX_BROKEN_SHARE = 0.1  # of the rows may break a rule that a user adds
Rule = Formula | Adjustment | Limit


@dataclasses.dataclass(frozen=True)
class Rules:
    formulas: list[Formula]  # in the order in which they can be computed
    adjustments: list[Adjustment]
    limits: list[Limit]  # among modelled columns

    @property
    def derived(self) -> dict[str, Formula]:
        return {formula.column: formula for formula in self.formulas}


def find_rules(rows: Rows, columns: list[Column], time: tuple[str, ...], options: Options) -> Rules:
    """`columns` are those that have values."""
    calendar, by_name = Calendar(rows), {column.name: column for column in columns}
    added = [rule for text in options.rules for rule in _parse(text, rows, by_name)]
    stated = {name for rule in added if not isinstance(rule, Limit) for name in _columns_of(rule)}
    fixed = [calendar.spelling(by_name[name], is_time=True) for name in time]
    fixed += [_constant(rows, column) for column in columns if column.name not in time]
    needed: list[Any] = [formula for formula in fixed if formula is not None]
    free = [c for c in columns if c.name not in {formula.column for formula in needed}]
    drops = _Drops(options.drop_rules)
    found = [] if drops.everything else _find_formulas(rows, calendar, free, stated)
    kept = [rule for rule in found if drops.keeps(rule)] + added
    computed = [*needed, *(rule for rule in kept if isinstance(rule, Formula))][::-1]
    derived = {formula.column: formula for formula in computed}

    modelled = [c for c in free if c.kind in NUMBERS and c.name not in derived]
    limits = [bound for column in modelled for bound in find_bounds(column, rows[column.name])]
    limits += find_orders(rows, [column.name for column in modelled if not column.static])
    limits = [limit for limit in limits if drops.keeps(limit)]
    drops.check()
    for limit in (rule for rule in added if isinstance(rule, Limit)):
        for name in limit.columns:
            if name in derived or (by_name[name].static and len(limit.columns) > 1):
                cause = f"the rule '{derived[name]}' sets it" if name in derived else "it is static"
                raise InputError(f"Cannot add '{limit}' for {name!r}, as {cause}. See --drop-rule.")
        limits.append(limit)
    adjustments = [rule for rule in kept if isinstance(rule, Adjustment)]
    return Rules(computed, adjustments, list(dict.fromkeys(limits)))


def _constant(rows: Rows, column: Column) -> Linear | None:
    values = rows[column.name] - (rows.timestamps if column.kind == "date" else 0)
    low, high = np.nanmin(values), np.nanmax(values)
    weights = {"@time": 1.0} if column.kind == "date" else {}
    return Linear(column.name, weights, float(low)) if low == high else None


def _find_formulas(
    rows: Rows, calendar: Calendar, columns: list[Column], stated: set[str]
) -> list[Formula | Adjustment]:
    """A column that one finder explains is hidden from the later ones, so no rule is circular."""
    found: list[Any] = []

    def left(*, numbers: bool = False, static: bool | None = None) -> list[Column]:
        gone = {name for rule in found for name in getattr(rule, "columns", None) or [rule.column]}
        kinds = [c for c in columns if not numbers or c.kind in NUMBERS]
        return [c for c in kinds if c.name not in gone | stated and static in (None, c.static)]

    first_with: dict[bytes, str] = {}
    for column in left():
        twin = first_with.setdefault(probe(rows[column.name]).tobytes(), column.name)
        if twin != column.name and np.array_equal(rows[twin], rows[column.name], equal_nan=True):
            found.append(Linear(column.name, {twin: 1.0}))
    for column in left(static=False):
        rule = None if column.labels else calendar.spelling(column, is_time=False)
        rule = rule or (calendar.counter(column) if column.kind in NUMBERS else None)
        rule = rule or calendar.repeating(column) or calendar.holidays(column)
        found += [rule] if rule else []
    found += find_changes(rows, left(numbers=True, static=False))
    orders = find_orders(rows, [column.name for column in left(numbers=True, static=False)])
    names = [name for order in orders for name in order.columns]
    # A total is above its parts anyway; only its other orders would be lost by computing it.
    ordered = {name for name in names if names.count(name) > 2}
    for log, static in itertools.product((False, True), (False, True)):
        found += find_sums(rows, left(numbers=True, static=static), ordered, log=log)
    if rest := [column for column in left() if column.kind != "date"]:
        names, static_names = [c.name for c in rest], {c.name for c in rest if c.static}
        found += find_lookups(rows, names, static_names, {c.name for c in rest if c.labels})
    return found + [daily for c in left(static=False) if (daily := calendar.daily(c))]


def _columns_of(rule: Rule) -> list[str]:
    if isinstance(rule, Shares | Limit):
        return rule.columns
    return [rule.column, *getattr(rule, "weights", ())]


def _squeezed(text: str) -> str:
    return "".join(text.split()).casefold().replace("≤", "<=").replace("≥", ">=")


class _Drops:
    """Each names a rule as `inspect` prints it, or a column, which stands for all of its rules."""

    def __init__(self, texts: tuple[str, ...]) -> None:
        self.texts = {_squeezed(text): text for text in texts}
        self.everything, self.used = "all" in self.texts, {"all"}
        self.seen: list[str] = []

    def keeps(self, rule: Rule) -> bool:
        self.seen.append(str(rule))
        spellings = {_squeezed(text) for text in (str(rule), *_columns_of(rule))}
        if isinstance(rule, Limit):
            left, sign, right = re.split("([<>]=)", _squeezed(str(rule)), maxsplit=1)
            spellings.add(right + {"<=": ">=", ">=": "<="}[sign] + left)
        self.used |= spellings
        return not self.everything and not spellings & set(self.texts)

    def check(self) -> None:
        for squeezed, text in self.texts.items():
            if squeezed not in self.used:
                known = "; ".join(self.seen) or "none"
                raise InputError(f"There is no rule {text!r} to drop. The rules are: {known}.")


def _parse(text: str, rows: Rows, columns: dict[str, Column]) -> list[Rule]:
    numeric = [name for name, column in columns.items() if column.kind in NUMBERS]

    def term(word: str) -> str | float:
        is_number = re.fullmatch(r"[+-]?[\d.]+(e[+-]?\d+)?", word.strip())
        return (
            float(word)
            if is_number and word.strip() not in columns
            else find_column(word.strip(), numeric)
        )

    rules: list[Rule] = []
    pieces = re.split("([<>]=?)", text.replace("≤", "<=").replace("≥", ">="))
    if len(pieces) > 1:
        for left, sign, right in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
            limit = Limit(*(term(left), term(right))[:: 1 if sign[0] == "<" else -1])
            rules += [limit] if limit.columns else []
        broken = [np.mean(rule.margins(rows) < 0) for rule in rules]  # type: ignore[union-attr]
    elif text.count("=") == 1:
        weights, offset = dict[str, float](), 0.0
        for side, half in zip((-1.0, 1.0), text.split("="), strict=True):
            for word in half.replace(" - ", "+\0").split("+"):
                value, sign = term(word.lstrip("\0")), -side if word.startswith("\0") else side
                weights |= {value: sign} if isinstance(value, str) else {}
                offset += 0 if isinstance(value, str) else sign * value
        if len(weights) > 1:
            column, scale = next((name, -weight) for name, weight in weights.items())
            terms = {name: weight / scale for name, weight in weights.items() if name != column}
            relation = Linear(column, terms, offset / scale)
            broken = [
                np.mean(np.abs(relation.apply(rows) - rows[column]) > 0.1 * np.nanstd(rows[column]))
            ]
            rules = [solved(relation, rows, columns, set())]
    if not rules:
        raise InputError(
            f"Cannot read the rule {text!r}. Write it like a <= b, a >= 0 or c = a + b."
        )
    if max(broken) > MAX_BROKEN_SHARE:
        raise InputError(f"{max(broken):.0%} of the rows break the rule {text!r}. Check it.")
    return rules
