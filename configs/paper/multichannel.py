"""Three channels from one: built-in shapes, or the labelled series or traces in `data.path`."""

from ml_collections import ConfigDict

from fetsgan_jax.config import multichannel_config


def get_config() -> ConfigDict:
    config = multichannel_config()
    config.data.update(builtin="bells", holdout=1 / 15)
    config.evaluation.show_real = True  # the data is public
    return config
