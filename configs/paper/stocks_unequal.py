"""Google prices in windows of 8 to 24 steps."""

from ml_collections import ConfigDict

from fetsgan_jax.config import paper_config


def get_config() -> ConfigDict:
    config = paper_config()
    config.data.builtin = "google"
    config.data.min_window = 8
    config.evaluation.show_real = True  # the data is public
    return config
