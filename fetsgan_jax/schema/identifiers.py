"""Tells names, contact details, record numbers and birth dates from categories and measurements."""

import re

import numpy as np
import pandas as pd

from fetsgan_jax.schema.given_names import GIVEN_NAMES
from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.thresholds import (
    GIVEN_NAME_SHARE,
    IDENTIFIER_SHARE,
    MANY_NAMES,
    MAX_LABEL_WORDS,
    MIN_RECORD_NUMBER,
    NEARLY_UNIQUE,
    PROBE_ROWS,
)

# Headers, as `_words` writes them.
_PERSON = (
    "patient|customer|client|user|person|subject|participant|resident|member|student|employee|"
    "doctor|physician|nurse|operator|supervisor|manager|driver|agent|owner|author"
)
_NUMBER = "no|nr|num|number"
_ID_HEADER = re.compile(
    rf"^id\b|\b(id|uid|uuid|guid|mrn|ssn|nhs|iban|phone|tel|passport|serial|account)"
    rf"( ?({_NUMBER}))?$"
    rf"|(record|case|order|invoice|ticket|card|mobile|{_PERSON}) ?({_NUMBER}|id)$"
)
_PERSON_HEADER = re.compile(rf"({_PERSON})s?")
_CONTACT_HEADER = re.compile(r"\b(contact|mobile|cell|fax|telephone)$")
_NAME_HEADER = re.compile(
    rf"\b(first|last|full|middle|maiden|given|family|sur|fore|nick|{_PERSON}) ?name$"
    r"|\b(e ?mail|address)$"
)
_BIRTH_HEADER = re.compile(r"birth|\b(dob|born)\b")
_POSTCODE_HEADER = re.compile(r"\b(zip|plz|post(al)? ?code|zipcode)\b")
_QUANTITY_HEADER = re.compile(
    r"income|salar|wage|pay|price|cost|amount|balance|value|revenue|sales|budget|loan|limit|"
    r"assets|worth|population|area|size|volume|capacity|mileage|distance|total|\bcount"
)

# Values.
_EMAIL = r"\S@\S+\.\w"
_PHONE = r"(?:\+|\b)\d{1,4}[ .)\-]+\d{2,4}[ .\-]\d{3,4}"
_FORMS = {
    "e-mail addresses": rf".*{_EMAIL}.*",
    "postal addresses": (
        r"[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|(?i:\d+\w? .*\b"
        r"(st|street|rd|road|ave|avenue|lane|ln|drive|dr|way|blvd|close|court|place)\b.*)"
    ),
    "device or record keys": (
        r"(\d{1,3}\.){3}\d{1,3}|([0-9A-Fa-f]{2}[:-]){5}[0-9A-Fa-f]{2}|[0-9A-Fa-f-]{16,}"
    ),
}
_LONG_NUMBER = (
    r"[A-Za-z+(#]{0,5}([ ().\-/]{0,2}\d){7,}[ A-Za-z]{0,3}\d{0,5}|[A-Z]{1,4}-?\d{6}[A-Z]?"
)
_RANGE = r"\d*[01] ?- ?\d*[09]"  # such as the income band 20000-29999
_TITLE = re.compile(r"(mr|mrs|ms|miss|dr|prof)\.? ", re.IGNORECASE)
_NAME_WORD = re.compile(r"[^\W\d_]+([-'\u2019][^\W\d_]+)*\.?")
_PARTICLES = frozenset(
    ["al", "bin", "da", "de", "del", "der", "di", "du", "la", "le", "van", "von"]
)


def _words(header: str) -> str:
    """`PatientID` and `patient_id` both become `patient id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)
    return " ".join(re.findall(r"[a-z]+", spaced.lower()))


def named_as_id(header: str) -> bool:
    return bool(_ID_HEADER.search(_words(header)))


def named_as_entity(header: str) -> bool:
    """Whether a header is that of an id, or a word such as `patient`."""
    return named_as_id(header) or bool(_PERSON_HEADER.fullmatch(_words(header)))


def named_as_birth(header: str) -> bool:
    return bool(_BIRTH_HEADER.search(_words(header)))


def number_identifier(values: np.ndarray, header: str, *, static: bool) -> str:
    """What kind of identifier a column of numbers is, or "" for a quantity.

    Args:
        values: the known ones; of a static column, one for each entity.
        static: whether each entity keeps one value. A column that varies is judged by its header.
    """
    values, words = values[: 4 * PROBE_ROWS], _words(header)
    if (values != np.rint(values)).any() or values.min() < 0:
        return ""
    if (static or named_as_birth(header)) and _are_dates(values):
        return "birth dates"
    distinct, long = len(np.unique(values)), np.median(values) >= MIN_RECORD_NUMBER
    unique = distinct >= NEARLY_UNIQUE * len(values)
    if named_as_id(header):
        counts_rows = (
            not static and values.min() < 2 and np.mean(np.abs(np.diff(values)) == 1) > 0.9
        )
        many = distinct > max(len(values) / 2, 2) or distinct > 200
        return "record numbers" if (long or many) and not counts_rows else ""
    if _CONTACT_HEADER.search(words) and values.min() >= 10**8:
        return "phone numbers"
    if not static or not unique or _QUANTITY_HEADER.search(words):
        return ""
    if _POSTCODE_HEADER.search(words):
        return "postcodes"
    exact = Precision.fit(values).unit < 10  # quantities this large are mostly rounded
    return "record numbers" if long and exact and _are_assigned(values) else ""


def _are_dates(values: np.ndarray) -> bool:
    """Written like 19850223."""
    if values.min() < 18500101 or values.max() > 21001231:
        return False
    days = pd.to_datetime(values.astype(int).astype(str), format="%Y%m%d", errors="coerce")
    return bool(days.notna().all())


def _are_assigned(values: np.ndarray) -> bool:
    """Assigned numbers have one width or an even spread, where large quantities are skewed."""
    if not np.ptp(values):
        return True
    widths = np.unique(np.floor(np.log10(values.clip(1))), return_counts=True)[1]
    shares = (np.sort(values) - values.min()) / np.ptp(values)
    distance = np.abs(shares - np.linspace(0, 1, len(values))).max()
    even = distance < 1.63 / np.sqrt(len(values))  # Kolmogorov's test, at 1%
    return bool(even or widths.max() >= 0.95 * len(values))


def text_identifier(distinct: pd.Series, header: str, *, as_labels: bool) -> str:
    """What kind of identifier a column of text is, or "" for a category.

    Args:
        distinct: the column's distinct values as text.
        as_labels: whether the user called it a category, so that its numbers are taken as codes.
    """
    distinct, words = distinct.iloc[:PROBE_ROWS], _words(header)
    for kind, form in _FORMS.items():
        if distinct.str.fullmatch(form).mean() >= IDENTIFIER_SHARE:
            return kind
    answers = distinct.str.lower().isin(["true", "false", "yes", "no", "y", "n"]).all()
    if (_NAME_HEADER.search(words) and not answers) or _are_names(distinct.tolist(), words):
        return "names or addresses"
    if as_labels:
        return ""
    numbers = distinct.str.fullmatch(_LONG_NUMBER) & ~distinct.str.fullmatch(_RANGE)
    if numbers.mean() >= IDENTIFIER_SHARE:
        return "phone or record numbers"
    if named_as_birth(header) and distinct.str.contains(r"\d\D+\d").mean() >= IDENTIFIER_SHARE:
        return "birth dates"
    coded = named_as_id(header) or distinct.str.contains(r"\d").all()
    if named_as_entity(header) and coded and len(distinct) >= MANY_NAMES:
        return "ids (if it tells series apart, give it as --id)"
    return "free text" if distinct.str.count(" ").mean() >= MAX_LABEL_WORDS else ""


def _are_names(values: list[str], header: str) -> bool:
    names = [_name_parts(value) for value in values]
    full = [parts for parts in names if len(parts) > 1]
    personal = header == "name" or bool(_PERSON_HEADER.fullmatch(header))

    def given_share(found: list[list[str]]) -> float:
        return float(np.mean([not GIVEN_NAMES.isdisjoint(map(str.lower, x)) for x in found]))

    if np.mean([bool(_TITLE.match(value)) for value in values]) >= 0.5:
        return True
    # A placeholder or two, such as "Unknown", does not count against a short list.
    if len(full) >= min(IDENTIFIER_SHARE * len(values), max(len(values) - 2, 2)):
        if given_share(full) >= GIVEN_NAME_SHARE:
            return True
        if all(value.isupper() or value.islower() for value in values):
            return False  # without capitals, any two words have the form of a name
        commonest = (
            pd.Series([word for parts in full for word in set(parts)]).value_counts().iloc[0]
        )
        return personal or (len(full) >= MANY_NAMES and commonest < len(full) / 3)
    if sum(map(bool, names)) < IDENTIFIER_SHARE * len(values):
        return False
    many = len(values) >= 3 and all(value[0].isupper() and not value.isupper() for value in values)
    return (personal and many and len(values) >= 5) or (
        given_share(names) >= 0.5 and (personal or len(values) >= 3)
    )


def _name_parts(value: str) -> list[str]:
    """The words of "Ada Okafor", "Okafor, Ada", "A. Okafor" or "ada.okafor"; else none."""
    spaced = re.sub(r"(?<=\w\w)[._](?=\w)|,", " ", value)
    parts = [word for word in spaced.split() if word not in _PARTICLES]
    alike = value.islower() or all(word[0].isupper() for word in parts)
    return parts if len(parts) <= 4 and alike and all(map(_NAME_WORD.fullmatch, parts)) else []


def personal_labels(labels: pd.Series, rows: np.ndarray) -> np.ndarray:
    """Which labels of a category are someone's details: contacts, or a sentence written once.

    Args:
        labels: [labels], as text.
        rows: [labels], how many rows have each.
    """
    sentence = (labels.str.count(" ") >= MAX_LABEL_WORDS) & (rows == 1)
    return (labels.str.contains(f"{_EMAIL}|{_PHONE}") | sentence).to_numpy(bool)
