"""Google prices: the 1,047 days that matplotlib ships, or any file in `data.path`."""

from ml_collections import ConfigDict

from fetsgan_jax.config import paper_config


def get_config() -> ConfigDict:
    config = paper_config()
    config.data.builtin = "google"
    config.evaluation.show_real = True  # the data is public
    return config
