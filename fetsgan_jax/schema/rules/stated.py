"""The rules that a user adds with `--rule`, and those that they take away with `--drop-rule`."""

import dataclasses
import re
from collections.abc import Mapping

import numpy as np

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.options import find_column
from fetsgan_jax.schema.columns import NUMBERS, Column
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import Rows, shown
from fetsgan_jax.schema.rules import states
from fetsgan_jax.schema.rules.arithmetic import solved
from fetsgan_jax.schema.rules.formulas import Linear
from fetsgan_jax.schema.rules.limits import Limit
from fetsgan_jax.schema.rules.ruleset import Rule, columns_of
from fetsgan_jax.schema.rules.time_limits import TimeLimit
from fetsgan_jax.schema.segments import within
from fetsgan_jax.schema.thresholds import MAX_BROKEN_SHARE, MAX_STATES

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_EXAMPLES = (
    "a <= b, a >= 0, c = a + b, date >= 2023-01-01, 'state never goes back' or "
    "'state 3 ends a record'"
)


@dataclasses.dataclass(frozen=True)
class Parser:
    """Reads rules about one table, and refuses those that many of its rows break."""

    rows: Rows
    columns: Mapping[str, Column]
    time_columns: tuple[str, ...]
    time: str  # the name under which rules know the time
    crowd: Crowd

    def parse(self, text: str) -> list[Rule]:
        """The rules in `text`: several for a chain such as `a <= b <= c`."""
        plain = text.replace("≤", "<=").replace("≥", ">=").strip()
        pieces = re.split("([<>]=?)", plain)
        found: list[tuple[Rule, float]]
        if match := re.fullmatch(r"(.+) never goes back", plain, re.IGNORECASE):
            found = [self._no_return(match[1])]
        elif match := re.fullmatch(r"(.+) ends a record", plain, re.IGNORECASE):
            found = [self._final(match[1])]
        elif len(pieces) > 1:
            triples = zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False)
            pairs = [(a, b) if sign[0] == "<" else (b, a) for a, sign, b in triples]
            limits = [self._limit(low.strip(), high.strip()) for low, high in pairs]
            found = [(x, float(np.mean(x.margins(self.rows) < 0))) for x in limits if x.columns]
        else:
            found = self._equation(plain) if plain.count("=") == 1 else []
        if not found:
            raise InputError(f"Cannot read the rule {text!r}. Write it like {_EXAMPLES}.")
        if (broken := max(share for _, share in found)) > MAX_BROKEN_SHARE:
            raise InputError(f"{broken:.0%} of the rows break the rule {text!r}. Check it.")
        return [rule for rule, _ in found]

    def _column(self, word: str, kinds: tuple[str, ...] | None = None) -> Column:
        column = self.columns[find_column(word.strip(), self.columns)]
        if not column.has_values:
            fix = f" Keep it with --public {column.name}." if column.kind == "withheld" else ""
            raise InputError(f"A rule cannot use {column.name!r}, which is {column.kind}.{fix}")
        if kinds and (column.kind not in kinds or column.origin):
            raise InputError(f"This rule cannot use {column.name!r}, which holds no plain numbers.")
        return column

    def _term(self, word: str, kinds: tuple[str, ...] = NUMBERS) -> str | float:
        if _NUMBER.fullmatch(word.strip()) and word.strip() not in self.columns:
            return float(word)
        return self._column(word, kinds).name

    def _is_time(self, word: str) -> bool:
        names = {*self.time_columns[:1], shown(self.time)} if self.time_columns else set()
        return word.casefold() in {name.casefold() for name in names}

    def _limit(self, low: str, high: str) -> Limit | TimeLimit:
        if self._is_time(low) or self._is_time(high):
            return self._on_time(high if self._is_time(low) else low, latest=self._is_time(low))
        sides = [self._term(word, (*NUMBERS, "date", "duration")) for word in (low, high)]
        dates = [isinstance(x, str) and self.columns[x].kind == "date" for x in sides]
        if any(dates) and not all(dates):
            raise InputError(
                f"Cannot compare {low} with {high}. Compare a date with another column."
            )
        return Limit(*sides)

    def _on_time(self, word: str, *, latest: bool) -> Limit | TimeLimit:
        grid = self.rows.time_grid
        if word.casefold() not in map(str.casefold, self.columns):
            limit = grid.parse(word, through=latest)
            return TimeLimit(self.time, latest, limit, word)
        column = self._column(word, ("date",) if grid.dated else NUMBERS)
        if column.static:
            return TimeLimit(self.time, latest, column.name)
        return Limit(self.time, column.name) if latest else Limit(column.name, self.time)

    def _equation(self, text: str) -> list[tuple[Rule, float]]:
        weights, offset = dict[str, float](), 0.0
        for side, half in zip((-1.0, 1.0), text.split("="), strict=True):
            words = re.split(r"(\+| - )", half)
            for operator, word in zip(["+", *words[1::2]], words[::2], strict=True):
                term, sign = self._term(word), side if operator == "+" else -side
                if isinstance(term, str):
                    weights[term] = sign
                else:
                    offset += sign * term
        if len(weights) < 2:
            return []
        column = next(iter(weights))
        scale = -weights.pop(column)
        relation = Linear(column, {n: w / scale for n, w in weights.items()}, offset / scale)
        real = self.rows[column]
        broken = np.mean(np.abs(relation.apply(self.rows) - real) > 0.1 * np.nanstd(real))
        return [(solved(relation, self.rows, self.columns, set()), broken)]

    def _states(self, column: Column) -> list[float]:
        found = states.states_of(column, self.rows[column.name], self.crowd)
        if not found or column.static:
            raise InputError(
                f"{column.name!r} is no state. A state varies, among 2 to {MAX_STATES} values."
            )
        return found

    def _no_return(self, word: str) -> tuple[Rule, float]:
        """Numbers run up or down. Labels run in the order that their changes mostly take."""
        column = self._column(word)
        values = self._states(column)
        before, now = states.moves(self.rows, column, values)
        counts = states.move_counts(before, now, len(values))
        ranks = np.arange(len(values)) * (1 if np.triu(counts - counts.T).sum() >= 0 else -1)
        if column.labels:
            ranks = states.closure(counts > counts.T).sum(0)
        real = [i for i in range(len(values)) if not column.labels or column.labels[i] is not None]
        pairs = [[values[a], values[b]] for a in real for b in real if ranks[b] < ranks[a]]
        changes = counts.sum() - np.trace(counts)
        broken = counts[ranks[:, None] > ranks].sum() / max(changes, 1) if pairs else 1.0
        return states.NoReturn(column.name, values, pairs), broken

    def _final(self, words: str) -> tuple[Rule, float]:
        named = [n for n in self.columns if words.casefold().startswith(f"{n.casefold()} ")]
        column = self._column(max(named, key=len, default=words.rsplit(" ", 1)[0]))
        values, text = self._states(column), words[len(column.name) :].strip(" =")
        number = float(text) if _NUMBER.fullmatch(text) else np.nan
        state = column.code_of(text) if column.labels else number
        if state not in values:
            raise InputError(f"{column.name!r} has no state {text!r}. Check the rule.")
        in_state = self.rows[column.name] == state
        broken = np.sum(in_state[:-1] & within(self.rows.bounds)) / in_state.sum()
        return states.final(column, values, state), broken


def _squeezed(text: str) -> str:
    return "".join(text.split()).casefold().replace("≤", "<=").replace("≥", ">=")


class Drops:
    """Each names a rule as `inspect` prints it, or a column, which stands for all of its rules."""

    def __init__(self, texts: tuple[str, ...]) -> None:
        self.texts = {_squeezed(text): text for text in texts}
        self.everything, self.used = "all" in self.texts, {"all"}
        self.seen: list[str] = []

    def keeps(self, rule: Rule) -> bool:
        self.seen.append(str(rule))
        spellings = {_squeezed(text) for text in (str(rule), *columns_of(rule))}
        if isinstance(rule, Limit | TimeLimit):
            left, sign, right = re.split("([<>]=)", _squeezed(str(rule)), maxsplit=1)
            spellings.add(right + {"<=": ">=", ">=": "<="}[sign] + left)
        self.used |= spellings
        return not self.everything and not spellings & set(self.texts)

    def check(self) -> None:
        """Refuses a text that named none of the rules which `keeps` was asked about."""
        for squeezed, text in self.texts.items():
            if squeezed not in self.used:
                known = "; ".join(self.seen) or "none"
                raise InputError(f"There is no rule {text!r} to drop. The rules are: {known}.")
