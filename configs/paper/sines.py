"""1,000 sines of random amplitude, frequency and phase."""

from ml_collections import ConfigDict

from fetsgan_jax.config import paper_config


def get_config() -> ConfigDict:
    config = paper_config()
    config.data.builtin = "sines"
    config.data.window = 100
    config.evaluation.show_real = True  # the data is public
    return config
