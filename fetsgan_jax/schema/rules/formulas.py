"""Rules that compute a column from others, or adjust what the model wrote.

A *formula* takes the place of a model for its column. It names the columns that it reads in
`sources`, and `apply(rows)` gives its column, [rows]. An *adjustment* changes modelled columns:
`adjust(rows)` gives their new values by name. Each prints as `inspect` shows it.
"""

import dataclasses
from typing import Any

import numpy as np

from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.rows import Rows, shown
from fetsgan_jax.schema.time_grid import DAY


@dataclasses.dataclass(frozen=True)
class Linear:
    """A constant, a copy, a counter, a part of the date, or a sum. With `log`, a product."""

    column: str
    weights: dict[str, float]
    offset: float = 0.0  # a factor, in a product
    log: bool = False

    @property
    def sources(self) -> list[str]:
        return list(self.weights)

    def apply(self, rows: Rows) -> np.ndarray:
        result = np.full(len(rows.timestamps), self.offset)
        with np.errstate(all="ignore"):
            for name, weight in self.weights.items():
                result = result * rows[name] ** weight if self.log else result + weight * rows[name]
        return result

    def __str__(self) -> str:
        return f"{self.column} = {self._product() if self.log else self._sum()}"

    def _product(self) -> str:
        text = f"{self.offset:g}"
        for name, power in sorted(self.weights.items(), key=lambda pair: -pair[1]):
            factor = name if abs(power) == 1 else f"{name}^{abs(power):g}"
            text += f" * {factor}" if power > 0 else f" / {factor}"
        return text.removeprefix("1 * ")

    def _sum(self) -> str:
        parts = []
        for name, weight in sorted(self.weights.items(), key=lambda pair: pair[1] < 0):
            term = shown(name) if abs(weight) == 1 else f"{abs(weight):g} * {shown(name)}"
            parts.append(f"- {term}" if weight < 0 else f"+ {term}")
        if self.offset or not parts:
            parts.append(f"{'-' if self.offset < 0 else '+'} {abs(self.offset):.12g}")
        return " ".join(parts).removeprefix("+ ")


@dataclasses.dataclass(frozen=True)
class Lookup:
    """A step function of one column: a nested category, a band of a number, or the weekend."""

    column: str
    source: str
    keys: list[float]  # where each step begins; the first step also takes all that lies below
    values: list[float]

    @property
    def sources(self) -> list[str]:
        return [self.source]

    def steps(self, source: np.ndarray) -> np.ndarray:
        """The index of each value's step."""
        return np.searchsorted(self.keys[1:], source, "right")

    def apply(self, rows: Rows) -> np.ndarray:
        source = rows[self.source]
        return np.where(np.isnan(source), np.nan, np.array(self.values)[self.steps(source)])

    def __str__(self) -> str:
        return f"{self.column} follows {shown(self.source)}"


@dataclasses.dataclass(frozen=True)
class Cycle:
    """A counter in a table with no times, such as an hour that wraps or a day of 24 rows."""

    column: str
    start: float
    every: int
    period: int  # 0 where it never wraps
    lead: int  # rows of the cycle that lie before the first

    @property
    def sources(self) -> list[str]:
        return []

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

    @property
    def sources(self) -> list[str]:
        return [self.source]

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
    """A total so far, such as a balance."""

    column: str
    source: str
    start: float | None  # None where each entity has its own, which is then a static variable
    scale: float = 1.0

    @property
    def sources(self) -> list[str]:
        return [self.source]

    def starts(self, rows: Rows) -> np.ndarray:
        """[entities]: the total before each one's first row. NaN where it is never known."""
        offsets = rows[self.column] - self._sums(rows)
        return np.fmin.reduceat(offsets, rows.bounds[:-1])

    def apply(self, rows: Rows) -> np.ndarray:
        start = rows.before.get(self.column, self.start)
        return self._sums(rows) + rows.spread(self.starts(rows) if start is None else start)

    def _sums(self, rows: Rows) -> np.ndarray:
        steps = self.scale * np.nan_to_num(rows[self.source])
        sums = np.cumsum(steps)
        return sums - rows.spread((sums - steps)[rows.bounds[:-1]])

    def __str__(self) -> str:
        return f"{self.column} is the running sum of {self.source}"


@dataclasses.dataclass(frozen=True)
class TimeOfDay:
    """The clock that is written beside a date, where the two are modelled as one moment."""

    column: str
    source: str

    @property
    def sources(self) -> list[str]:
        return [self.source]

    def apply(self, rows: Rows) -> np.ndarray:
        return rows[self.source] % DAY

    def __str__(self) -> str:
        return f"{self.column} is the time of day of {self.source}"


# Where a date falls on a Saturday or a Sunday, the holiday is kept so many days later.
MOVED_OFF_WEEKENDS = {"@next working day": (2, 1), "@nearest working day": (-1, 1)}


def on_day(days: Rows, way: str, key: float) -> np.ndarray:
    """Which `days` a name in `CALENDAR` gives `key` on, or keep the month and day `key`."""
    if way not in MOVED_OFF_WEEKENDS:
        return days[way] == key
    found = (days["@month and day"] == key) & (days["@weekday"] < 5)
    for weekday, shift in enumerate(MOVED_OFF_WEEKENDS[way], 5):
        moved = days["@weekday"] == (weekday + shift) % 7
        dates = Rows.of_days(days["@date"][moved] - shift * DAY)
        found[moved] |= dates["@month and day"] == key
    return found


@dataclasses.dataclass(frozen=True)
class Holidays:
    """Rare values that return on their day of each year."""

    column: str
    usual: float
    days: list[list[Any]]  # each a value, and a way and a key for `on_day`
    times: list[float]  # of day, where only some of the day's rows are marked
    # Days that follow no rule we know, each a value, a year and a month and day. Years take the
    # real years' in turn, so that such days come at their rate and in their season.
    others: list[list[float]] = dataclasses.field(default_factory=list)
    years: int = 1

    @property
    def sources(self) -> list[str]:
        return []

    def apply(self, rows: Rows) -> np.ndarray:
        dates, date_of = np.unique(rows["@date"], return_inverse=True)
        days, result = Rows.of_days(dates), np.full(len(dates), self.usual)
        for value, year, day in self.others:
            in_turn = (days["@year"] - year) % self.years == 0
            result[in_turn & (days["@month and day"] == day)] = value
        for value, way, key in self.days:
            result[on_day(days, way, key)] = value
        result = result[date_of]
        if self.times:
            result[~np.isin(rows["@time of day"], self.times)] = self.usual
        return result

    def __str__(self) -> str:
        return f"{self.column} marks days of the year"


Formula = Linear | Lookup | Cycle | Change | RunningSum | TimeOfDay | Holidays


@dataclasses.dataclass(frozen=True)
class Scheduled:
    """A column that the calendar settles and other columns respond to, such as a holiday flag.

    It stays a variable of the model, which thereby sees it, and the sampler imposes its values.
    """

    formula: Formula

    @property
    def columns(self) -> list[str]:
        return [self.formula.column]

    def adjust(self, rows: Rows) -> dict[str, np.ndarray]:
        return {self.formula.column: self.formula.apply(rows)}

    def __str__(self) -> str:
        return str(self.formula)


@dataclasses.dataclass(frozen=True)
class Daily:
    """A modelled column that keeps its first value through each day."""

    column: str

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def adjust(self, rows: Rows) -> dict[str, np.ndarray]:
        values, firsts = rows[self.column].copy(), rows.bounds[:-1]
        begins = np.diff(rows["@date"], prepend=np.nan) != 0
        if self.column in rows.before:
            day_before = rows.time_grid.local(rows.before["@time"]) // DAY * DAY
            same_day = (day_before == rows["@date"][firsts]) & ~np.isnan(rows.before[self.column])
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

    @property
    def remainder(self) -> Linear:
        """The last part, as what the others leave."""
        return Linear(self.columns[-1], dict.fromkeys(self.columns[:-1], -1.0), self.total)

    def adjust(self, rows: Rows) -> dict[str, np.ndarray]:
        parts, precision = np.stack([rows[n] for n in self.columns]), Precision(self.decimals)
        parts = np.where(parts.sum(0) > 0, parts, 1.0)
        # Rounding the running sums leaves no remainder to place.
        edges = precision.round(np.cumsum(parts, 0) / parts.sum(0) * self.total)
        scaled = precision.round(np.diff(edges, axis=0, prepend=0))
        return dict(zip(self.columns, scaled, strict=True))

    def __str__(self) -> str:
        return f"{' + '.join(self.columns)} = {self.total:g}"


Adjustment = Daily | Shares | Scheduled
