"""One file a method, all pure functions, and the names that `config.method` takes."""

from collections.abc import Callable
from functools import partial

from ml_collections import ConfigDict

from fetsgan_jax.errors import InputError
from fetsgan_jax.methods import fetsgan
from fetsgan_jax.methods.base import Method

METHODS: dict[str, Callable[..., Method]] = {
    "fetsgan": fetsgan.build,
    "fetsgan_no_fat": partial(fetsgan.build, fat=False),
    "fetsgan_no_fd": partial(fetsgan.build, feature_critic=False),
}


def build_method(config: ConfigDict, channels: int) -> Method:
    if config.method not in METHODS:
        raise InputError(f"config.method is {config.method!r}. Choose {', '.join(METHODS)}.")
    return METHODS[config.method](config, channels)
