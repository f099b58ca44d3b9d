"""The authors' code on their own metro windows. Give their `metro.json` in `data.path`."""

from ml_collections import ConfigDict

from fetsgan_jax.config import authors_config


def get_config() -> ConfigDict:
    config = authors_config()
    config.data.window = 24
    config.evaluation.show_real = True  # the data is public
    return config
