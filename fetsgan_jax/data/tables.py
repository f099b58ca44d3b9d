"""Reads a CSV file, and turns a table into series."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from fetsgan_jax.data.series import Series
from fetsgan_jax.errors import InputError

MAX_STATIC_VALUES = 64
SEPARATORS = ",;\t|"
CSV_FORM = "Save it as UTF-8 CSV with the column names on its first line."


def read_table(path: Path, text: tuple[str, ...] = ()) -> pd.DataFrame:
    """Columns in `text` stay as they are typed, so that the ids 7 and 007 remain two."""
    try:
        header = "".join(pd.read_csv(path, sep="\a", nrows=0).columns)  # the line, unsplit
        separator = max(SEPARATORS, key=header.count)
        table = pd.read_csv(
            path,
            sep=separator,
            dtype=dict.fromkeys(text, str),
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
        )
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"Cannot read {path}: {str(error).strip()}. {CSV_FORM}") from error
    table = table.rename(columns=str.strip)
    unnamed = table.columns.str.startswith("Unnamed: ")
    # pandas makes an index of the fields that a short first line leaves unnamed.
    if not table.index.equals(pd.RangeIndex(len(table))) or (unnamed & table.notna().any()).any():
        raise InputError(f"The first line of {path} does not name every column. {CSV_FORM}")
    if pd.to_numeric(table.columns, errors="coerce").notna().all():
        raise InputError(f"The first line of {path} holds numbers, not names. {CSV_FORM}")
    return table.loc[:, ~unnamed].dropna(how="all")


def to_series(
    table: pd.DataFrame,
    *,
    columns: tuple[str, ...] = (),
    time: str | None = None,
    id: str | None = None,
    static: tuple[str, ...] = (),
) -> Series:
    """One series, or one for each `id`. `columns` defaults to all that have no other role."""
    if table.empty:
        raise InputError("The table has no rows. Check config.data.path.")
    roles = [*columns, *filter(None, (time, id)), *static]
    _check_roles(table, roles)
    if static and not id:
        raise InputError("Static columns describe entities. Name their column in config.data.id.")
    notes: list[str] = []
    free = [name for name in table.columns if name not in roles]
    if not time and (time := next((name for name in free if _is_time(table[name])), None)):
        free.remove(time)
        notes.append(f"Took {time!r} as the time column.")
    columns = columns or tuple(free)
    if not columns:
        raise InputError("No column is left to model. The table needs a column of numbers.")

    rows = pd.DataFrame({"entity": _entities(table[id]) if id else 0}, index=range(len(table)))
    if time:
        rows["time"] = _times(table[time])
        rows = rows.drop_duplicates()
        repeated = len(table) - len(rows)
        if repeated > 0.4 * len(table):
            raise InputError(
                f"{repeated:,} of {len(table):,} rows repeat a time in {time!r}. If the table "
                "holds several series, name the column that tells them apart in config.data.id."
            )
        if repeated:
            notes.append(f"Left out {repeated:,} rows that repeat a timestamp; the first is kept.")
    rows = rows.sort_values(list(rows.columns), kind="stable")
    table = table.iloc[rows.index]
    times = rows["time"].to_numpy() if time else None

    breaks = np.diff(rows["entity"]) != 0
    if times is not None and not id:
        breaks = _gaps(times)
        if breaks.any():
            notes.append(f"Windows avoid the {breaks.sum():,} gaps in time.")
    elif times is not None and (gaps := np.sum(_gaps(times) & ~breaks)):
        notes.append(f"Entities are kept whole across {gaps:,} gaps in time.")
    bounds = np.concatenate([[0], np.flatnonzero(breaks) + 1, [len(table)]])
    return Series(
        values=np.stack([_numbers(table[name]) for name in columns], axis=1),
        columns=columns,
        bounds=bounds,
        entities=bool(id),
        static={name: _static(table[name], bounds) for name in static},
        times=times if times is not None and times.dtype.kind == "M" else None,
        notes=tuple(notes),
    )


def _check_roles(table: pd.DataFrame, roles: list[str]) -> None:
    for name, uses in Counter(roles).items():
        if name not in table.columns:
            known = ", ".join(map(str, table.columns))
            raise InputError(f"The table has no column {name!r}. Its columns are: {known}.")
        if uses > 1:
            raise InputError(f"Column {name!r} is named twice in config.data. Give it one role.")


def _refuse(column: pd.Series, bad: np.ndarray, wanted: str, fix: str) -> None:
    if bad.any():
        row = int(np.argmax(bad))
        found = "nothing" if pd.isna(column.iloc[row]) else repr(str(column.iloc[row]))
        raise InputError(
            f"Column {column.name!r} has {found} in data row {column.index[row] + 1}, "
            f"where {wanted} is needed. {fix}"
        )


def _numbers(column: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(np.float64)
    fix = "Correct it, or list the columns to model in config.data.columns."
    _refuse(column, ~np.isfinite(numbers), "a plain number", fix)
    return numbers


def _entities(column: pd.Series) -> np.ndarray:
    _refuse(column, column.isna().to_numpy(), "an id", "Fill it in, or remove the row.")
    return pd.factorize(column)[0]


def _is_time(column: pd.Series) -> bool:
    return bool(pd.Series([str(column.iloc[0])]).str.match(r"\d{4}[-/]\d\d[-/]\d\d").all())


def _times(column: pd.Series) -> np.ndarray:
    """Numbers as they are; dates in ISO form alone, where day and month cannot be confused."""
    if pd.api.types.is_integer_dtype(column):
        if not column.between(19000101, 21001231).all():
            return column.to_numpy()
    elif pd.api.types.is_numeric_dtype(column):
        return _numbers(column)
    # Daily and weekly cycles follow the local clock, so a zone's offset is dropped.
    local = column.astype(str).str.replace(r"(:\d\d[.\d]*) ?(Z|[+-][\d:]+)$", r"\1", regex=True)
    times = pd.to_datetime(local, format="ISO8601", errors="coerce")
    _refuse(column, times.isna().to_numpy(), "a time", "Write it like 2024-01-31 17:30:00.")
    return times.to_numpy("datetime64[us]")


def _gaps(times: np.ndarray) -> np.ndarray:
    """Which steps are gaps. Weekends in daily data and jitter in irregular data are not."""
    steps = np.diff(times).astype(np.float64)
    if not len(steps):
        return steps > 0
    usual = np.median(steps)
    daily = times.dtype.kind == "M" and usual == 86400e6
    regular = np.mean(np.isclose(steps, usual)) > 0.9 and not daily
    return steps > (1.5 if regular else 10) * usual


def _static(column: pd.Series, bounds: np.ndarray) -> np.ndarray:
    text = column.fillna("").astype(str).to_numpy(str)
    first = text[bounds[:-1]]
    changed = text != np.repeat(first, np.diff(bounds))
    _refuse(column, changed, "its entity's first value", "Remove it from config.data.static.")
    if len(np.unique(first)) > MAX_STATIC_VALUES:
        raise InputError(
            f"Static column {column.name!r} has more than {MAX_STATIC_VALUES} values. "
            "Group them into classes, or remove it from config.data.static."
        )
    return first
