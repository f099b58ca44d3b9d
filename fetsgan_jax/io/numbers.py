"""Numbers as people write them: 1.234,5 and $1,200 and (3.5) and 45% and 1.2M."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.cells import refuse_any, sample_of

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
SIZES = {"": 0, "k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9, "t": 12}  # powers of ten


def _digits_pattern(decimal: str) -> str:
    group = f"[{'.' if decimal == ',' else ','}'\u2019{_SPACE}]"
    return f"(?:[1-9]\\d{{0,2}}(?:{group}\\d\\d\\d?)*{group}\\d\\d\\d|\\d*)(?:[{decimal}]\\d*)?"


class Numerals(NamedTuple):
    """A column of text that is numbers, before its decimal mark is settled."""

    cells: pd.Series  # without blanks
    parts: pd.DataFrame | None  # of each cell; None where all are plain
    marks: str  # the decimal marks under which every cell is a number; empty where none matters


def find_numerals(cells: pd.Series) -> Numerals | None:
    """None for a column of labels, some of which may be digits."""
    sample = sample_of(cells)
    looks = sample.str.fullmatch(_PARTS)
    padded = sample.str.fullmatch(r"0\d\d+").any() and sample.str.fullmatch(r"\d+").all()
    if looks.mean() <= 0.5 or padded:
        return None
    if _plain(cells) is not None:
        digits = sample.str.lstrip("+-")
        return Numerals(
            cells, None, _marks(digits if _marks(digits) == "." else cells.str.lstrip("+-"))
        )
    found = pc.extract_regex(pa.chunked_array(pa.array(cells)), f"^{_PARTS}$")
    names = [field.name for field in found.type]
    parts = pa.table(found.flatten(), names).to_pandas().set_axis(cells.index)
    digits = parts["digits"]
    good = digits.str.fullmatch(f"{_digits_pattern('.')}|{_digits_pattern(',')}", na=False)
    units = (parts["prefix"] + parts["suffix"].str.strip()).where(good, "")
    if not good.all() or units[units != ""].nunique() > 1:
        few_wholes = cells[good].nunique() <= 10 and not digits.str.contains("[.,]").any()
        if few_wholes or good.mean() <= 0.5:
            return None
        fix = "Correct it, or name it as --missing, or name the column in --categories."
        refuse_any(cells, ~good, "a number", fix)
        usual = units[units != ""].mode()[0]
        refuse_any(cells, ~units.isin(["", usual]), f"a number in {usual}", "Use one unit.")
    if (marks := _marks(digits)) == "none":
        fits = [digits.str.fullmatch(_digits_pattern(mark)) for mark in ".,"]
        odd = ~max(fits, key=pd.Series.sum)
        refuse_any(cells, odd, "the decimal mark of the other rows", "Use one mark throughout.")
    return Numerals(cells, parts, marks)


def _marks(digits: pd.Series) -> str:
    if not digits.str.contains("[.,]").any():
        return ""
    if digits.str.contains("[eE]").any():
        return "."
    return "".join(m for m in ".," if digits.str.fullmatch(_digits_pattern(m)).all()) or "none"


def _plain(cells: pd.Series) -> np.ndarray | None:
    try:
        return np.asarray(pc.cast(pa.array(cells), pa.float64()))
    except pa.ArrowInvalid:
        return None


def decimal_mark(column: Numerals, others: set[str], stated: str) -> str:
    """`others` are the marks that the table's columns show for certain."""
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
    """The values, as integers where they were written so, and their unit."""
    cells, parts, unit = column.cells, column.parts, ""
    if parts is None:
        text = cells if decimal == "." else cells.str.replace(".", "", regex=False)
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
    values = pd.Series(_plain(text), cells.index)
    values = values[np.isfinite(values)]
    whole = (values == values.round()).all() and values.abs().max() < 2**63
    if whole and not sample_of(text).str.fullmatch(r".*\.\d*").any():
        return values.astype("int64"), unit
    return values, unit
