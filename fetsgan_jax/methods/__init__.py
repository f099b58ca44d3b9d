"""One file a method, all pure functions, and the names that `config.method` takes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fetsgan_jax.data.columns import ColumnCodec
from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.errors import InputError
from fetsgan_jax.methods import autoregressive, fetsgan, rcgan, recipe, timegan
from fetsgan_jax.methods.base import Method
from fetsgan_jax.methods.multichannel import AUGMENTERS

Codec = ColumnCodec | RangeCodec


class Entry(NamedTuple):
    codec: type[Codec]
    build: Callable[..., Method]  # from the config, the fitted codec and the data's profile


METHODS = {
    "default": Entry(ColumnCodec, recipe.build),
    "fetsgan": Entry(RangeCodec, fetsgan.build),
    "fetsgan_no_fat": Entry(RangeCodec, partial(fetsgan.build, fat=False)),
    "fetsgan_no_fd": Entry(RangeCodec, partial(fetsgan.build, feature_critic=False)),
    "timegan": Entry(RangeCodec, timegan.build),
    "rcgan": Entry(RangeCodec, rcgan.build),
    "autoregressive": Entry(RangeCodec, autoregressive.build),
}


def find_method(name: str) -> Entry:
    if name not in METHODS:
        raise InputError(
            f"config.method is {name!r}. Choose from {', '.join([*METHODS, *AUGMENTERS])}."
        )
    return METHODS[name]
