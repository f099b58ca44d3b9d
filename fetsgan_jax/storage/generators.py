"""A generator's stored description, and the synthesizer that it stands for."""

import dataclasses
import typing
from typing import Any

from fetsgan_jax.data.column_codec import ColumnCodec
from fetsgan_jax.methods import find_method
from fetsgan_jax.sampling.row_synthesizer import RowSynthesizer
from fetsgan_jax.sampling.synthesizer import Synthesizer
from fetsgan_jax.sampling.whole_synthesizer import WholeSynthesizer
from fetsgan_jax.storage.format_1.streams import Format1Streams
from fetsgan_jax.storage.migrations import FORMAT_1_STREAMS
from fetsgan_jax.storage.records import config_record, from_record, stored_config, to_record


def _parts(kind: type) -> list[str]:
    return [x.name for x in dataclasses.fields(kind) if x.name not in ("config", "params")]


def describe(synthesizer: Synthesizer) -> dict[str, Any]:
    """All but the parameters, for JSON."""
    parts = {name: to_record(getattr(synthesizer, name)) for name in _parts(type(synthesizer))}
    return parts | {"config": config_record(synthesizer.config)}


def from_description(stored: dict[str, Any]) -> Synthesizer:
    """The inverse of `describe`, with no parameters yet."""
    config = stored_config(stored["config"])
    kind: type[Synthesizer]
    if config.method == FORMAT_1_STREAMS:
        kind, codec = Format1Streams, ColumnCodec
    else:
        entry = find_method(config.method)
        kind, codec = RowSynthesizer if entry.by_rows else WholeSynthesizer, entry.codec
    types = typing.get_type_hints(kind) | {"codec": codec}
    parts: dict[str, Any] = {name: from_record(stored[name], types[name]) for name in _parts(kind)}
    return kind(config=config, params={}, **parts)
