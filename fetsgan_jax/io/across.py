"""Wide tables, in which each row is a series and time runs across the columns, to long and back."""

import dataclasses
import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.arrays import ID, MANY_COLUMNS, SMOOTH
from fetsgan_jax.io.cells import SPELLED_BLANKS, matches, roughness
from fetsgan_jax.io.dates import DATE_LIKE, may_hold_time, to_times
from fetsgan_jax.io.header import YEARS, distinct_names
from fetsgan_jax.io.limits import require_memory
from fetsgan_jax.io.options import Options, is_named

_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
SAMPLE = 200  # rows and columns that the layout is judged by


@dataclasses.dataclass(frozen=True)
class Wide:
    """The layout of a wide table. It holds the names of columns, and no cells."""

    columns: list[str]  # all of them, in order
    steps: dict[str, str]  # each step's time, as text, and its column
    time: str  # the long table's columns
    value: str


def find_steps(frame: pd.DataFrame, options: Options) -> list[str]:
    """The columns that are time steps; none where time runs down the rows.

    Raises an `InputError` where the table may well be either.
    """
    if not options.across and (options.down or options.time or options.columns):
        return []
    if ID in frame and frame[ID].duplicated().any():  # long already, as an array of series is
        return []
    roles = (*options.key_columns, *options.static, *options.categories)
    names = pd.Series(
        [name for name in frame if name != ID and not is_named(name, roles)], dtype="str"
    )
    # Steps are named alike, but for their numbers.
    dated = matches(names, f"(?i){DATE_LIKE}")
    patterns = names.str.replace(_NUMBER, "0", regex=True).mask(dated, "0/0/0")
    patterns = patterns[patterns.str.contains("0")]
    alike = names[patterns.index[patterns == patterns.mode().min()]].tolist()
    if options.across:
        if len(alike) < max(2, len(names) / 2):  # such as Jan, Feb, ...
            alike = [name for name in names if _holds_numbers(frame[name])]
        if len(steps := _without_labels(frame, alike)) < 2:
            raise InputError("--across needs a column of values for each step. Leave it out.")
        return steps
    days = dated & ~matches(names, r"\d+:.*")  # the hours of a day are parts of its row
    timed = len(alike) > 2 and (days.sum() == len(alike) or _are_years(_numbers_in(alike)))
    if not timed and len(alike) < MANY_COLUMNS:
        return []
    steps = _without_labels(frame, alike)
    return steps if _runs_across(frame, steps, timed, options) else []


def _runs_across(frame: pd.DataFrame, steps: list[str], timed: bool, options: Options) -> bool:
    """`timed` steps are named by dates or years, and others by mere numbers."""
    others = frame.drop(columns=steps)
    keys = [name for name in others if name == ID or is_named(name, options.key_columns)]
    if len(steps) < 3 or (keys and others.duplicated(keys).any()):
        return False
    times = [name for name in others if may_hold_time(others[name])]
    values = _as_numbers(frame.iloc[:SAMPLE][steps[:SAMPLE]])
    if np.isnan(values).all():
        return False
    if timed:
        return not any(others[name].nunique() > max(len(frame) / 2, 1) for name in times)
    if times or (len(frame) > 9 and (np.diff(values[:, :3], axis=0) > 0).mean(0).max() > 0.95):
        return False  # one of the first columns rises, so it is a time with no name
    # Each column in its own scale, or else sensors in the order of their levels would seem smooth.
    with np.errstate(all="ignore"):
        masked = np.ma.masked_invalid(values)
        scaled = ((masked - masked.mean(0)) / masked.std(0)).filled(np.nan)
    down, across = roughness(values), max(roughness(values.T), roughness(scaled.T) - 0.2)
    sideways = across < SMOOTH and not down < min(SMOOTH, 2 * across)
    if sideways and others.shape[1]:  # something names each row, or gives its class
        return True
    texts = others.select_dtypes(["str", "category"])
    named = "c0" in others or any(texts[name].is_unique for name in texts)
    too_wide = len(steps) > len(frame) and not down < SMOOTH / 2
    if sideways or (len(steps) > 2 * MANY_COLUMNS and (too_wide or (named and down > SMOOTH))):
        raise InputError(
            f"The table has {len(frame):,} rows and no time column, and its {len(steps):,} columns "
            f"{steps[0]} to {steps[-1]} may be time steps. If each row is a series, add --across. "
            "If each row is a time step, add --time none."
        )
    return False


def _as_numbers(cells: pd.DataFrame) -> np.ndarray:
    """Roughly, and with NaN for anything else."""
    flat = pd.Series(cells.to_numpy(object).ravel()).astype("str").str.replace(",", ".")
    return pd.to_numeric(flat, "coerce").to_numpy(np.float64).reshape(cells.shape)


def _holds_numbers(column: pd.Series) -> bool:
    cells = column.iloc[:SAMPLE].dropna().astype("str")
    cells = cells[~cells.isin(["", *SPELLED_BLANKS])]
    return cells.empty or matches(cells, r"\W*\d[\d.,' ]*([eE][-+]?\d+)?\W*").mean() > 0.5


def _without_labels(frame: pd.DataFrame, names: list[str]) -> list[str]:
    """Leaves out the ids and classes that are numbered along with the steps, as V1 or c0."""
    if not names or not re.fullmatch(r"[cVX]\d+", names[0]):
        return names
    first = next((i for i, name in enumerate(names) if _holds_numbers(frame[name])), 0)
    names = names[first:]
    if len(names) > 2:
        values = _as_numbers(frame.iloc[:SAMPLE][names[:SAMPLE]])
        classes, *rest = (len(np.unique(column)) for column in values.T)
        whole = values == np.rint(values)
        apart = whole[:, 1:].mean() < 0.5 or classes < np.median(rest) / 3
        if whole[:, 0].all() and 1 < classes <= len(values) / 2 and apart:
            return names[1:]
    return names


def _numbers_in(names: list[str]) -> pd.Series:
    return pd.to_numeric(pd.Series(names, dtype="str").str.extract(f"({_NUMBER})")[0])


def _are_years(numbers: pd.Series) -> bool:
    one_way = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
    return bool(one_way and numbers.is_unique and numbers.isin(YEARS).all())


def _step_times(steps: list[str], order: str) -> pd.Series:
    """Each step's time, under a name for the column of times."""
    times = to_times(pd.Series(steps, dtype="str", name="header"), order)
    if times is not None and times.is_unique:
        return times.rename("time")
    numbers = _numbers_in(steps)
    gaps = numbers.diff().iloc[1:]
    if numbers.dtype.kind == "i" and gaps.nunique() == 1 and gaps.iloc[0]:
        return numbers.rename("year" if _are_years(numbers) else "step")
    backwards = numbers.is_monotonic_decreasing and numbers.is_unique
    return pd.Series(np.arange(len(steps))[:: -1 if backwards else 1], name="step")


def to_long(
    frame: pd.DataFrame, steps: list[str], options: Options, notes: list[str]
) -> tuple[pd.DataFrame, Wide]:
    """A row for each step of each series, from its first value to its last."""
    require_memory(cells=len(frame) * len(steps))
    others, times = frame.drop(columns=steps), _step_times(steps, options.date_order)
    *_, time, value = distinct_names([*others, str(times.name), "value"])
    cells = pd.concat([column for _, column in frame[steps].items()], ignore_index=True)
    blank = cells.isna() | cells.isin(["", *SPELLED_BLANKS, *options.missing])
    given = ~blank.to_numpy().reshape(len(steps), -1).T
    inside = (
        np.logical_or.accumulate(given, 1) & np.logical_or.accumulate(given[:, ::-1], 1)[:, ::-1]
    )
    rows, columns = np.nonzero(inside)
    require_memory(cells=len(rows) * (others.shape[1] + 3))
    if "c0" in others and others["c0"].duplicated().any():  # classes
        others["c0"] = others["c0"].astype("str").astype("category")
    if not any(is_named(name, (ID, *options.key_columns)) for name in others):
        others[ID] = np.arange(len(frame))
    long = others.iloc[rows].reset_index(drop=True)
    long[time] = times.array.take(columns)
    long[value] = cells.array.take(columns * len(frame) + rows)
    notes.append(
        f"Read each row as a series, with the columns {steps[0]} to {steps[-1]} as its steps; "
        "--time none reads rows as steps."
    )
    if empty := int((~given.any(1)).sum()):
        notes.append(f"Left out {empty:,} rows that have no values.")
    by_time = dict(zip(map(_time_key, times), steps, strict=True))
    return long, Wide(list(frame.columns), by_time, time, value)


def to_wide(frame: pd.DataFrame, wide: Wide) -> pd.DataFrame:
    """The inverse of `to_long`. A time that the real table lacks gets a new column."""
    others = frame.drop(columns=[wide.time, wide.value])
    series = others.groupby(list(others), sort=False, dropna=False).ngroup().to_numpy()
    columns, times = pd.factorize(frame[wide.time], sort=True)
    source = np.full((len(times), series.max() + 1), -1)
    source[columns, series] = np.arange(len(frame))
    values = frame[wide.value]
    if values.dtype.kind in "iu" and isinstance(values.dtype, np.dtype) and (source < 0).any():
        values = values.astype("Int64")
    steps = {
        _step_name(time, wide): values.array.take(rows, allow_fill=True)
        for time, rows in zip(times, source, strict=True)
    }
    about = others.iloc[np.unique(series, return_index=True)[1]].reset_index(drop=True)
    withheld = [name for name in about if about[name].isna().all()]
    if ID in about and ID not in wide.columns and wide.columns[0] in withheld:
        about[wide.columns[0]] = about.pop(ID)  # where the real series had their names
    before = wide.columns[: wide.columns.index(next(iter(wide.steps.values())))]
    left = [name for name in before if name in about]
    return pd.concat([about[left], pd.DataFrame(steps), about.drop(columns=left)], axis=1)


def _time_key(time: Any) -> str:
    if isinstance(time, datetime.date):
        return str(pd.Timestamp(time)).removesuffix(" 00:00:00")
    return str(time)


def _step_name(time: Any, wide: Wide) -> str:
    if (key := _time_key(time)) in wide.steps:
        return wide.steps[key]
    known, name = next(reversed(wide.steps.items()))
    if re.findall(_NUMBER, name)[:1] == [known] and known.isdigit():
        return name.replace(known, key)
    return f"step {key}" if key.lstrip("-").isdigit() else key
