"""UCI Metro Interstate Traffic Volume. Give its CSV file in `data.path`."""

from ml_collections import ConfigDict

from fetsgan_jax.config import paper_config


def get_config() -> ConfigDict:
    config = paper_config()
    config.data.columns = "temp,rain_1h,clouds_all,traffic_volume"
    config.evaluation.show_real = True  # the data is public
    return config
