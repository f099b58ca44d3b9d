"""One file a method, all pure functions, and the names that `config.method` takes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from fetsgan_jax.data.column_codec import ColumnCodec
from fetsgan_jax.data.profile import Profile
from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.data.stack_scales import Kinds, OwnRange
from fetsgan_jax.errors import InputError
from fetsgan_jax.methods import fetsgan, recipe
from fetsgan_jax.methods.base import Method
from fetsgan_jax.methods.baselines import autoregressive, rcgan, timegan
from fetsgan_jax.methods.multichannel import paper as multichannel
from fetsgan_jax.methods.multichannel import recipe as augment
from fetsgan_jax.methods.recipe import shapes, streams


class Entry(NamedTuple):
    """A method under its name.

    A generator's `build(config, codec, profile)` gets the fitted codec and the data's profile. An
    augmenter's `build(config, codec, count, steps)` gets the shape of its training series.
    One that writes `by_rows` gets the filter's sizes and the number of rows after the config.
    """

    codec: Any  # the class that scales the data
    build: Callable[..., Method]
    choose: Callable[[Profile], str] | None = None  # names the method to use in this one's place
    keeps_rules: bool = False  # whether an experiment gives it the table's rules
    by_rows: bool = False  # whether it writes row by row, and not each series whole
    adds_channels: bool = False  # whether it is an augmenter
    stacked: int = 0  # channels that an augmenter trains on, where not as many as it writes


def _multichannel(kind: str) -> Entry:
    return Entry(OwnRange, partial(multichannel.build, kind=kind), adds_channels=True)


METHODS = {
    "default": Entry(ColumnCodec, streams.build, recipe.choose, keeps_rules=True),
    "streams": Entry(ColumnCodec, streams.build, keeps_rules=True, by_rows=True),
    "shapes": Entry(ColumnCodec, shapes.build, keeps_rules=True),
    "fetsgan": Entry(RangeCodec, fetsgan.build),
    "fetsgan_no_fat": Entry(RangeCodec, partial(fetsgan.build, fat=False)),
    "fetsgan_no_fd": Entry(RangeCodec, partial(fetsgan.build, feature_critic=False)),
    "timegan": Entry(RangeCodec, timegan.build),
    "rcgan": Entry(RangeCodec, rcgan.build),
    "autoregressive": Entry(RangeCodec, autoregressive.build),
    "augment": Entry(Kinds, augment.build, adds_channels=True, stacked=augment.STACKED),
    "multichannel": _multichannel("paper"),
    "dense_gan": _multichannel("dense"),
    "conv_gan": _multichannel("conv"),
    "wgan_gp": _multichannel("wasserstein"),
}


def find_method(name: str) -> Entry:
    """The entry that `config.method` names, or an error that lists the names."""
    if name not in METHODS:
        raise InputError(f"config.method is {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]
