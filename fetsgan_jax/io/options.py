"""What a user can say about their table. Every interface builds one of these."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from fetsgan_jax.errors import InputError

CHOICES = {"date_order": ("dmy", "mdy", "ymd"), "decimal": (".", ",")}


@dataclasses.dataclass(frozen=True)
class Options:
    """Whatever is left empty is found from the data. See docs/data.md."""

    time: tuple[str, ...] = ()  # one column, or several such as a date and a time of day
    id: str = ""  # one column, or several as A,B
    panel: str = ""
    across: bool = False
    public: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()  # "none" keeps codes such as -999 as numbers
    date_order: str = ""
    decimal: str = ""
    encoding: str = ""
    sheet: str = ""
    rules: tuple[str, ...] = ()
    drop_rules: tuple[str, ...] = ()  # "all" drops every rule that was found

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """From settings, flags or keywords. A list may be written as `A,B`."""
        defaults, found = dataclasses.asdict(cls()), dict[str, Any]()
        for name, value in given.items():
            if name not in defaults:
                raise InputError(f"There is no option {name!r}. Choose from {', '.join(defaults)}.")
            if value is None:
                continue
            if isinstance(defaults[name], tuple):
                found[name] = _listed(value)
            elif isinstance(defaults[name], bool):
                found[name] = bool(value)
            else:
                found[name] = (
                    ",".join(_listed(value)) if isinstance(value, list | tuple) else str(value)
                )
            if name in CHOICES and value and value not in CHOICES[name]:
                raise InputError(f"{name} is {value!r}. Choose from {CHOICES[name]}.")
        return cls(**found)

    @classmethod
    def within(cls, settings: Mapping[str, Any]) -> "Options":
        """The same, from a mapping that holds other things too."""
        return cls.of({f.name: settings.get(f.name) for f in dataclasses.fields(cls)})

    @property
    def missing_numbers(self) -> list[float]:
        codes = pd.to_numeric(pd.Series(self.missing, dtype="str"), errors="coerce")
        return codes.dropna().tolist()


def _listed(value: Any) -> tuple[str, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        value = str(value).split(",")
    return tuple(text for item in value if (text := str(item).strip()))


def find_column(name: str, columns: Iterable[str]) -> str:
    """The column that a user means, whatever their letter case."""
    columns = list(columns)
    alike = [c for c in columns if c.strip().casefold() == name.strip().casefold()]
    if name in columns or len(alike) == 1:
        return name if name in columns else alike[0]
    shown = ", ".join(columns[:40]) + (", ..." if len(columns) > 40 else "")
    raise InputError(f"The table has no column {name!r}. Its columns are: {shown}.")
