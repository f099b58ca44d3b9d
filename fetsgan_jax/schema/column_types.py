"""Decides each column's kind, and what of it is withheld."""

import dataclasses
import shlex

import numpy as np
import pandas as pd

from fetsgan_jax.io.options import Options
from fetsgan_jax.schema import identifiers
from fetsgan_jax.schema.angles import find_angle
from fetsgan_jax.schema.columns import NUMBERS, Column, label_key, loose_key, numbers_of, origin_of
from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.special_values import find_special_values
from fetsgan_jax.schema.thresholds import MAX_LABELS, MIN_EVIDENCE, MIN_LABELLED_SHARE
from fetsgan_jax.schema.time_grid import DAY, TimeGrid, zone_of

_TRUTH = {"", "true", "false", "yes", "no", "y", "n"}


def type_column(
    cells: pd.Series, crowd: Crowd, options: Options, notes: list[str], *, static: bool
) -> Column:
    """A column's kind and labels. Says in `notes` what it withholds.

    Args:
        cells: [rows], in the order of `crowd.bounds`.
        options: with names spelt as the table spells them.
        static: whether each entity keeps one value.
    """
    name = str(cells.name)
    public, as_labels = name in options.public, name in options.categories
    column = Column(name, "withheld", str(cells.dtype), static, public=public)
    if cells.isna().all():
        return dataclasses.replace(column, kind="blank")
    crowd = Crowd(crowd.bounds) if public else crowd
    reason = "" if public else _why_withheld(cells, crowd, options, static=static)
    if reason:
        notes.append(f"Withheld {name!r}: {reason}. If it names nobody, add {_public(name)}.")
        return column
    if cells.dtype.kind in "Mm" or (cells.dtype.kind in "iuf" and not as_labels):
        return dataclasses.replace(_plain_column(cells), static=static, public=public)
    return _with_labels(column, cells, crowd, notes)


def _public(name: str) -> str:
    return f"--public {shlex.quote(name)}"


def time_column(cells: pd.Series, grid: TimeGrid, crowd: Crowd) -> tuple[Column, np.ndarray]:
    """A column that tells the time, and its numbers [rows]. The grid spaces its values."""
    column = _plain_column(cells)
    if column.kind == "date":
        column = dataclasses.replace(column, origin=grid.origin)
        values = column.to_numbers(cells)
        return measured(column, values, crowd), values
    values = column.to_numbers(cells)
    precision = Precision(Precision.fit(values, crowd).decimals)
    if column.origin and not grid.origin:  # nanoseconds, of which timestamps hold the thousands
        precision = Precision(0, 1000)
    return dataclasses.replace(column, precision=precision), values


def _plain_column(cells: pd.Series) -> Column:
    """For numbers, dates or durations, of which nothing is withheld."""
    name, kind = str(cells.name), cells.dtype.kind
    if kind == "M":
        return Column(name, "date", cells.dt.unit, zone=zone_of(cells))
    kind = {"m": "duration", "f": "real"}.get(kind, "integer")
    return Column(name, kind, str(cells.dtype), origin=origin_of(cells))


def _why_withheld(cells: pd.Series, crowd: Crowd, options: Options, *, static: bool) -> str:
    name, as_labels = str(cells.name), cells.name in options.categories
    static = static or (
        len(cells) >= MIN_EVIDENCE and bool(cells.eq(cells.iloc[0]).fillna(False).all())
    )
    once = (cells.iloc[crowd.bounds[:-1]] if static else cells).dropna()
    if not crowd.holds(cells.notna().to_numpy()):
        return f"fewer than {crowd.fewest} series have a value in it"
    if cells.dtype.kind == "m":
        return ""
    if cells.dtype.kind == "M":
        if identifiers.named_as_birth(name):
            return "it looks like birth dates"
        identifies = static and name not in options.static
        return "a date that is fixed for an entity can identify it" if identifies else ""
    if cells.dtype.kind in "iuf" and not as_labels:
        kind = identifiers.number_identifier(numbers_of(once), name, static=static)
        return kind and f"it looks like {kind}"
    distinct = pd.Series(once.unique()).astype("str")
    kind = identifiers.text_identifier(distinct, name, as_labels=as_labels)
    if not (kind or static or as_labels):
        mostly_new = len(distinct) > max(MIN_LABELLED_SHARE * len(once), MIN_EVIDENCE)
        kind = "free text or identifiers" if mostly_new or len(distinct) == len(once) > 2 else ""
    return kind and f"it looks like {kind}"


def _with_labels(column: Column, cells: pd.Series, crowd: Crowd, notes: list[str]) -> Column:
    name, (codes, found) = column.name, pd.factorize(cells)
    known = codes >= 0
    kept = np.zeros(len(found), bool)
    kept[codes[crowd.shares(np.where(known, codes, np.nan))]] = True
    rare = f"that fewer than {crowd.fewest} series have"
    if kept.sum() > MAX_LABELS:
        notes.append(f"Withheld {name!r}: a category may have at most {MAX_LABELS:,} values.")
        return column
    undo = f"If they name nobody, add {_public(name)}."
    if kept[codes[known]].mean() < MIN_LABELLED_SHARE:
        notes.append(f"Withheld {name!r}: most rows hold values {rare}. {undo}")
        return column
    if not kept.all():
        notes.append(f"Withheld the values of {name!r} {rare}. {undo}")
    if not column.public:
        texts = pd.Series(found).astype("str")
        personal = kept & identifiers.personal_labels(texts, np.bincount(codes[known]))
        if personal.any():
            notes.append(f"Withheld the values of {name!r} that look like personal details. {undo}")
        kept &= ~personal
    if not kept.any():
        return column

    labels = found[kept].tolist() + ([] if known.all() else [None])
    if not all(isinstance(label, str | int | float | None) for label in labels):
        labels = [None if label is None else str(label) for label in labels]
    labels.sort(key=lambda label: (loose_key(label), label_key(label)))
    kind = "boolean" if {loose_key(x).lower() for x in labels} <= _TRUTH else "category"
    dtype = "bool" if column.dtype == "boolean" and None not in labels else column.dtype
    return dataclasses.replace(column, kind=kind, dtype=dtype, labels=labels)


def without_codes(
    column: Column, cells: pd.Series, crowd: Crowd, options: Options, notes: list[str]
) -> tuple[Column, np.ndarray]:
    """The column and its numbers [rows], with the codes that `--missing` names as NaN."""
    values = column.to_numbers(cells)
    if column.kind not in NUMBERS:
        return column, values
    for code in dict.fromkeys(options.missing_numbers):
        if (coded := values == code - column.origin).any():
            values = np.where(coded, np.nan, values)
            column = dataclasses.replace(column, missing_codes=[*column.missing_codes, float(code)])
            notes.append(f"Took {code:g} in {column.name!r} as missing ({crowd.count(coded)}).")
    if not crowd.holds(~np.isnan(values)):
        column = dataclasses.replace(column, kind="blank")
    return column, values


def measured(column: Column, values: np.ndarray, crowd: Crowd) -> Column:
    """The column with what its numbers [rows] show: precision, special values and any seam."""
    crowd, blanks = Crowd(crowd.bounds) if column.public else crowd, np.isnan(values).any()
    if column.labels:
        return dataclasses.replace(column, precision=Precision(0))
    if column.kind == "date":
        precision = Precision(9) if column.origin else Precision.fit(values, crowd)
        whole_days = precision.unit > 0 and precision.unit % DAY == 0
        precision = Precision(0, int(DAY)) if whole_days else Precision(precision.decimals)
        return dataclasses.replace(column, precision=precision, absolute=column.static)
    if blanks and column.kind == "integer" and column.dtype[0].islower():
        column = dataclasses.replace(
            column, dtype="UInt64" if column.dtype == "uint64" else "Int64"
        )
    if column.kind in NUMBERS and not column.origin:
        once = crowd.bounds[:-1] if column.static else slice(None)
        among = Crowd(np.arange(len(crowd.bounds)), crowd.fewest) if column.static else crowd
        if specials := find_special_values(values[once], among):
            column = dataclasses.replace(column, specials=[*specials, *([None] if blanks else [])])
    ordinary = column.ordinary(values)
    column = dataclasses.replace(column, precision=Precision.fit(ordinary, crowd))
    if column.kind in NUMBERS and not (column.static or column.origin):
        column = dataclasses.replace(column, angle=find_angle(ordinary, column.precision))
    return column
