"""A column's kind, and its way to numbers and back."""

import dataclasses
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.time_grid import TimeGrid, to_seconds, to_times, zone_of

NUMBERS = ("real", "integer")
LABELS = ("category", "boolean")
MAX_LABELS = 200
MANY_ENTITIES, FEWEST_HOLDERS = 20, 5  # among many entities, a rarer label could single one out
FEWEST_ROWS = 3  # the same, in a long series
_ID_NAME = re.compile(
    r"(^|[^a-z])(id|uid|uuid|guid|mrn|ssn|nhs|iban|phone|passport|serial|account|"
    r"(record|patient|case|customer|order|invoice|ticket|member)[^a-z]?(no|nr|num|number))([^a-z]|$)"
)
_PERSONAL_NAME = re.compile(
    r"^name$|(first|last|full|given|family|sur|user|patient|customer|client|doctor|operator|"
    r"employee|nurse|owner|person)[^a-z]?name|e-?mail|address"
)


@dataclasses.dataclass(frozen=True)
class Column:
    name: str
    kind: str  # real, integer, category, boolean, date, duration, id, blank or withheld
    dtype: str
    static: bool = False  # whether each entity keeps one value
    unit: str = ""
    precision: Precision = dataclasses.field(default_factory=Precision)
    labels: list[Any] = dataclasses.field(default_factory=list)  # by code; None is the blank
    paths: list[list[int]] = dataclasses.field(default_factory=list)  # each label's digits
    zone: str | float | None = None
    missing_codes: list[float] = dataclasses.field(default_factory=list)

    @property
    def has_values(self) -> bool:
        return self.kind not in ("id", "blank", "withheld")

    def to_numbers(self, cells: pd.Series) -> np.ndarray:
        """NaN for a missing number, and for a label that is not among ours."""
        if self.labels:
            codes, found = pd.factorize(cells)
            known = {label_key(label): code for code, label in enumerate(self.labels)}
            ours = [known.get(label_key(label), np.nan) for label in [*found, None]]
            return np.array(ours, np.float64)[codes]
        numbers = numbers_of(cells)
        coded = np.isin(numbers, self.missing_codes)
        return np.where(coded, np.nan, numbers) if coded.any() else numbers

    def to_cells(self, numbers: np.ndarray) -> pd.Series:
        if not self.has_values:
            return pd.Series(np.nan, range(len(numbers)), "str" if self.dtype == "str" else float)
        if self.labels:
            labels = pd.Series(self.labels, dtype=object).astype(self.dtype)
            return labels.take(numbers.astype(int)).reset_index(drop=True)
        if self.kind == "date":
            times = pd.Series(to_times(numbers))
            if self.zone is not None:
                times = times.dt.tz_localize("UTC").dt.tz_convert(TimeGrid(zone=self.zone).tzinfo)
            return times.dt.as_unit(self.dtype)
        if self.kind == "duration":
            return pd.Series(np.rint(numbers * 1e6).astype("m8[us]"))
        dtype = pd.api.types.pandas_dtype(self.dtype)
        if dtype.kind in "iu":
            span = np.iinfo(self.dtype.lower())
            if np.nanmin(numbers, initial=0) < span.min or np.nanmax(numbers, initial=0) > span.max:
                dtype = pd.api.types.pandas_dtype("Int64" if self.dtype[0] in "IU" else "int64")
        return pd.Series(numbers).astype(dtype)


def numbers_of(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind == "M":
        return to_seconds(cells)
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds().to_numpy()
    return cells.to_numpy(np.float64, na_value=np.nan)


def label_key(label: Any) -> str:
    """Labels that differ only in case or spacing are one. Single letters keep their case."""
    if label is None:
        return ""
    text = unicodedata.normalize("NFC", " ".join(str(label).split()))
    text = re.sub(r"^(-?\d+)\.0$", r"\1", text)
    return text.casefold() if len(text) > 1 else text


def describe_column(
    cells: pd.Series, owner: np.ndarray, *, static: bool, stated: bool, as_labels: bool
) -> tuple[Column, str]:
    """The column, and a note where any of it is withheld. The user named `stated` ones."""
    name, entities = str(cells.name), int(owner[-1]) + 1
    column = Column(name, "withheld", str(cells.dtype), static)
    if cells.isna().all():
        return dataclasses.replace(column, kind="blank"), ""
    once = cells.iloc[np.flatnonzero(np.diff(owner, prepend=-1))] if static else cells
    if cells.dtype.kind == "M":
        if static and not stated:
            return column, f"Withheld {name!r}: a date that is fixed for an entity can identify it."
        return Column(name, "date", cells.dt.unit, static, zone=zone_of(cells)), ""
    if cells.dtype.kind == "m":
        return dataclasses.replace(column, kind="duration"), ""
    if cells.dtype.kind in "iuf" and not as_labels:
        if not stated and _is_record_number(once.dropna(), name, static):
            undo = "; --static keeps it" * static
            return column, f"Withheld {name!r}: it looks like a record number{undo}."
        return dataclasses.replace(
            column, kind="real" if cells.dtype.kind == "f" else "integer"
        ), ""

    codes, found = pd.factorize(cells)
    if len(found) > 10 * MAX_LABELS or (
        reason := _private(once.dropna(), name, static, stated or as_labels)
    ):
        reason = reason if len(found) <= 10 * MAX_LABELS else "free text or identifiers"
        return column, f"Withheld {name!r}: it looks like {reason}."
    spellings = [*found.tolist(), None]
    codes = np.where(codes < 0, len(found), codes)
    by_use = np.argsort(-np.bincount(codes, minlength=len(spellings)), kind="stable")
    usual = {label_key(spellings[i]): i for i in by_use[::-1]}
    codes = np.array([usual[label_key(label)] for label in spellings])[codes]
    holders, fewest = np.bincount(codes), 1 if static or as_labels else FEWEST_ROWS
    if entities >= MANY_ENTITIES:
        holders, fewest = (
            np.bincount(np.unique(codes * entities + owner) // entities),
            FEWEST_HOLDERS,
        )
    is_blank = np.arange(len(holders)) == len(found)
    kept = (holders >= fewest) | (is_blank & (holders > 0))
    if not (kept & ~is_blank).any() or kept.sum() > MAX_LABELS or kept[codes].mean() < 0.5:
        return column, f"Withheld {name!r}: it has too many different values to be a category."
    labels = sorted((spellings[i] for i in np.flatnonzero(kept)), key=label_key)
    if not all(isinstance(label, str | int | float | None) for label in labels):
        labels = [None if label is None else str(label) for label in labels]
    truth = {label_key(x).lower() for x in labels} <= {"", "true", "false", "yes", "no", "y", "n"}
    dtype = "bool" if column.dtype == "boolean" and None not in labels else column.dtype
    note = ""
    if rare := int(np.sum(~kept & (holders > 0))):
        where = "entities" if entities >= MANY_ENTITIES else "rows"
        note = f"Withheld {rare:,} values of {name!r} that fewer than {fewest} {where} have."
    return Column(name, "boolean" if truth else "category", dtype, static, labels=labels), note


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def named_as_id(name: str) -> bool:
    return bool(_ID_NAME.search(_words(name)))


def _is_record_number(values: pd.Series, name: str, static: bool) -> bool:
    numbers = values.iloc[:20_000].to_numpy(np.float64)
    if (numbers != np.rint(numbers)).any() or numbers.min() < 0 or len(numbers) < 3:
        return False
    counts_rows = not static and (np.abs(np.diff(numbers)) == 1).mean() > 0.9 and numbers.min() < 2
    distinct = len(np.unique(numbers))
    if named_as_id(name):
        return not counts_rows and (distinct > 0.5 * len(numbers) or distinct > MAX_LABELS)
    one_width = (
        numbers.min() >= 1e5 and len({len(f"{x:.0f}") for x in (numbers.min(), numbers.max())}) == 1
    )
    return static and one_width and distinct == len(numbers) and Precision.fit(numbers).unit == 1


def _private(values: pd.Series, name: str, static: bool, stated: bool) -> str:
    """What a column of text seems to be, if not a category."""
    distinct = pd.Series(values.unique()).astype("str")
    if stated or len(distinct) < 3:
        return ""
    if _PERSONAL_NAME.search(_words(name)) or distinct.str.contains(r"\S@\S+\.\w").any():
        return "names or addresses"
    if distinct.str.count(" ").mean() > 5:
        return "free text"
    if named_as_id(name) and len(distinct) >= MANY_ENTITIES:
        return "identifiers; if it tells series apart, give it as --id"
    if len(distinct) == len(values) or (not static and len(distinct) > max(0.5 * len(values), 10)):
        return "free text or identifiers"
    return ""
