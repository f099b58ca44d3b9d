"""Columns that follow from others. Output computes them, so they hold in every row."""

import dataclasses
from typing import Any

import numpy as np

from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.time_grid import DAY


def _shown(name: str) -> str:
    return f"the {name[1:]}" if name.startswith("@") else name


@dataclasses.dataclass(frozen=True)
class Linear:
    """A constant, a copy, a counter, a part of the date, or a sum. With `log`, a product."""

    column: str
    weights: dict[str, float]
    offset: float = 0.0  # a factor, in a product
    log: bool = False

    def apply(self, rows: Rows) -> np.ndarray:
        result = np.full(len(rows.timestamps), self.offset)
        with np.errstate(all="ignore"):
            for name, weight in self.weights.items():
                result = result * rows[name] ** weight if self.log else result + weight * rows[name]
        return result

    def __str__(self) -> str:
        if self.log:
            powers = [(n if abs(w) == 1 else f"{n}^{abs(w):g}", w) for n, w in self.weights.items()]
            terms = "".join(
                f" {'*' if w > 0 else '/'} {n}" for n, w in sorted(powers, key=lambda p: -p[1])
            )
            return f"{self.column} = " + f"{self.offset:g}{terms}".removeprefix("1 * ")
        parts = [
            ("- " if weight < 0 else "+ ")
            + f"{abs(weight):g} * " * (abs(weight) != 1)
            + _shown(name)
            for name, weight in sorted(self.weights.items(), key=lambda pair: pair[1] < 0)
        ]
        if self.offset or not parts:
            parts.append(f"{'-' if self.offset < 0 else '+'} {abs(self.offset):.12g}")
        return f"{self.column} = " + " ".join(parts).removeprefix("+ ")


@dataclasses.dataclass(frozen=True)
class Lookup:
    """A step function of one column: a nested category, a band of a number, or the weekend."""

    column: str
    source: str
    keys: list[float]  # where each step begins
    values: list[float]

    def apply(self, rows: Rows) -> np.ndarray:
        source = rows[self.source]
        steps = np.searchsorted(self.keys, source, "right") - 1
        return np.where(np.isnan(source), np.nan, np.array(self.values)[steps.clip(0)])

    def __str__(self) -> str:
        return f"{self.column} follows {_shown(self.source)}"


@dataclasses.dataclass(frozen=True)
class Cycle:
    """A counter in a table with no times, such as an hour that wraps or a day of 24 rows."""

    column: str
    start: float
    every: int
    period: int  # 0 where it never wraps
    lead: int  # rows of the cycle that lie before the first

    def apply(self, rows: Rows) -> np.ndarray:
        counts = (np.rint(rows.time_grid.ticks(rows.timestamps)) + self.lead) // self.every
        return self.start + (counts % self.period if self.period else counts)

    def __str__(self) -> str:
        return f"{self.column} counts the rows"


@dataclasses.dataclass(frozen=True)
class Change:
    """A column's difference, relative change or log change from the row before."""

    column: str
    source: str
    kind: str
    scale: float
    first: float | None = 0.0  # in a row that has none before it

    def apply(self, rows: Rows) -> np.ndarray:
        now, before = rows[self.source], rows.previous(self.source)
        with np.errstate(all="ignore"):
            change = now - before if self.kind == "change" else now / before
            if self.kind != "change":
                change = np.log(change) if self.kind == "log change" else change - 1
        change = self.scale * np.where(np.isfinite(change), change, np.nan)
        opening = rows.bounds[:-1][np.isnan(before[rows.bounds[:-1]])]
        change[opening] = np.nan if self.first is None else self.first
        return change

    def __str__(self) -> str:
        return f"{self.column} is the {self.kind} of {self.source}"


@dataclasses.dataclass(frozen=True)
class RunningSum:
    column: str
    source: str
    start: float

    def apply(self, rows: Rows) -> np.ndarray:
        steps = np.nan_to_num(rows[self.source])
        sums = np.cumsum(steps)
        start = rows.before.get(self.column, self.start)
        return sums + rows.spread(start - (sums - steps)[rows.bounds[:-1]])

    def __str__(self) -> str:
        return f"{self.column} is the running sum of {self.source}"


@dataclasses.dataclass(frozen=True)
class Holidays:
    """Rare labels that return on their day of each year."""

    column: str
    usual: float
    days: list[list[Any]]  # each a label's code, a name in `CALENDAR` and its value on that day
    times: list[float]  # of day, where only some of the day's rows are marked

    def apply(self, rows: Rows) -> np.ndarray:
        result = np.full(len(rows.timestamps), self.usual)
        calendar = {name: rows[name] for name in {day[1] for day in self.days}}
        for code, name, value in self.days:
            result[calendar[name] == value] = code
        if self.times:
            result[~np.isin(rows["@time of day"], self.times)] = self.usual
        return result

    def __str__(self) -> str:
        return f"{self.column} marks days of the year"


@dataclasses.dataclass(frozen=True)
class Daily:
    """A modelled column that keeps its first value through each day."""

    column: str

    def adjust(self, rows: Rows) -> dict[str, np.ndarray]:
        values, firsts = rows[self.column].copy(), rows.bounds[:-1]
        begins = np.diff(rows["@date"], prepend=np.nan) != 0
        if self.column in rows.before:
            same_day = (
                rows.time_grid.local(rows.before["@time"]) // DAY * DAY == rows["@date"][firsts]
            )
            same_day &= ~np.isnan(rows.before[self.column])
            values[firsts] = np.where(same_day, rows.before[self.column], values[firsts])
        begins[firsts] = True
        return {self.column: values[np.flatnonzero(begins)[np.cumsum(begins) - 1]]}

    def __str__(self) -> str:
        return f"{self.column} is fixed for a day"


@dataclasses.dataclass(frozen=True)
class Shares:
    """Modelled parts of a fixed whole. They are scaled to it, so none turns negative."""

    columns: list[str]
    total: float
    decimals: int | None

    def adjust(self, rows: Rows) -> dict[str, np.ndarray]:
        parts, precision = np.stack([rows[n] for n in self.columns]), Precision(self.decimals)
        parts = np.where(parts.sum(0) > 0, parts, 1.0)
        # Rounding the running sums leaves no remainder to place.
        edges = precision.round(np.cumsum(parts, 0) / parts.sum(0) * self.total)
        return dict(
            zip(self.columns, precision.round(np.diff(edges, axis=0, prepend=0)), strict=True)
        )

    def __str__(self) -> str:
        return f"{' + '.join(self.columns)} = {self.total:g}"


Formula = Linear | Lookup | Cycle | Change | RunningSum | Holidays  # in place of a model
Adjustment = Daily | Shares  # of what the model wrote
