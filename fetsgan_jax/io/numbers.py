"""Numbers as people write them: 1.234,5 and $1,200 and (3.5) and 45% and 1.2M."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.cells import (
    FEW_VALUES,
    cast,
    extract,
    matches,
    refuse_any,
    roughness,
    sample_of,
)

_SPACE = " \xa0\u202f\u2009"
_MINUS = "\\-\u2212\u2013"
_CURRENCY = (
    "(?:US|[ACR]|HK|NZ)?\\$|[€£¥₹₩₽₺₿]|USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|CNY|RMB|Rs\\.?|kr\\.?"
)
_PARTS = (
    f"(?P<lead>[(+{_MINUS}]?)[{_SPACE}]*(?P<prefix>{_CURRENCY}|)[{_SPACE}]*(?P<sign>[(+{_MINUS}]?)"
    f"(?P<digits>[.,]?\\d(?:[\\d.,'\u2019]|[{_SPACE}]\\d\\d\\d)*)(?P<exponent>[eE][+-]?\\d+|)"
    f"(?P<size>[{_SPACE}]?(?:[kKMBT]|bn|mn|Bn|Mn)\\b|)"
    f"(?P<suffix>[{_SPACE}]*(?:[%‰]|°[CF]?|{_CURRENCY})|[{_SPACE}][A-Za-zµ][A-Za-zµ/²³]*|)"
    f"(?P<trail>[){_MINUS}]?)"
)
NUMBER_LIKE = _PARTS
FIX = "Correct it, or name it as --missing, or name the column in --categories."
SIZES = {"": 0, "k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9, "t": 12}  # powers of ten


def _digits_pattern(decimal: str) -> str:
    group = f"[{'.' if decimal == ',' else ','}'\u2019{_SPACE}]"
    return f"(?:[1-9]\\d{{0,2}}(?:{group}\\d\\d\\d?)*{group}\\d\\d\\d|\\d*)(?:[{decimal}]\\d*)?"


class Numerals(NamedTuple):
    """A column of text that is numbers, before its decimal mark is settled."""

    cells: pd.Series  # without blanks
    parts: pd.DataFrame | None  # of each cell; None where all are plain
    marks: str  # the decimal marks under which every cell is a number; empty where none matters


def is_plain(cells: pd.Series) -> bool:
    """Whether every cell is only a sign, digits and their marks, or a number with an exponent."""
    return cast(cells, pa.float64()) is not None or matches(cells, r"[+-]?,?\d[\d.,]*").all()


def spelled_as_labels(cells: pd.Series) -> bool:
    """Whether the cells' spelling says that they are codes: 01, 1B, or 1.10 beside 1.9."""
    sample = sample_of(cells)
    if matches(sample, r"\+\d{8,}").all():  # telephone numbers
        return True
    few = sample.nunique() <= FEW_VALUES and cells.nunique() <= FEW_VALUES
    if matches(sample, r"\d+").all():
        return _are_digit_codes(cells, few)
    if not few:
        return False
    distinct = pd.Series(cells.unique())
    if matches(distinct, r"\d+([A-Za-z]\d*)?").all():
        # But a rare small letter flags a measurement, as in 51s.
        return bool(
            distinct.str.contains("[A-Z]").any() or cells.str.contains("[a-z]").mean() > 0.05
        )
    # Whatever shortens 1.90 to 1.9 would have shortened 1.10 too, if these were numbers.
    parts = extract(distinct, r"^(?P<whole>\d+)\.(?P<fraction>[1-9]\d*)$").dropna()
    decimals = parts["fraction"].str.len()
    longer = decimals > decimals.groupby(parts["whole"]).transform("min")
    return bool((longer & parts["fraction"].str.endswith("0")).any()) and cells.duplicated().any()


def _are_digit_codes(cells: pd.Series, few: bool) -> bool:
    """Leading zeros mark codes, unless they only pad a measurement to a fixed width."""
    widths = cells.str.len()
    if widths.min() == widths.max() > 18 and cast(cells, pa.int64()) is None:
        return True  # no kind of number holds all of these digits
    padded = cells.str.startswith("0") & (widths > 1)
    if few or not padded.any():
        return bool(padded.any())
    values = pd.to_numeric(cells.iloc[:10_000], errors="coerce").to_numpy(np.float64)
    steps = np.diff(values)
    wanders = min(np.mean(steps > 0), np.mean(steps < 0)) > 0.1 and roughness(values[:, None]) < 0.7
    return not (wanders or widths[padded].max() == 2 < widths.max())


def find_numerals(cells: pd.Series) -> Numerals | None:
    """`cells` hold no blanks. None for a column of labels, some of which may be digits."""
    sample = sample_of(cells)
    if is_plain(cells):
        certain = _marks(sample.str.lstrip("+-")) == "." and cast(cells, pa.float64()) is not None
        if (marks := "." if certain else _marks(cells.str.lstrip("+-"))) != "none":
            return Numerals(cells, None, marks)
    if matches(sample, _PARTS).mean() <= 0.5:
        return None
    parts = extract(cells, f"^{_PARTS}$")
    digits = parts["digits"]
    good = matches(digits, f"{_digits_pattern('.')}|{_digits_pattern(',')}")
    units = (parts["prefix"] + parts["suffix"].str.strip()).where(good, "")
    if not good.all() or units[units != ""].nunique() > 1:
        if is_short_scale(cells[good]) or good.mean() <= 0.5:
            return None
        refuse_any(cells, ~good, "a number", FIX)
        usual = units[units != ""].mode()[0]
        refuse_any(cells, ~units.isin(["", usual]), f"a number in {usual}", "Use one unit.")
    if (marks := _marks(digits)) == "none":
        fits = [matches(digits, _digits_pattern(mark)) for mark in ".,"]
        odd = ~max(fits, key=pd.Series.sum)
        refuse_any(cells, odd, "the decimal mark of the other rows", "Use one mark throughout.")
    return Numerals(cells, parts, marks)


def is_short_scale(numbers: pd.Series) -> bool:
    """Whether these are a few whole numbers, which beside words are labels: 1, 2, 3, 4+."""
    return numbers.nunique() <= 10 and not numbers.str.contains("[.,]").any()


def _marks(digits: pd.Series) -> str:
    if not any(digits.str.contains(mark, regex=False).any() for mark in ".,"):
        return ""
    if matches(digits, r"[\d.]+[eE].*").any():
        return "."
    return "".join(m for m in ".," if matches(digits, _digits_pattern(m)).all()) or "none"


def decimal_mark(column: Numerals, others: set[str], stated: str) -> str:
    """The column's decimal mark. `others` are those that the table's columns show for certain."""
    if len(column.marks) < 2:
        return column.marks or "."
    if stated or len(others) == 1:
        return stated or next(iter(others))
    cells = column.cells
    dotted, grouped = (cells.str.contains(mark, regex=False) for mark in ".,")
    # 987 beside 1.230 is a count: a writer that shortens 987.000 would have shortened 1.230 too.
    counts = (~dotted & ~grouped).any() and cells.str.contains(r"[.,]\d\d0").any()
    if grouped.any() and (counts or cells.str.contains("[$£]").any()):
        return "."
    if not grouped.any() and not counts:
        return "."
    example = cells[dotted | grouped].iloc[0]
    raise InputError(
        f"In column {cells.name!r}, {example!r} may hold a decimal mark or a thousands separator. "
        "Name the decimal mark with --decimal . or --decimal ,"
    )


def to_numbers(column: Numerals, decimal: str) -> tuple[pd.Series, str]:
    """The finite values, as exact integers where they were written so, and their unit."""
    cells, parts, unit = column.cells, column.parts, ""
    if parts is None:
        text = cells.str.replace("," if decimal == "." else ".", "", regex=False)
        text = text if decimal == "." else text.str.replace(",", ".", regex=False)
    else:
        text = parts["digits"].str.replace(f"[^\\d{decimal}]", "", regex=True).str.replace(",", ".")
        sizes = parts["size"]
        units = parts["prefix"] + parts["suffix"].str.strip()
        if (sizes == " K").all():  # kelvins
            sizes, units = sizes.str[:0], sizes.str.strip()
        powers = sizes.str.strip().str.lower().map(SIZES)
        if powers.any():  # in the text, so that 1.1M is exactly 1100000
            text += parts["exponent"].where(powers == 0, "e" + powers.astype("str"))
        else:
            text += parts["exponent"]
        negative = (parts["lead"] + parts["sign"] + parts["trail"]).str.contains(f"[({_MINUS}]")
        text, unit = text.mask(negative, "-" + text), units.max()
    pointed = text.str.contains(".", regex=False).any()
    if not pointed and (exact := cast(text.str.lstrip("+"), pa.int64())) is not None:
        return exact, unit
    values = cast(text, pa.float64())
    assert values is not None  # the pattern of digits admits nothing else
    values = values[np.isfinite(values)]
    whole = (values == values.round()).all() and values.abs().max() < 2**53
    if whole and not matches(sample_of(text), r".*\.\d*").any():  # as in 1.5e3
        return values.astype("int64"), unit
    return values, unit
