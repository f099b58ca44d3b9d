"""What a user can say about their table. Every interface builds one of these."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from fetsgan_jax.errors import InputError

CHOICES = {"date_order": ("dmy", "mdy", "ymd"), "decimal": (".", ",")}
_TIME_COMMA = r",(?![^,=]*%)"  # any comma but one inside a format, as in when=%b %d, %Y


@dataclasses.dataclass(frozen=True)
class Options:
    """Whatever is left empty is found from the data. See docs/files.md."""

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
    time_formats: tuple[str, ...] = ()  # each is COL=FORMAT, from `time`
    down: bool = False  # rows are time steps, however wide the table is; from time="none"

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        """From settings, flags or keywords. A list may be written as `A,B`."""
        defaults, found = dataclasses.asdict(cls()), dict[str, Any]()
        for name, value in given.items():
            if name not in defaults:
                raise InputError(f"There is no option {name!r}. Choose from {', '.join(defaults)}.")
            if value is None:
                continue
            if isinstance(defaults[name], tuple):
                found[name] = _listed(value, _TIME_COMMA if name == "time" else ",")
            elif isinstance(defaults[name], bool):
                found[name] = bool(value)
            else:
                found[name] = (
                    ",".join(_listed(value)) if isinstance(value, list | tuple) else str(value)
                )
            if name in CHOICES and value and value not in CHOICES[name]:
                raise InputError(f"{name} is {value!r}. Choose from {CHOICES[name]}.")
        return cls(**found)._with_time_parsed()

    def _with_time_parsed(self) -> Options:
        """With plain names in `time`, and what else it said in the fields for that."""
        if [name.lower() for name in self.time] == ["none"]:
            if self.across:
                raise InputError("--across and --time none contradict each other. Give one.")
            return dataclasses.replace(self, time=(), down=True)
        formats = tuple(text for text in self.time if re.search("=.*%", text))
        names = tuple(text.split("=")[0].strip() if text in formats else text for text in self.time)
        return dataclasses.replace(self, time=names, time_formats=self.time_formats + formats)

    @classmethod
    def within(cls, settings: Mapping[str, Any]) -> Options:
        """The same, from a mapping that holds other things too."""
        return cls.of({f.name: settings.get(f.name) for f in dataclasses.fields(cls)})

    @property
    def key_columns(self) -> tuple[str, ...]:
        """Every name that may mean a column of `id` or `panel`; one name may hold a comma."""
        return tuple(filter(None, (self.id, *_listed(self.id), self.panel)))

    def time_format(self, column: str) -> str:
        """The `strptime` format that was given for a column, or an empty string."""
        pairs = (text.split("=", 1) for text in self.time_formats)
        return next((pair[-1] for pair in pairs if is_named(column, pair[:1])), "")

    @property
    def missing_numbers(self) -> list[float]:
        """The codes in `missing` that are numbers."""
        codes = pd.to_numeric(pd.Series(self.missing, dtype="str"), errors="coerce")
        return codes.dropna().tolist()


def _listed(value: Any, comma: str = ",") -> tuple[str, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        value = re.split(comma, str(value))
    return tuple(text for item in value if (text := str(item).strip()))


def is_named(column: str, names: Iterable[str]) -> bool:
    """Whether a user's `names` include the column, whatever their letter case."""
    return any(name.strip().casefold() == column.strip().casefold() for name in names)


def find_column(name: str, columns: Iterable[str]) -> str:
    """The column that a user means, whatever their letter case."""
    columns = list(columns)
    alike = [c for c in columns if is_named(c, [name])]
    if name in columns or len(alike) == 1:
        return name if name in columns else alike[0]
    shown = ", ".join(columns[:40]) + (", ..." if len(columns) > 40 else "")
    raise InputError(f"The table has no column {name!r}. Its columns are: {shown}.")
