"""Dataclasses and configs to the plain values that JSON holds, and back."""

from typing import Any

from cattrs.preconf.json import make_converter
from cattrs.strategies import configure_tagged_union
from ml_collections import ConfigDict

from fetsgan_jax.schema.rules.formulas import Adjustment, Formula

# A key that no field has is an error: a record is never opened as less than it is.
_converter = make_converter(forbid_extra_keys=True, detailed_validation=False)
for _rules in (Formula, Adjustment):
    configure_tagged_union(_rules, _converter, tag_name="rule")


def to_record(value: Any) -> Any:
    """A dataclass as dicts and lists."""
    return _converter.unstructure(value)


def from_record[T](record: Any, kind: type[T]) -> T:
    """The inverse of `to_record`."""
    return _converter.structure(record, kind)


def config_record(config: ConfigDict) -> dict[str, Any]:
    """Every setting that shapes the networks. Paths and names of the user's data are left out."""
    record = config.to_dict()
    record["data"] = {name: record["data"][name] for name in ("window", "min_window")}
    record["augment"].pop("label", None)
    return record


def stored_config(record: dict[str, Any]) -> ConfigDict:
    """With no defaults filled in, so that a changed default cannot change a stored model."""
    return ConfigDict(record).lock()
