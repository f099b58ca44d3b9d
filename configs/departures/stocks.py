"""Google prices: the 1,047 days that matplotlib ships, or any file in `data.path`."""

from ml_collections import ConfigDict

from fetsgan_jax.config import departures_config


def get_config() -> ConfigDict:
    config = departures_config()
    config.data.builtin = "google"
    config.train.steps = 14000
    config.evaluation.show_real = True  # the data is public
    return config
