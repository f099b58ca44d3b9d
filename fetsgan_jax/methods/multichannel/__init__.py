"""Methods that turn one channel into several. Their `sample` reads channel 0 of the values."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fetsgan_jax.data.stack_scales import Kinds, OwnRange
from fetsgan_jax.methods.base import Method
from fetsgan_jax.methods.multichannel import paper, recipe

Scale = OwnRange | Kinds


class Entry(NamedTuple):
    scale: type[Scale]
    build: Callable[..., Method]  # from the config, the fitted scale, and the data's shape
    stacked: int = 0  # channels that training draws, where that is not as many as it writes


AUGMENTERS = {
    "augment": Entry(Kinds, recipe.build, recipe.STACKED),
    "multichannel": Entry(OwnRange, paper.build),
    "dense_gan": Entry(OwnRange, partial(paper.build, kind="dense")),
    "conv_gan": Entry(OwnRange, partial(paper.build, kind="conv")),
    "wgan_gp": Entry(OwnRange, partial(paper.build, kind="wasserstein")),
}
