"""A column's kind, and its way from cells to numbers and back."""

import dataclasses
import math
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.schema.angles import Angle
from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.time_grid import TimeGrid, to_seconds, to_times
from fetsgan_jax.schema.time_spellings import spelled

NUMBERS = ("real", "integer")
LABELS = ("category", "boolean")


@dataclasses.dataclass(frozen=True)
class Column:
    """What is known of one column. As numbers, labels are codes and dates are seconds."""

    name: str
    kind: str  # real, integer, category, boolean, date, duration, id, blank or withheld
    dtype: str
    static: bool = False  # whether each entity keeps one value
    unit: str = ""
    precision: Precision = dataclasses.field(default_factory=Precision)
    labels: list[Any] = dataclasses.field(default_factory=list)  # by code; None is the blank
    paths: list[list[int]] = dataclasses.field(default_factory=list)  # each label's digits
    zone: str | float | None = None
    missing_codes: list[float] = dataclasses.field(default_factory=list)  # those the user named
    public: bool = False  # whether the user said that it names nobody
    origin: int = 0  # is subtracted from the cells, where a float64 could not hold them exactly
    # Values that recur far from the rest, and then None if the column also has blanks.
    specials: list[float | None] = dataclasses.field(default_factory=list)
    angle: Angle | None = None
    absolute: bool = (
        False  # whether a date is modelled as itself, not as its distance from the time
    )
    clock: str = ""  # of a date: the column with its time of day, which its numbers include
    spelling: list[str] = dataclasses.field(
        default_factory=list
    )  # of a time that is written as text

    @property
    def has_values(self) -> bool:
        return self.kind not in ("id", "blank", "withheld")

    @property
    def special_values(self) -> list[float]:
        return [value for value in self.specials if value is not None]

    def ordinary(self, numbers: np.ndarray) -> np.ndarray:
        """`numbers` with NaN in place of the special values."""
        if not self.specials:
            return numbers
        return np.where(np.isin(numbers, self.special_values), np.nan, numbers)

    def code_of(self, label: Any) -> float:
        """A label's code, or NaN if it is not among ours."""
        return float(self._codes([label])[0])

    def _codes(self, labels: list[Any]) -> np.ndarray:
        """A spelling that we lack takes the code of one that differs only in case or spacing."""
        exact = {label_key(label): code for code, label in enumerate(self.labels)}
        loose = {loose_key(label): code for code, label in enumerate(self.labels)}
        found = [exact.get(label_key(x), loose.get(loose_key(x), np.nan)) for x in labels]
        return np.array(found, np.float64)

    def cells_in(self, frame: pd.DataFrame) -> pd.Series:
        """Its cells in the table. A date takes its time of day from the column beside it."""
        if self.clock not in frame or not self.clock:
            return frame[self.name]
        return frame[self.name] + frame[self.clock].fillna(pd.Timedelta(0))

    def to_numbers(self, cells: pd.Series) -> np.ndarray:
        """[rows] of float64. NaN for a missing number, and for a label that is not among ours."""
        if self.labels:
            codes, found = pd.factorize(cells)
            return self._codes([*found, None])[codes]
        numbers = numbers_of(cells, self.origin)
        coded = np.isin(numbers, [code - self.origin for code in self.missing_codes])
        return np.where(coded, np.nan, numbers) if coded.any() else numbers

    def to_cells(self, numbers: np.ndarray) -> pd.Series:
        """The inverse of `to_numbers`. A column without values is blank."""
        if not self.has_values:
            return pd.Series(np.nan, range(len(numbers)), "str" if self.dtype == "str" else float)
        if self.labels:
            labels = pd.Series(self.labels, dtype=object).astype(self.dtype)
            if (blank := np.isnan(numbers)).any() and labels.dtype.kind in "biu":
                labels = labels.convert_dtypes()  # to a type that can hold a blank
            found = labels.array.take(np.where(blank, -1, numbers).astype(int), allow_fill=True)
            return pd.Series(found, dtype=labels.dtype)
        if self.spelling:
            return spelled(self.spelling, numbers)
        if self.kind == "date":
            times = pd.Series(to_times(numbers, self.origin))
            times = times.dt.normalize() if self.clock else times
            if self.zone is not None:
                times = times.dt.tz_localize("UTC").dt.tz_convert(TimeGrid(zone=self.zone).tzinfo)
            return times.dt.as_unit(self.dtype)
        if self.kind == "duration":
            return pd.Series(np.rint(numbers * 1e6).astype("m8[us]"))
        dtype = pd.api.types.pandas_dtype(self.dtype)
        if self.origin:
            return _plus(numbers, self.origin, dtype)
        if dtype.kind in "iu":
            span = np.iinfo(self.dtype.lower())
            if np.nanmin(numbers, initial=0) < span.min or np.nanmax(numbers, initial=0) > span.max:
                dtype = pd.api.types.pandas_dtype("Int64" if self.dtype[0] in "IU" else "int64")
            if self.dtype.islower() and np.isnan(numbers).any():
                dtype = pd.Int64Dtype()
        return pd.Series(numbers).astype(dtype)


def _plus(numbers: np.ndarray, origin: int, dtype: Any) -> pd.Series:
    """Adds in whole numbers, which hold every digit."""
    blank, plain = np.isnan(numbers), np.dtype(str(dtype).lower())
    whole = np.rint(np.where(blank, 0, numbers)).astype(np.int64).astype(plain) + plain.type(origin)
    cells = pd.Series(pd.arrays.IntegerArray(whole, blank))
    return cells if blank.any() else cells.astype(dtype)


def numbers_of(cells: pd.Series, origin: int = 0) -> np.ndarray:
    """Numbers, or the seconds of dates and durations, less `origin`, as float64."""
    if cells.dtype.kind == "M":
        return to_seconds(cells, origin)
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds().to_numpy()
    if not origin or cells.dtype.kind not in "iu":
        return cells.to_numpy(np.float64, na_value=np.nan) - origin
    plain = np.dtype(np.uint64 if cells.dtype.kind == "u" else np.int64)
    offsets = (cells.to_numpy(plain, na_value=origin) - plain.type(origin)).astype(np.int64)
    return np.where(cells.isna(), np.nan, offsets)


def origin_of(cells: pd.Series) -> int:
    """A round number near whole numbers that are too large for a float64 to hold, or else 0."""
    if cells.dtype.kind not in "iu":
        return 0
    low, high = int(cells.min()), int(cells.max())
    if max(-low, high) <= 2**53 or high - low >= 2**53:
        return 0
    grain = 10 ** min(max(math.ceil(math.log10(high - low + 1)) + 1, 3), 15)
    return (low + high) // 2 // grain * grain


def label_key(label: Any) -> str:
    """A label as text. Case and spelling count, but the numbers 1 and 1.0 are one label."""
    if label is None:
        return ""
    return label if isinstance(label, str) else re.sub(r"^(-?\d+)\.0$", r"\1", str(label))


def loose_key(label: Any) -> str:
    """The same for labels that differ only in case or spacing. Single letters keep their case."""
    text = unicodedata.normalize("NFC", " ".join(label_key(label).split()))
    text = re.sub(r"^(-?\d+)\.0$", r"\1", text)
    return text.casefold() if len(text) > 1 else text
